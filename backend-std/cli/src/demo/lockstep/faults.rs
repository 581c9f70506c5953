//! The things that go wrong on purpose.

use senet_std::lockstep::Tick;

use crate::failure::Usage;

/// The seat of the machine that opens the room.
const HOST: usize = 0;
/// The seat whose state is corrupted.
pub const CORRUPTED: usize = 1;

#[derive(clap::Args)]
#[group(id = "faults")]
pub struct Faults {
    /// Crash player 0, the host, at this tick
    #[arg(long, value_name = "TICK")]
    drop_host_at: Option<Tick>,
    /// Bring the dropped host back at this tick. If it has not dropped by then, the last player
    /// crashes halfway there and comes back
    #[arg(long, value_name = "TICK")]
    rejoin_at: Option<Tick>,
    /// Flip a bit in player 1's state at this tick
    #[arg(long, value_name = "TICK")]
    pub corrupt_at: Option<Tick>,
}

/// What happens to the machine in a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// It falls silent, without a goodbye.
    Crash(usize),
    /// It starts again, from the last keyframe that it saved.
    Return(usize),
}

impl Faults {
    /// The crashes and returns with their ticks, in order.
    pub fn schedule(
        &self,
        players: usize,
        end: Option<Tick>,
    ) -> Result<Vec<(Tick, Mishap)>, Usage> {
        self.check(players, end)?;
        let mut mishaps = Vec::new();
        mishaps.extend(self.drop_host_at.map(|tick| (tick, Mishap::Crash(HOST))));
        match (self.drop_host_at, self.rejoin_at) {
            (Some(dropped), Some(tick)) if dropped <= tick => {
                mishaps.push((tick, Mishap::Return(HOST)));
            }
            (_, Some(tick)) => {
                let last = players - 1;
                mishaps.extend([
                    (tick / 2, Mishap::Crash(last)),
                    (tick, Mishap::Return(last)),
                ]);
            }
            (_, None) => {}
        }
        mishaps.sort_by_key(|&(tick, _)| tick);
        Ok(mishaps)
    }

    fn check(&self, players: usize, end: Option<Tick>) -> Result<(), Usage> {
        for (flag, tick) in [
            ("--drop-host-at", self.drop_host_at),
            ("--rejoin-at", self.rejoin_at),
            ("--corrupt-at", self.corrupt_at),
        ] {
            if let Some((tick, end)) = tick.zip(end).filter(|(tick, end)| tick >= end) {
                return Err(Usage(format!(
                    "{flag} {tick} is not within the match's {end} ticks; give an earlier tick, or more --ticks"
                )));
            }
        }
        if self.corrupt_at == Some(0) {
            return Err(Usage(
                "a match whose first states differ does not start; give --corrupt-at 1 or later"
                    .into(),
            ));
        }
        let crashes = self.drop_host_at.or(self.rejoin_at).is_some();
        if self.corrupt_at.is_some() && crashes && players < 3 {
            return Err(Usage(
                "a crash would leave nobody to compare the corrupted state with; give --players 3 or more".into(),
            ));
        }
        Ok(())
    }
}
