//! A game in which every byte of every input, and who gave it when, changes the state for good.

use senet_proto::lockstep::{Inputs, combine_hashes};

pub fn scramble(state: u64, value: u64) -> u64 {
    combine_hashes(&[state, value, 0])
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Game {
    pub ticks: u64,
    pub dice: u64,
    pub world: u64,
    /// Makes the saved state longer.
    pub scenery: Vec<u8>,
}

impl Game {
    pub fn advance(&mut self, inputs: &Inputs<'_>) {
        assert_eq!(self.ticks, u64::from(inputs.tick()));
        if inputs.tick() == 0 {
            self.dice = inputs.seed();
        }
        self.ticks += 1;
        self.dice = scramble(self.dice, 1);
        for (player, commands) in inputs.iter() {
            self.world = scramble(self.world, player.index() as u64);
            for &byte in commands.as_bytes() {
                self.world = scramble(self.world, byte.into());
            }
        }
    }

    pub fn parts(&self) -> [u64; 3] {
        let scenery = self.scenery.iter().step_by(97);
        let scenery = scenery.fold(self.ticks, |hash, &byte| scramble(hash, byte.into()));
        [scenery, self.dice, self.world]
    }

    pub fn save(&self) -> Vec<u8> {
        let numbers = [self.ticks, self.dice, self.world].map(u64::to_le_bytes);
        [numbers.as_flattened(), &self.scenery].concat()
    }

    pub fn load(state: &[u8]) -> Option<Self> {
        let (numbers, scenery) = state.split_at_checked(24)?;
        let number = |index: usize| u64::from_le_bytes(numbers.as_chunks().0[index]);
        Some(Self {
            ticks: number(0),
            dice: number(1),
            world: number(2),
            scenery: scenery.to_vec(),
        })
    }
}
