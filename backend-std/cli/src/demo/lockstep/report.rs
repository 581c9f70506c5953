//! How a match or a replay came out.

use std::fmt;

use senet_std::lockstep::{Stats, Tick};
use serde_json::{Value, json};

use crate::output::Record;

pub struct Report {
    pub ticks: Tick,
    /// Each remaining player's seat, and its hash of the last state.
    pub hashes: Vec<(usize, u64)>,
    /// The first state that differs, and the seats that got it wrong.
    pub desync: Option<(Tick, Vec<usize>)>,
    /// Of each remaining machine. A replay has none.
    pub stats: Vec<Stats>,
}

impl Report {
    pub fn all_agree(&self) -> bool {
        self.desync.is_none() && self.hashes.windows(2).all(|pair| pair[0].1 == pair[1].1)
    }

    pub fn record(&self) -> Record {
        // As text, because many readers of JSON round a number of 64 bits.
        let hashes = self.hashes.iter().map(|(_, hash)| format!("{hash:016x}"));
        let seats = self.hashes.iter().map(|&(seat, _)| seat);
        let desync = self.desync.as_ref();
        let desync = desync.map(|(tick, players)| json!({"tick": tick, "players": players}));
        Record::default()
            .with("ticks", self.ticks)
            .with("hashes", hashes.collect::<Value>())
            .with("desync", desync)
            .with("players", seats.collect::<Value>())
            .with_some("stalled_ticks", self.worst(|stats| stats.stalled_ticks))
            .with_some("rollbacks", self.worst(|stats| stats.rollbacks))
            .with_some(
                "deepest_rollback",
                self.worst(|stats| stats.deepest_rollback),
            )
    }

    fn worst(&self, figure: impl Fn(&Stats) -> u64) -> Option<u64> {
        self.stats.iter().map(figure).max()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (seat, hash) in &self.hashes {
            writeln!(f, "player {seat:<2}  {hash:016x}")?;
        }
        if let Some(stalled) = self.worst(|stats| stats.stalled_ticks) {
            let rollbacks = self.worst(|stats| stats.rollbacks).unwrap_or(0);
            writeln!(
                f,
                "at worst, a player stalled for {stalled} ticks and rolled back {rollbacks} times"
            )?;
        }
        match &self.desync {
            Some((tick, seats)) => write!(f, "{}", describe_desync(*tick, seats)),
            None if self.all_agree() => write!(f, "ok: one world after {} ticks", self.ticks),
            None => write!(f, "the worlds differ after {} ticks", self.ticks),
        }
    }
}

pub fn describe_desync(tick: Tick, seats: &[usize]) -> String {
    let names: Vec<_> = seats.iter().map(|seat| format!("player {seat}")).collect();
    match names.is_empty() {
        true => format!("desync at tick {tick}"),
        false => format!("desync at tick {tick}: {}", names.join(", ")),
    }
}
