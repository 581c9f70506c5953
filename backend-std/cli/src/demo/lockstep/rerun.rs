//! A recorded match, computed again.

use anyhow::{Result, anyhow};
use senet_games::sumo::World;
use senet_std::lockstep::Tick;
use senet_std::lockstep::replay::{Playback, Replay};

use super::report::Report;

pub struct Rerun<'a> {
    pub replay: Replay<'a>,
    pub world: World,
    /// The number of the world's state.
    pub tick: Tick,
    /// The first state seen to differ from the recorded one.
    pub desync: Option<Tick>,
    playback: Playback<'a>,
}

impl<'a> Rerun<'a> {
    /// Loads the first keyframe.
    pub fn new(replay: Replay<'a>) -> Result<Self> {
        let mut rerun = Self {
            replay,
            world: World::new(),
            tick: 0,
            desync: None,
            playback: replay.play(),
        };
        rerun.play_to(replay.first_tick())?;
        Ok(rerun)
    }

    /// Computes and checks every state up to `tick`.
    pub fn play_to(&mut self, tick: Tick) -> Result<()> {
        while let Some(cue) = self.playback.next_until(tick) {
            self.tick = cue.tick();
            self.world.follow(&cue).map_err(|error| {
                anyhow!(
                    "the keyframe at tick {} is not a state of this game: {error}; play it in the game that recorded it",
                    self.tick
                )
            })?;
            if self.world.hash() != cue.hash() {
                self.desync.get_or_insert(self.tick);
            }
        }
        Ok(())
    }

    /// Goes to `tick`, ahead or back, by way of the keyframe before it.
    pub fn seek(&mut self, tick: Tick) -> Result<()> {
        self.playback = self.replay.seek(tick);
        self.play_to(tick)
    }

    /// As the match's own report, but for the figures of the link.
    pub fn report(&self) -> Report {
        let pucks = self.world.pucks.iter().enumerate();
        let seated = pucks.filter(|(_, puck)| puck.is_some_and(|puck| puck.seated));
        let hash = self.world.hash();
        Report {
            ticks: self.tick,
            hashes: seated.map(|(seat, _)| (seat, hash)).collect(),
            desync: self.desync.map(|tick| (tick, Vec::new())),
            stats: Vec::new(),
        }
    }
}
