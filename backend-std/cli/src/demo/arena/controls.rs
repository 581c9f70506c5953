//! What the keys do.

use std::time::Duration;

use senet_games::arena::things::{Direction, Input};
use senet_std::sim::Conditions;

use super::MAX_DELAY;
use crate::demo::terminal::Key;

const DELAY_STEP: Duration = Duration::from_millis(25);
const LOSS_STEP: f64 = 0.05;
/// With more, the connection would not last.
const MAX_LOSS: f64 = 0.6;

pub const HELP: [&str; 2] = [
    "arrows walk  x stop  space shoot  q leave",
    "[ ] delay  - + loss  p prediction  i interpolation",
];

/// What the player can switch to see its effect.
#[derive(Clone, Copy)]
pub struct Switches {
    /// Of the player's own link, each way.
    pub link: Conditions,
    pub prediction: bool,
    pub interpolation: bool,
}

impl Switches {
    /// A terminal reports no releases, so the fighter walks on until it is turned or stopped.
    pub fn press(&mut self, key: Key, input: &mut Input) {
        let link = &mut self.link;
        match key {
            Key::Up => input.walk = Some(Direction::Up),
            Key::Down => input.walk = Some(Direction::Down),
            Key::Left => input.walk = Some(Direction::Left),
            Key::Right => input.walk = Some(Direction::Right),
            Key::Char('x') => input.walk = None,
            Key::Char(' ') => input.fire = true,
            Key::Char('[') => link.delay = link.delay.saturating_sub(DELAY_STEP),
            Key::Char(']') => link.delay = (link.delay + DELAY_STEP).min(MAX_DELAY),
            Key::Char('-') => link.loss = (link.loss - LOSS_STEP).max(0.0),
            Key::Char('+' | '=') => {
                link.loss = (link.loss + LOSS_STEP).min(MAX_LOSS.max(link.loss))
            }
            Key::Char('p') => self.prediction = !self.prediction,
            Key::Char('i') => self.interpolation = !self.interpolation,
            Key::Char(_) | Key::Quit => {}
        }
    }
}
