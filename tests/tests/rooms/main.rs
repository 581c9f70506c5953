//! Rooms on virtual time. The game, `Player`, is the same in every test, and itself checks that no
//! message comes before its sender's join or after its leave.

mod admission;
mod asynchronous;
mod bad_input;
mod channels;
mod discovery;
mod draining;
mod encrypted;
mod game;
mod identity;
mod membership;
mod mesh;
mod messages;
mod migration;
mod routing;
mod slow;
mod small;
mod stalls;

use senet_proto::room::{Label, MemberId};
use senet_proto::sim::Conditions;
use senet_tests::ms;
use senet_tests::rooms::{Party, PlayerId, Topology};

const fn id(number: u32) -> MemberId {
    MemberId::new(number)
}

fn label(text: &str) -> Label {
    text.parse().unwrap()
}

/// A party on links of 20 ms each way.
fn clean(topology: Topology) -> Party {
    Party::new(topology, Conditions::new().with_delay(ms(20)), 1)
}

/// A party on links that lose and reorder, so that channels overtake one another.
fn lossy(topology: Topology, seed: u64) -> Party {
    let conditions = Conditions::new()
        .with_delay(ms(30))
        .with_jitter(ms(10))
        .with_loss(0.1)
        .with_reorder(0.05);
    Party::new(topology, conditions, seed)
}

fn start_counting(party: &mut Party, players: &[PlayerId]) {
    players
        .iter()
        .for_each(|&player| party[player].start_counting(ms(25), 4));
}

/// Checks that every number that any of `players` sent reached each of the others once and in order.
#[track_caller]
fn assert_all_counted(party: &mut Party, players: &[PlayerId]) {
    players
        .iter()
        .for_each(|&player| party[player].stop_counting());
    let sent: Vec<_> = players
        .iter()
        .map(|&player| (party[player].me(), party[player].counted))
        .collect();
    assert!(
        sent.iter().all(|&(_, count)| count > 10),
        "too little was sent: {sent:?}"
    );
    party.until(players, |player| {
        sent.iter()
            .all(|&(from, count)| from == player.me() || player.has_counted(from, count))
    });
}

/// Checks that each of `players` saw the same joins and leaves as the first, from its own join on.
#[track_caller]
fn assert_one_order(party: &Party, players: &[PlayerId]) {
    let longest = party[players[0]].changes();
    for &player in players {
        let changes = party[player].changes();
        assert!(
            longest.ends_with(&changes),
            "{:?}: {changes:?} is no tail of {longest:?}",
            party.topology
        );
    }
}
