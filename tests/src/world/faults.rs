//! What a script can do to the links and the programs.

use std::time::Duration;

use arbitrary::{Result, Unstructured};
use senet_proto::sim::Conditions;

use super::{CLEAN_LINK, World};
use crate::{Library, ms, secs};

impl World {
    pub(super) fn change_link(
        &mut self,
        member: usize,
        script: &mut Unstructured<'_>,
    ) -> Result<()> {
        let mut conditions: Conditions = script.arbitrary()?;
        if !self.checksum {
            conditions.corrupt = 0.0;
        }
        let (from, to) = (
            self.members[member].node,
            script.choose(&self.members)?.node,
        );
        if from == to {
            self.net.set_conditions(conditions);
        } else {
            self.net.link(from, to).set_conditions(conditions);
        }
        Ok(())
    }

    /// Suspends a member, or cuts what it sends or what it hears.
    pub(super) fn silence(&mut self, member: usize, script: &mut Unstructured<'_>) -> Result<()> {
        let longest = *script.choose(&[100, 100, 500, 500, 2000, 2000, 2000, 25_000])?;
        let duration = ms(script.int_in_range(0..=longest)?);
        let (node, now) = (self.members[member].node, self.net.now());
        match script.int_in_range(0..=2)? {
            0 => self.net.suspend(node, duration),
            way => {
                for other in &self.members {
                    let (from, to) = if way == 1 {
                        (node, other.node)
                    } else {
                        (other.node, node)
                    };
                    self.net.link(from, to).add_outage(now..now + duration);
                }
            }
        }
        self.excuse(member, duration);
        Ok(())
    }

    /// Makes a member's links drop datagrams as long as any MTU, until their conditions change.
    pub(super) fn narrow_path(&mut self, member: usize) {
        for other in &self.members {
            self.net
                .link(self.members[member].node, other.node)
                .set_conditions(CLEAN_LINK.with_mtu(500));
        }
        self.excuse(member, secs(3600));
    }

    /// Tells the model that a member may not be heard for `duration`.
    fn excuse(&mut self, member: usize, duration: Duration) {
        for talk in self.talks.iter_mut().filter(|talk| talk.involves(member)) {
            talk.silence += duration;
        }
        let silent_until = &mut self.members[member].silent_until;
        *silent_until = (self.net.now() + duration).max(*silent_until);
    }

    /// Loses whatever is on its way to or from a member.
    fn empty_links(&mut self, member: usize) {
        let (node, tomorrow) = (self.members[member].node, self.net.now() + secs(86_400));
        for other in &self.members {
            for (from, to) in [(node, other.node), (other.node, node)] {
                while self.net.link(from, to).poll_arrival(tomorrow).is_some() {}
            }
        }
    }

    /// Replaces a member with a fresh program on the same port.
    pub(super) fn restart(&mut self, member: usize) {
        self.advance(Duration::ZERO);
        let (library, config) = (self.members[member].library, self.members[member].config);
        // Stock tells a slot's connections apart by two bits that a restart forgets.
        if library == Library::Stock {
            return;
        }
        // A senet server remembers them for its client, but after a second restart nobody may.
        if std::mem::replace(&mut self.has_restarted, true) {
            self.empty_links(member);
        }
        *self.end(member) = self.new_end(library, config);
        self.members[member].known = 0;
        self.seats.retain(|seat, _| seat.0 != member);
        self.talks.iter_mut().for_each(|talk| talk.crash(member));
    }
}
