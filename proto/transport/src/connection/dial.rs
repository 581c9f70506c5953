//! The client's side of the handshake.

use super::close::Close;
use super::control::Control;
use super::negotiation::Agreement;
use crate::context::Context;
use crate::event::DisconnectReason;
use crate::framing::{Framing, Opened};
use crate::stats::DropCause;
use crate::wakeups::Due;
use crate::wire::extension::Extension;
use crate::wire::{
    Bandwidth, Body, BufferFull, CONTROL_CHANNEL, Command, Commands, Dialect, MIN_MTU, Parameters,
    Throttle, Writer,
};

/// What a server has made of a CONNECT.
pub(super) enum Answer {
    Accepted(Agreement, Parameters),
    Refused(Close),
}

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Dial {
    /// The sent time of the server's VERIFY_CONNECT.
    verify_time: u16,
    /// The server may not have had our ack of that.
    is_unconfirmed: bool,
    /// The sessions of this slot's last dial, inverted so that zero is ENet's "none".
    last_sessions: [u8; 2],
}

impl Dial {
    /// What is left for the slot's next connection.
    pub(super) fn for_next(self) -> Self {
        Self {
            last_sessions: self.last_sessions,
            ..bytemuck::zeroed()
        }
    }

    pub(super) fn is_unconfirmed(&self) -> bool {
        self.is_unconfirmed
    }

    /// The server has shown that it holds the connection.
    pub(super) fn on_confirmed(&mut self) {
        self.is_unconfirmed = false;
    }

    /// VERIFY_CONNECT has come, for the first time or again.
    pub(super) fn owe_confirmation(&mut self, cx: &mut Context<'_, '_>, sent_time: Option<u16>) {
        (self.verify_time, self.is_unconfirmed) = (sent_time.unwrap_or(0), true);
        cx.wakeups.raise(Due::CONFIRMATION);
    }

    pub(super) fn confirmation(&self) -> Command<'static> {
        Command::ack(CONTROL_CHANNEL, Control::HANDSHAKE, self.verify_time)
    }

    /// Writes CONNECT for the `attempt`th time. `id` is our name for the connection.
    #[expect(clippy::too_many_arguments, reason = "they are CONNECT's fields")]
    pub(super) fn write_connect(
        &self,
        cx: &Context<'_, '_>,
        framing: &Framing,
        id: u16,
        data: u32,
        throttle: Throttle,
        attempt: u8,
        writer: &mut Writer<'_>,
    ) -> Result<(), BufferFull> {
        let parameters = Parameters {
            slot: id,
            incoming_session: !self.last_sessions[0],
            outgoing_session: !self.last_sessions[1],
            mtu: cx.params.agreed_mtu.into(),
            window: Bandwidth::window(cx.settings.config.bandwidth().outgoing),
            channels: cx.params.channels.into(),
            bandwidth: cx.settings.bandwidth_implying(cx.settings.receive_window()),
            throttle,
            connect_id: framing.connect_id,
        };
        Command::control(Control::HANDSHAKE, Body::Connect(parameters, data))
            .emit_control(writer)?;
        // ENet-CSharp and zpl-c/enet ignore a CONNECT with an offer, and only the first can be told in
        // advance. So some later attempts go without.
        let goes_without =
            attempt >= 4 && attempt.is_multiple_of(2) && !cx.settings.has_admission();
        match cx.settings.offer() {
            Some(offer) if framing.dialect == Dialect::Stock && !goes_without => offer.emit(writer),
            _ => Ok(()),
        }
    }

    /// Looks for the server's answer, and completes `framing` from it.
    #[cold]
    pub(super) fn read_answer(
        &mut self,
        cx: &Context<'_, '_>,
        framing: &mut Framing,
        datagram: &Opened<'_>,
    ) -> Result<Answer, DropCause> {
        let (mut commands, mut reason) =
            (Commands::new(datagram.commands), DisconnectReason::Refused);
        while let Some(command) = commands.next() {
            match command.map_err(|_| DropCause::Malformed)?.body {
                Body::VerifyConnect(theirs) if theirs.connect_id == framing.connect_id => {
                    let ours = u32::from(cx.params.agreed_mtu);
                    if ours < MIN_MTU as u32 && theirs.mtu > ours {
                        return Ok(Answer::Refused(Close::silent(
                            DisconnectReason::MtuTooLarge,
                            0,
                        )));
                    }
                    let agreement = Agreement::reach(
                        cx.settings,
                        framing,
                        &theirs,
                        (cx.params.channels, cx.params.agreed_mtu),
                        &commands,
                    )
                    .ok_or(DropCause::Malformed)?;
                    framing.remote_slot = theirs.slot;
                    (framing.incoming_session, framing.outgoing_session) =
                        (theirs.incoming_session & 3, theirs.outgoing_session & 3);
                    self.last_sessions = [!framing.incoming_session, !framing.outgoing_session];
                    return Ok(Answer::Accepted(agreement, theirs));
                }
                // A close of this slot's last connection may still be on its way.
                Body::Disconnect(_) if !datagram.header.session == self.last_sessions[0] => {
                    return Err(DropCause::WrongSession);
                }
                Body::Disconnect(data) => return Ok(Answer::Refused(Close::silent(reason, data))),
                Body::Extension(Extension {
                    kind: Extension::CLOSE_REASON,
                    body,
                }) if cx.settings.config.offers_extensions() => {
                    reason = body
                        .first()
                        .map_or(reason, |&code| DisconnectReason::heard(code));
                }
                _ => break,
            }
        }
        Err(DropCause::NotConnected)
    }
}
