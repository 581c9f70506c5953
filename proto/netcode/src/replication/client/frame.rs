//! What a client does in each frame: run its ticks, send its inputs, and say what to draw.

use super::Client;
use super::owned::Deadline;
use super::replicas::Replica;
use crate::codec::{self, EncodeError, Writer};
use crate::replication::object::{Role, clear_actions};
use crate::replication::wire::{Batch, MAX_INPUTS, MAX_MESSAGE, SUBTICKS, TickInput, ToServer};
use crate::replication::{MAX_INPUT_SIZE, Object, ObjectId};
use senet_transport::{Delivery, Instant, Transport};

impl<O: Object, P: Copy + Eq> Client<'_, O, P> {
    /// Corrects the prediction, runs the ticks that are due with `input`, and moves the
    /// [`view`](Self::view) on to `now`. Returns how many ticks took the input.
    ///
    /// `step` applies one tick's input to the avatar or another predicted object, as the server does.
    /// It is called again for ticks that are rewound, so it must have no other effect. Call this
    /// without an avatar and before the server has answered too: acks and requests travel from here.
    ///
    /// Fails, and does nothing, if the codec refuses `input` or makes it longer than
    /// [`MAX_INPUT_SIZE`].
    pub fn update<T>(
        &mut self,
        now: Instant,
        transport: &mut T,
        input: &O::Input,
        mut step: impl FnMut(&mut O, &O::Input),
    ) -> Result<u64, EncodeError>
    where
        T: Transport<Peer = P> + ?Sized,
    {
        // The server gets the input as the codec rounds it, so predict with that.
        let input: O::Input = codec::decode(codec::encode(input, &mut [0; MAX_INPUT_SIZE])?)
            .or(Err(EncodeError::Invalid))?;
        // The player chose it by the last frame.
        let seen = self.shown_time();
        self.repeat_request(now, transport);
        let mut held = input.clone();
        if clear_actions::<O>(&mut held)
            && !(self.session.as_mut()).is_some_and(|session| session.actions.push(input))
        {
            self.stats.actions_dropped += 1;
        }
        let Some(session) = &mut self.session else {
            return Ok(0);
        };
        let local = session.local(now);
        if let Some(view_clock) = &mut session.view_clock {
            view_clock.advance(local);
        }
        let (tick, due) = session.input_clock.poll(now, local, self.prediction.tick);
        if tick != self.prediction.tick {
            self.prediction.jump(tick);
            self.owned.jump(tick);
        }
        self.fraction = session.input_clock.fraction(now) as f32;

        let avatar =
            (self.replicas.avatar()).map(|avatar| (avatar.id, &avatar.state_buffer.newest));
        let smoothing = libm::round(session.rates.ticks(self.config.smoothing)) as u32;
        let was_wrong = self.prediction.reconcile(avatar, smoothing, &mut step);
        self.stats.corrections += u64::from(was_wrong);
        self.stats.corrections += (self.owned).reconcile(
            &self.replicas,
            session,
            &self.prediction,
            smoothing,
            &mut step,
        );

        for tick in tick + 1..=tick + due {
            let lag = seen.map_or(0.0, |seen| libm::round((tick as f64 - seen) * SUBTICKS));
            let lag = lag as u16;
            let (deadline, input) = match session.actions.take(tick, lag) {
                Some((number, input)) => (Deadline::Action(number), input),
                None => (Deadline::Tick(tick), held.clone()),
            };
            self.owned.advance(&input, &mut step);
            let tick_input = TickInput {
                input: input.clone(),
                lag,
            };
            if let Some(avatar) = self.prediction.advance(tick_input, &mut step) {
                self.owned.spawn(avatar.spawns(&input), tick, deadline);
            }
        }
        session.unsent += due;
        self.send_inputs(now, transport)?;
        Ok(due)
    }

    /// Sends a batch, if there is a whole one. One that the transport refuses counts as lost.
    fn send_inputs<T>(&mut self, now: Instant, transport: &mut T) -> Result<(), EncodeError>
    where
        T: Transport<Peer = P> + ?Sized,
    {
        let batch = u64::from(self.config.batch);
        let Some(session) = self.session.as_mut().filter(|s| s.unsent >= batch) else {
            return Ok(());
        };
        let (newest, fresh) = (self.prediction.tick, core::mem::take(&mut session.unsent));
        let count = (fresh as usize + self.config.repeats()).min(MAX_INPUTS);
        // Actions travel apart, and a tick that was skipped has no input to send.
        let mut inputs = (0..=newest).rev().take(count).map_while(|tick| {
            let mut tick_input = self.prediction.tick_input(tick)?.clone();
            clear_actions::<O>(&mut tick_input.input);
            Some(tick_input)
        });
        let Some(mut later) = inputs.next() else {
            return Ok(());
        };
        let room = transport
            .max_unfragmented(self.server)
            .unwrap_or(0)
            .min(MAX_MESSAGE)
            * 8;
        let mut buffer = [0; MAX_MESSAGE];
        let mut writer = Writer::new(&mut buffer);
        writer.write(&ToServer::Inputs(Batch {
            session: session.tag,
            number: (session.input_clock).record_sent(now, session.local(now), newest, fresh),
            newest_tick: newest as u16,
            ack: session.ack,
        }))?;
        if !O::ACTIONS.is_empty() {
            session.actions.write(&mut writer, room / 2)?;
        }
        writer.write(&later)?;
        for tick_input in inputs {
            let start = writer.bit_len();
            let written =
                (writer.write_bool(true)).and_then(|()| writer.write_delta(&tick_input, &later));
            if written.is_err() || writer.bit_len() >= room {
                writer.rewind(start);
                break;
            }
            later = tick_input;
        }
        writer.write_bool(false)?;
        let channel = self.config.channel;
        let _ = transport.send(self.server, channel, Delivery::Unsequenced, writer.finish());
        Ok(())
    }

    /// When the next tick or request is due, for a client that does not update in every frame.
    pub fn poll_timeout(&self) -> Option<Instant> {
        match &self.session {
            Some(session) => session.input_clock.poll_timeout(),
            None => self.request.map(|request| request.due()),
        }
    }

    /// The last tick that it has run, once the server has answered. That is half a round trip and a
    /// tick ahead of the server's.
    pub fn tick(&self) -> Option<u64> {
        self.session.as_ref().map(|_| self.prediction.tick)
    }

    /// What to draw, as of the last [`update`](Self::update): what is predicted as it will be, and the
    /// other objects interpolated.
    pub fn view(&self) -> impl Iterator<Item = (ObjectId, O)> {
        let replicas = self.replicas.iter();
        let shown = replicas.filter_map(|replica| Some((replica.id, self.show(replica)?)));
        shown.chain(
            self.owned
                .unconfirmed(self.fraction)
                .filter(|_| self.predicts),
        )
    }

    /// One object of the [`view`](Self::view).
    pub fn shown(&self, id: ObjectId) -> Option<O> {
        if id.is_provisional() {
            return self
                .owned
                .shown(id, self.fraction)
                .filter(|_| self.predicts);
        }
        self.replicas
            .find(id)
            .find_map(|replica| self.show(replica))
    }

    /// Whether the view shows predictions, as by default, or only what the server has sent.
    pub fn set_prediction(&mut self, on: bool) {
        self.predicts = on;
    }

    /// Whether the view shows objects interpolated, as by default, or in their newest states.
    pub fn set_interpolation(&mut self, on: bool) {
        self.interpolates = on;
    }

    fn show(&self, replica: &Replica<O>) -> Option<O> {
        let newest = || {
            replica
                .is_present()
                .then(|| replica.state_buffer.newest.state.clone())
        };
        if self.predicts && replica.role == Role::Avatar {
            let predicted = self.prediction.shown(replica.id, self.fraction);
            return predicted.filter(|_| replica.is_present()).or_else(newest);
        }
        if self.predicts && replica.is_predicted() {
            return self
                .owned
                .shown(replica.id, self.fraction)
                .filter(|_| replica.is_present());
        }
        if !self.interpolates {
            return newest();
        }
        let (rates, time) = (self.session.as_ref()?.rates, self.shown_time()?);
        let reach = rates.ticks(self.config.max_extrapolation);
        (replica.was_present_at(time)).then(|| replica.state_buffer.at(time, reach, rates))
    }

    /// The server's time at which the other objects are shown.
    pub(super) fn shown_time(&self) -> Option<f64> {
        let session = self.session.as_ref()?;
        let view_clock = session.view_clock.as_ref()?;
        Some(match self.interpolates {
            true => view_clock.time(),
            false => session.newest_tick as f64,
        })
    }
}
