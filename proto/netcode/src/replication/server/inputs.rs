//! One client's inputs, from their arrival until their tick.

use crate::codec::{DecodeError, Delta, Reader};
use crate::replication::MAX_INPUT_SIZE;
use crate::replication::wire::{MAX_INPUTS, TickInput, check_size};

/// How many ticks ahead of the server an input may be.
const WINDOW: usize = 32;

/// Gives exactly one input to each tick, however many arrive.
pub(super) struct Inputs<I> {
    early: [Option<(u64, TickInput<I>)>; WINDOW],
    /// The newest input whose tick has come, which stands in for any that is missing.
    last: (u64, TickInput<I>),
    /// The input of the present tick.
    pub current: TickInput<I>,
}

impl<I: Delta + Clone + Default> Inputs<I> {
    pub fn new() -> Self {
        Self {
            early: [const { None }; WINDOW],
            last: Default::default(),
            current: TickInput::default(),
        }
    }

    /// Reads a message's inputs, of which the first is for `newest`, while the server is at `now`.
    pub fn read(
        &mut self,
        mut reader: Reader<'_>,
        newest: u64,
        now: u64,
    ) -> Result<(), DecodeError> {
        let mut tick_input: TickInput<I> = reader.read()?;
        for back in 0..MAX_INPUTS as u64 {
            check_size::<MAX_INPUT_SIZE, _>(&tick_input.input)?;
            if let Some(tick) = newest.checked_sub(back) {
                self.put(tick, &tick_input, now);
            }
            if !reader.read_bool()? {
                return reader.finish();
            }
            reader.apply_delta(&mut tick_input)?;
        }
        Err(DecodeError::TooLong)
    }

    fn put(&mut self, tick: u64, tick_input: &TickInput<I>, now: u64) {
        if tick <= now {
            if tick > self.last.0 {
                self.last = (tick, tick_input.clone());
            }
        } else if tick - now <= WINDOW as u64 {
            self.early[place(tick)] = Some((tick, tick_input.clone()));
        }
    }

    /// Moves on to `tick`. Returns whether its input had come.
    pub fn advance(&mut self, tick: u64) -> bool {
        if let Some(due) = self.early[place(tick)].take() {
            self.last = due;
        }
        self.current = self.last.1.clone();
        self.last.0 == tick
    }

    /// Whether any input has had its tick.
    pub fn has_begun(&self) -> bool {
        self.last.0 > 0
    }

    pub fn waiting(&self) -> usize {
        self.early.iter().flatten().count()
    }
}

fn place(tick: u64) -> usize {
    (tick % WINDOW as u64) as usize
}
