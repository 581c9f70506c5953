//! Checks a whole host's books.

use super::Engine;
use crate::InvariantError;
use crate::audit::{Audit, ensure};
use crate::connection::State;

impl Engine<'_> {
    pub(crate) fn audit(&self) -> Result<(), InvariantError> {
        let (shared, mut audit) = (&self.shared, Audit::default());
        let (mut live, mut common_in, mut common_out) = (0, 0, 0);
        for (slot, connection) in self.occupied() {
            let channels = self.channels_of(slot);
            connection
                .sender
                .audit(&self.outbound[channels.clone()], &shared.pool, &mut audit)?;
            connection
                .receiver
                .audit(&self.inbound[channels], shared, &mut audit)?;
            common_in += shared
                .incoming
                .beyond_share(connection.receiver.account.used);
            common_out += shared.outgoing.beyond_share(connection.sender.account.used);
            ensure(
                !connection.has_event() || self.eventful.contains(slot),
                "every event is announced",
            )?;
            ensure(
                !connection.sender.wants_to_send() || self.sending.contains(slot),
                "every sender gets its turn",
            )?;
            ensure(
                !connection.sender.is_waiting_for_room() || self.waiting.contains(slot),
                "whoever was refused hears of room",
            )?;

            let (session, is_live) = (
                &connection.session,
                connection.session.state != State::Closed,
            );
            let hash = self.chance.hash(&session.route.remote, session.label);
            let is_found = self.find(hash, &session.route.remote, session.label) == Some(slot);
            ensure(
                is_found == is_live && self.timers.is_set(slot) == is_live,
                "exactly the live connections can be found and have a timer",
            )?;
            live += u16::from(is_live);
        }
        #[cfg(feature = "encryption")]
        ensure(
            self.occupied()
                .filter_map(|(_, connection)| connection.session.applied())
                .count()
                == usize::from(shared.layers.applicants()),
            "the clients that await admission are counted",
        )?;
        ensure(live == shared.live, "the live connections are counted")?;
        ensure(
            audit.held() == u64::from(shared.pool.count_used()),
            "every block is free or belongs to one record",
        )?;
        ensure(
            common_in == shared.incoming.common_used(),
            "the common incoming blocks are those that peers have",
        )?;
        let common_out = u64::from(common_out) + audit.shared_common();
        ensure(
            common_out == u64::from(shared.outgoing.common_used()),
            "the common outgoing blocks are those that peers have",
        )?;
        for (ledger, used) in [
            (&shared.incoming, audit.incoming_reserve_used),
            (&shared.outgoing, audit.outgoing_reserve_used),
        ] {
            ensure(
                ledger.common_used() <= ledger.quota().common,
                "no ledger is overdrawn",
            )?;
            ensure(
                ledger.holder().is_some() == used,
                "a reserve is held exactly while a message lies in it",
            )?;
        }
        Ok(())
    }
}
