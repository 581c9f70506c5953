//! How a leader without a roster learns of a running match.
//!
//! Anyone can make up a roster, so it goes by the one that most of its own players report.

use super::Session;
use crate::lockstep::digest;
use crate::lockstep::roster::Roster;

impl Session<'_> {
    /// Counts a peer's report of `roster`, if that gives its session a seat.
    pub(super) fn count_roster_report(&mut self, index: usize, token: u32, roster: Roster) {
        let peer = &mut self.peers[index];
        let seat = roster.seat_of(peer.member);
        let is_seated = seat.is_some_and(|(_, occupant)| occupant.token == token);
        peer.seating = is_seated.then(|| digest::seating(&roster));
        let to_beat = self.reported_roster().map_or(0, |best| self.support(&best));
        if self.support(&roster) > to_beat
            && let Some(lead) = &mut self.lead
        {
            lead.reported = Some(roster);
        }
    }

    /// The roster with the most support. Its players report any later one with their promises.
    pub(super) fn reported_roster(&self) -> Option<Roster> {
        let best = self.lead.as_ref()?.reported;
        best.filter(|roster| self.support(roster) > 0)
    }

    fn support(&self, roster: &Roster) -> usize {
        let seating = Some(digest::seating(roster));
        let voters = self.peers.iter().filter(|peer| !peer.restricted);
        voters.filter(|peer| peer.seating == seating).count()
    }
}
