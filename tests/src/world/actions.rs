//! What a script can do.

use std::time::Duration;

use arbitrary::{Result, Unstructured};
use senet_proto::{Delivery, Dialect, SendError, SendOptions};

use super::{Seat, World};
use crate::{Close, Message, ms, secs};

/// Payloads this long differ from one another, so the model cannot take one for another.
const DISTINCT: usize = 8;

impl World {
    /// Does the script's next action.
    pub(super) fn act(&mut self, script: &mut Unstructured<'_>) -> Result<()> {
        let action = script.arbitrary::<u8>()?;
        let member = script.choose_index(self.members.len())?;
        match action {
            0..50 => self.advance(ms(script.int_in_range(0..=30)?)),
            50..58 => self.advance(ms(script.int_in_range(0..=1500)?)),
            58..70 => self.dial(
                member,
                script.choose_index(self.members.len())? / 2,
                Dialect::Stock,
            ),
            70..72 => self.dial(member, 0, Dialect::CSharp),
            72..84 => self.change_link(member, script)?,
            84..87 => self.silence(member, script)?,
            87..91 => self.broadcast(member, script)?,
            91 => match script.int_in_range(0..=7)? {
                6 => self.narrow_path(member),
                4 | 5 => self.restart(member),
                _ => {}
            },
            92..130 if !self.taps.is_empty() => {
                script.choose(&self.taps)?.forge(&mut self.net, script)?;
                self.tally.forgeries += 1;
            }
            _ => match self.live_seats().as_slice() {
                [] => self.dial(member, usize::from(member == 0), Dialect::Stock),
                seats => self.act_on(*script.choose(seats)?, action, script)?,
            },
        }
        Ok(())
    }

    fn act_on(&mut self, seat: Seat, action: u8, script: &mut Unstructured<'_>) -> Result<()> {
        match action {
            220..223 => self.stream(seat, script)?,
            223..226 if !self.end(seat.0).is_stock() => {
                let now = self.net.now();
                self.end(seat.0).receive(now, seat.1);
            }
            ..226 => {
                let message = self.compose(seat, script)?;
                let _ = self.send(seat, message, SendOptions::new());
            }
            226..234 => self.send_with_options(seat, script)?,
            234..241 => {
                let Message {
                    channel,
                    delivery,
                    payload,
                } = self.compose(seat, script)?;
                for _ in 0..script.int_in_range(2..=60)? {
                    let message = Message::new(delivery, self.fresh_id(), payload.len().min(2000));
                    let _ = self.send(seat, message.on(channel), SendOptions::new());
                }
            }
            241..243 => self.set_paused(seat, true),
            243..249 => self.set_paused(seat, false),
            249..252 => self.tune(seat, script)?,
            252..255 => self.close(seat, *script.choose(&Close::ALL)?, script.arbitrary()?),
            255 => self.flood(seat),
        }
        Ok(())
    }

    /// The longest message that the seat's peer takes.
    fn longest(&self, seat: Seat, delivery: Delivery) -> usize {
        let Some(&(talk, side)) = self.seats.get(&seat) else {
            return 20_000;
        };
        let config = self.members[self.talks[talk].sides[1 - side].member].config;
        config.max_message.max(if delivery.is_reliable() {
            config.max_stream
        } else {
            0
        })
    }

    fn compose(&mut self, seat: Seat, script: &mut Unstructured<'_>) -> Result<Message> {
        let delivery = script.arbitrary()?;
        let longest = self.longest(seat, delivery);
        let class = *script.choose(&[8, 100, 100, 100, 1500, 1500, 5000, longest])?;
        let len = script.int_in_range(0..=class.min(longest))?;
        let channel = script.int_in_range(0..=self.members[seat.0].config.channels - 1)?;
        Ok(Message::new(delivery, self.fresh_id(), len).on(channel))
    }

    fn send_with_options(&mut self, seat: Seat, script: &mut Unstructured<'_>) -> Result<()> {
        let message = self.compose(seat, script)?;
        let options = if message.payload.len() >= DISTINCT && script.arbitrary()? {
            script.arbitrary()?
        } else {
            SendOptions::new().with_receipt()
        };
        let _ = self.send(seat, message, options);
        Ok(())
    }

    fn send(
        &mut self,
        seat @ (member, number): Seat,
        message: Message,
        options: SendOptions,
    ) -> std::result::Result<(), SendError> {
        // Stock's range coder reads past an empty payload, and garbles the datagram.
        if self.compress && message.payload.is_empty() && self.end(member).is_stock() {
            return Ok(());
        }
        let sent = self.end(member).send(number, &message, options);
        self.tally.refusals += u64::from(sent == Err(SendError::Full));
        let id = sent?;
        let receipt = options == SendOptions::new().with_receipt();
        let withdrawable = id.is_some() && !receipt && options != SendOptions::new();
        if let Some(&(talk, side)) = self.seats.get(&seat) {
            let id =
                id.filter(|_| message.delivery.is_reliable() && options == options.with_receipt());
            self.talks[talk].sides[side]
                .receipts
                .extend(id.map(|id| (id, !withdrawable)));
        }
        self.note_sent(seat, message, withdrawable);
        Ok(())
    }

    fn stream(
        &mut self,
        seat @ (member, number): Seat,
        script: &mut Unstructured<'_>,
    ) -> Result<()> {
        let mut message = self.compose(seat, script)?;
        message.delivery = Delivery::Reliable;
        message
            .payload
            .truncate(self.longest(seat, message.delivery));
        let end = self.end(member);
        if !end.is_stock()
            && let Some(id) = end.stream(number, &message)
        {
            self.note_sent(seat, message, false);
            if let Some(&(talk, side)) = self.seats.get(&seat) {
                let side = &mut self.talks[talk].sides[side];
                side.receipts.insert(id, true);
                side.streamed = true;
            }
        }
        Ok(())
    }

    fn note_sent(
        &mut self,
        seat @ (member, number): Seat,
        mut message: Message,
        withdrawable: bool,
    ) {
        let Some(&(talk, side)) = self.seats.get(&seat) else {
            return;
        };
        let end = &self.net[self.members[member].node];
        let extended = !end.is_stock()
            && end
                .host()
                .peer(end.connections[number].peer())
                .is_some_and(|info| info.extended);
        if message.delivery.is_reliable() && !extended {
            message.delivery = Delivery::Reliable;
        }
        self.talks[talk].sides[side]
            .model
            .sent(message, withdrawable);
    }

    fn broadcast(&mut self, member: usize, script: &mut Unstructured<'_>) -> Result<()> {
        // Only a connection whose event the program has taken is known here.
        self.advance(Duration::ZERO);
        let mut seats = self.live_seats();
        seats.retain(|seat| seat.0 == member);
        let delivery = script.arbitrary()?;
        let Some(longest) = seats.iter().map(|&seat| self.longest(seat, delivery)).min() else {
            return Ok(());
        };
        let message = Message::new(
            delivery,
            self.fresh_id(),
            script.int_in_range(0..=longest.min(4000))?,
        );
        let end = self.end(member);
        if end.is_stock() {
            return Ok(());
        }
        let except = end.connections[script.choose(&seats)?.1].peer();
        let except = script.arbitrary::<bool>()?.then_some(except);
        let mut reached: Vec<_> = end
            .host()
            .peers()
            .filter(|&peer| Some(peer) != except)
            .collect();
        let queued =
            end.host_mut()
                .broadcast_with(0, delivery, &message.payload, except, |refused, _| {
                    reached.retain(|&peer| peer != refused);
                });
        assert_eq!(
            queued,
            reached.len(),
            "a broadcast is queued for each peer or reports it"
        );
        seats.retain(|&(_, number)| reached.contains(&end.connections[number].peer()));
        for seat in seats {
            self.note_sent(seat, message.clone(), false);
        }
        Ok(())
    }

    /// Takes a channel's numbers past their wrap, unless this run has done so or must not.
    fn flood(&mut self, seat: Seat) {
        if !self.may_flood {
            return;
        }
        let (mut sent, mut progressed) = (0, self.net.now());
        while sent < 66_000 {
            let message = Message::reliable(self.fresh_id(), 2);
            match self.send(seat, message, SendOptions::new()) {
                Ok(()) => (sent, progressed) = (sent + 1, self.net.now()),
                Err(SendError::Full) if self.net.now() - progressed < secs(2) => {
                    self.advance(ms(20))
                }
                Err(_) => return,
            }
            if sent % 1000 == 0 {
                self.advance(ms(20));
            }
        }
        self.may_flood = false;
    }

    pub(super) fn set_paused(&mut self, (member, number): Seat, paused: bool) {
        let end = self.end(member);
        if end.is_stock() {
            return;
        }
        let peer = end.connections[number].peer();
        let result = if paused {
            end.host_mut().pause(peer)
        } else {
            end.host_mut().resume(peer)
        };
        result.expect("an id lasts until its last event");
        if let Some(&(talk, side)) = self.seats.get(&(member, number)) {
            self.talks[talk].sides[side].paused |= paused;
        }
    }

    /// Calls that change when things are sent, but not what must arrive.
    fn tune(&mut self, (member, number): Seat, script: &mut Unstructured<'_>) -> Result<()> {
        let end = self.end(member);
        if end.is_stock() {
            return Ok(());
        }
        let peer = end.connections[number].peer();
        let host = end.host_mut();
        let bandwidths = [0, 0, 30_000, 1_000_000];
        // Some of these are refused in some states, which is no fault.
        match script.int_in_range(0..=5)? {
            0 => _ = host.ping(peer),
            4 => _ = host.set_timeout(peer, Some(ms(script.int_in_range(20_000..=40_000)?))),
            5 => host.set_accepting(script.int_in_range(0..=3)? < 3),
            1 => _ = host.set_priority(peer, script.int_in_range(0..=4)?, script.arbitrary()?),
            2 => _ = host.set_throttle(peer, script.arbitrary()?),
            _ => host.set_bandwidth(*script.choose(&bandwidths)?, *script.choose(&bandwidths)?),
        }
        Ok(())
    }
}
