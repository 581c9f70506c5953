//! One client's inputs, from their arrival until their tick.

use crate::codec::{DecodeError, Delta, Reader};
use crate::replication::object::clear_actions;
use crate::replication::wire::{Cause, MAX_INPUTS, SUBTICKS, TickInput, check_size, widen};
use crate::replication::{MAX_INPUT_SIZE, Object};

/// How many ticks ahead of the server an input may be, and how many actions may wait.
const WINDOW: usize = 32;

/// An input, and the tick that it was given for.
type Dated<I> = (u64, TickInput<I>);

/// Gives at most one input to each tick, and each input to at most one tick.
pub(super) struct Inputs<O: Object> {
    early: [Option<Dated<O::Input>>; WINDOW],
    /// The newest that came after its tick, if no later one has been used.
    late: Option<Dated<O::Input>>,
    /// The inputs with actions. None is skipped, however late it is.
    actions: heapless::Deque<Dated<O::Input>, WINDOW>,
    pub actions_run: u8,
    /// The tick of the newest input that has been used or passed over.
    newest: u64,
    /// The input of the present tick, and what is spawned for it next.
    current: Option<(O::Input, Cause)>,
    /// The last input, less its actions.
    last: O::Input,
    /// Whether `last` is known to have nothing in it that should happen only once.
    may_repeat: bool,
    /// Ticks since the player was last known to be giving `last`.
    silent_for: u32,
    /// How many subticks before the present tick lay the world that the player was looking at.
    pub lag: f64,
}

impl<O: Object> Inputs<O> {
    pub fn new() -> Self {
        Self {
            early: [const { None }; WINDOW],
            late: None,
            actions: heapless::Deque::new(),
            actions_run: 0,
            newest: 0,
            current: None,
            last: O::Input::default(),
            may_repeat: true,
            silent_for: 0,
            lag: 0.0,
        }
    }

    /// Reads a message's inputs, of which the first is for `newest`, while the server is at `now`.
    pub fn read(
        &mut self,
        mut reader: Reader<'_>,
        newest: u64,
        now: u64,
    ) -> Result<(), DecodeError> {
        if !O::ACTIONS.is_empty() && reader.read_bool()? {
            self.read_actions(&mut reader, now)?;
        }
        let mut tick_input: TickInput<O::Input> = reader.read()?;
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

    fn read_actions(&mut self, reader: &mut Reader<'_>, now: u64) -> Result<(), DecodeError> {
        let mut number = reader.read_bits(u8::BITS)? as u8;
        for _ in 0..MAX_INPUTS {
            let tick = widen(reader.read_bits(u16::BITS)?, u16::BITS, now).unwrap_or(0);
            let tick_input: TickInput<O::Input> = reader.read()?;
            check_size::<MAX_INPUT_SIZE, _>(&tick_input.input)?;
            if number == self.actions_run.wrapping_add(self.actions.len() as u8) {
                // One that finds no room comes again.
                self.actions.push_back((tick, tick_input)).ok();
            }
            if !reader.read_bool()? {
                return Ok(());
            }
            number = number.wrapping_add(1);
        }
        Err(DecodeError::TooLong)
    }

    fn put(&mut self, tick: u64, tick_input: &TickInput<O::Input>, now: u64) {
        if tick <= now {
            if tick > self.newest {
                (self.newest, self.late) = (tick, Some((tick, tick_input.clone())));
            }
        } else if tick - now <= WINDOW as u64 {
            self.early[place(tick)] = Some((tick, tick_input.clone()));
        } else if tick_input.input.unchanged(&self.last) {
            // The client is far ahead, as after a pause here, and still holds the same keys.
            self.silent_for = 0;
        }
    }

    /// Moves on to `tick`. Returns whether its own input had come.
    pub fn advance(&mut self, tick: u64) -> bool {
        let on_time = self.early[place(tick)].take();
        let has_come = on_time.is_some();
        if has_come {
            self.newest = tick;
        }
        let plain = on_time.or(self.late.take());
        let Some((given_for, TickInput { input, lag })) = self.take_action(tick).or(plain) else {
            (self.current, self.silent_for) = (None, self.silent_for.saturating_add(1));
            return false;
        };
        let mut held = input.clone();
        clear_actions::<O>(&mut held);
        // A game that names no actions may have them all the same, so only what was held repeats.
        self.may_repeat = O::NAMES_ALL_ACTIONS || held.unchanged(&self.last);
        (self.last, self.silent_for) = (held, 0);
        self.lag = f64::from(lag) + tick.saturating_sub(given_for) as f64 * SUBTICKS;
        self.current = Some((
            input,
            Cause {
                tick: given_for as u16,
                ordinal: 0,
            },
        ));
        has_come
    }

    fn take_action(&mut self, tick: u64) -> Option<Dated<O::Input>> {
        let &(given_for, _) = self.actions.front()?;
        // One beyond the window is from a clock that is about to jump back.
        if (tick + 1..=tick + WINDOW as u64).contains(&given_for) {
            return None;
        }
        self.actions_run = self.actions_run.wrapping_add(1);
        self.actions.pop_front()
    }

    /// What the player gave, if this tick has that.
    pub fn real(&self) -> Option<&O::Input> {
        self.current.as_ref().map(|(input, _)| input)
    }

    /// What to move an avatar with: the real input, a guess for up to `max_coast` ticks, and then
    /// `idle`. `None` while there is no safe guess.
    pub fn for_movement<'a>(&'a self, max_coast: f64, idle: &'a O::Input) -> Option<&'a O::Input> {
        match self.real() {
            None if f64::from(self.silent_for) > max_coast => Some(idle),
            None => self.may_repeat.then_some(&self.last),
            real => real,
        }
    }

    /// Numbers one more object that is spawned for this tick's input.
    pub fn next_cause(&mut self) -> Option<Cause> {
        let (_, next) = self.current.as_mut()?;
        let cause = *next;
        next.ordinal = next.ordinal.checked_add(1)?;
        Some(cause)
    }

    /// Whether any input has had its tick.
    pub fn has_begun(&self) -> bool {
        self.newest > 0
    }

    pub fn waiting(&self) -> usize {
        self.early.iter().flatten().count()
    }
}

fn place(tick: u64) -> usize {
    (tick % WINDOW as u64) as usize
}
