//! The client's side of the handshake.

use super::incoming::{Halt, MALFORMED, Reading};
use super::{Agreement, Control, Ending, Farewell, Peer, State, our_offer};
use crate::wire::extension::Extension;
use crate::wire::{
    Bandwidth, Body, BufferFull, CONTROL_CHANNEL, Command, Commands, Dialect, NO_SLOT, Parameters,
    Writer,
};
use crate::{DisconnectReason, DropCause};

/// The rest of the engine reaches this file only through these pointers, which the first dial sets.
/// So a program that never dials links none of it.
#[derive(Clone, Copy)]
pub(crate) struct Dialler {
    pub(super) read_answer:
        fn(&mut Peer<'_, '_>, &mut Commands<'_>, u8, &mut Reading) -> Result<(), Halt>,
    pub(super) write_handshake: fn(&mut Peer<'_, '_>, &mut Writer<'_>) -> Result<(), BufferFull>,
}

impl Dialler {
    pub(super) const LINKED: Self = Self {
        read_answer: |peer, commands, session, reading| {
            peer.read_answer(commands, session, reading)
        },
        write_handshake: |peer, writer| peer.write_handshake(writer),
    };
}

impl Peer<'_, '_> {
    /// Writes CONNECT, or the ack that completes the handshake.
    fn write_handshake(&mut self, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
        if self.session.state == State::Dialling {
            return self.write_connect(writer);
        }
        self.confirmation().emit_control(writer)?;
        self.session.owes_confirmation = false;
        Ok(())
    }

    pub(super) fn confirmation(&self) -> Command<'static> {
        Command::ack(
            CONTROL_CHANNEL,
            Control::HANDSHAKE,
            self.session.verify_time,
        )
    }

    fn write_connect(&mut self, writer: &mut Writer<'_>) -> Result<(), BufferFull> {
        let shared = &*self.cx.shared;
        let parameters = Parameters {
            slot: self.session.label,
            incoming_session: !self.history.sessions[0],
            outgoing_session: !self.history.sessions[1],
            mtu: self.cx.terms.mtu.into(),
            window: Bandwidth::window(shared.config.bandwidth().outgoing),
            channels: self.cx.terms.channels.into(),
            bandwidth: shared.bandwidth_implying_window(),
            throttle: self.path.throttle(),
            connect_id: self.session.framing.connect_id,
        };
        Command::control(
            Control::HANDSHAKE,
            Body::Connect(parameters, self.session.connect_data),
        )
        .emit_control(writer)?;
        self.session
            .control
            .attempt(&shared.clock, self.path.rtt(), u32::MAX);
        if shared.config.offers_extensions() && self.risks_offer() {
            our_offer(shared).emit(writer)?;
        }
        Ok(())
    }

    /// Whether the latest CONNECT carries an offer. ENet-CSharp and zpl-c/enet ignore one that does,
    /// and only the first can be told in advance, so some later attempts go without.
    fn risks_offer(&self) -> bool {
        let attempts = self.session.control.attempts;
        let goes_without = attempts >= 4 && attempts.is_multiple_of(2);
        self.session.framing.dialect == Dialect::Stock
            && (!goes_without || self.cx.shared.layers.encrypts())
    }

    /// Looks for the server's answer to our CONNECT.
    #[cold]
    fn read_answer(
        &mut self,
        commands: &mut Commands<'_>,
        session: u8,
        reading: &mut Reading,
    ) -> Result<(), Halt> {
        while let Some(command) = commands.next() {
            match command.map_err(|_| MALFORMED)?.body {
                Body::VerifyConnect(theirs)
                    if theirs.connect_id == self.session.framing.connect_id =>
                {
                    return self.on_verify(&theirs, commands, reading);
                }
                // A close of this slot's last connection may still be on its way.
                Body::Disconnect(_) if !session == self.history.sessions[0] => {
                    return Err(Halt::Dropped(DropCause::WrongSession));
                }
                Body::Disconnect(data) => {
                    let reason = reading
                        .close_reason
                        .map_or(DisconnectReason::Refused, DisconnectReason::heard);
                    return Err(Halt::Ended(Ending {
                        reason,
                        data,
                        farewell: Farewell::Nothing,
                    }));
                }
                Body::Extension(Extension {
                    kind: Extension::CLOSE_REASON,
                    body,
                }) if self.cx.shared.config.offers_extensions() => {
                    reading.close_reason = body.first().copied();
                }
                _ => break,
            }
        }
        Err(Halt::Dropped(DropCause::NotConnected))
    }

    fn on_verify(
        &mut self,
        theirs: &Parameters,
        rest: &Commands<'_>,
        reading: &Reading,
    ) -> Result<(), Halt> {
        let shared = &*self.cx.shared;
        let agreement = Agreement::reach(
            shared,
            &self.session.framing,
            theirs,
            self.cx.terms.channels,
            rest,
        );
        let agreement = agreement
            .filter(|_| theirs.slot < NO_SLOT)
            .ok_or(MALFORMED)?;
        let framing = &mut self.session.framing;
        framing.remote_slot = theirs.slot;
        (framing.incoming_session, framing.outgoing_session) =
            (theirs.incoming_session & 3, theirs.outgoing_session & 3);
        self.history.sessions = [!framing.incoming_session, !framing.outgoing_session];
        let round_trip = self.session.control.age_of_only_attempt(&shared.clock);
        self.open(&agreement, theirs, shared.advertised, round_trip);
        self.session.liveness.ping_due = false;
        self.owe_confirmation(reading);
        Ok(())
    }
}
