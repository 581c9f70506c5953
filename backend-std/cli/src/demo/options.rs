//! The flags that both games take.

use std::ops::RangeInclusive;
use std::time::Duration;

use senet_std::sim::Conditions;

use crate::failure::Usage;
use crate::output::Format;
use crate::units;

/// How long bots play when nobody is there to quit.
const HEADLESS_TICKS: u32 = 1000;

#[derive(clap::Args)]
pub struct GameOptions {
    /// Let bots play alone, on virtual time, and print the result
    #[arg(long)]
    pub headless: bool,
    /// How many players, you included
    #[arg(long, value_name = "N", default_value_t = 4)]
    players: usize,
    /// End after this many ticks [default: when you quit, or 1000 with --headless]
    #[arg(long, value_name = "N")]
    pub ticks: Option<u32>,
    /// Decides the world, the bots and what the link loses
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Time to cross the simulated link, one way
    #[arg(long, value_name = "TIME", default_value = "30ms", value_parser = units::time)]
    pub delay: Duration,
    /// Datagrams lost, in each direction
    #[arg(long, value_name = "SHARE", default_value = "2%", value_parser = units::share)]
    pub loss: f64,
    #[command(flatten)]
    pub format: Format,
}

impl GameOptions {
    /// The number of players, if the game can take that many.
    pub fn players(&self, possible: RangeInclusive<usize>) -> Result<usize, Usage> {
        if possible.contains(&self.players) {
            return Ok(self.players);
        }
        let (fewest, most) = possible.into_inner();
        Err(Usage(format!(
            "this game cannot take {} players; give --players from {fewest} to {most}",
            self.players
        )))
    }

    /// The length of the match. A headless one always has a length.
    pub fn ticks(&self) -> Option<u32> {
        self.ticks.or(self.headless.then_some(HEADLESS_TICKS))
    }

    /// The link between any two machines.
    pub fn conditions(&self) -> Conditions {
        Conditions::new()
            .with_delay(self.delay)
            .with_loss(self.loss)
    }
}
