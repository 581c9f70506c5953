//! Any bytes as a story about a room, for the fuzzer and for random tests.

use std::time::Duration;

use senet_proto::room::discovery::{Beacon, Query};
use senet_proto::room::{Label, Listing, MemberId, RelayConfig, Room, Target};
use senet_proto::sim::Conditions;
use senet_proto::{Delivery, Host};

use super::{Party, PlayerId, Topology};

const MAX_STEPS: usize = 40;
const MAX_PLAYERS: usize = 8;

/// Plays `script` in a room of three, and returns how many events its players saw. It panics if a
/// room does, spins, or tells its game something out of order.
///
/// The first byte picks the topology. Each step is an action, a target, a length, and that many
/// bytes. Several actions send those bytes as they are over one of the room's own connections.
pub fn play_script(script: &[u8]) -> usize {
    let Some((&first, mut rest)) = script.split_first() else {
        return 0;
    };
    let conditions = Conditions::new().with_delay(Duration::from_millis(5));
    let mut party = Party::new(Topology::ALL[usize::from(first) % 4], conditions, 1);
    let mut players = party.gather::<3>().to_vec();
    for _ in 0..MAX_STEPS {
        let Some((&[action, target, len], after)) = rest.split_first_chunk() else {
            break;
        };
        let bytes;
        (bytes, rest) = after.split_at(after.len().min(len.into()));
        step(&mut party, &mut players, action, target, bytes);
        party
            .net
            .run_for(Duration::from_millis((action >> 4).into()));
    }
    party.net.run_for(Duration::from_secs(8));
    players.iter().map(|&player| party[player].seen.len()).sum()
}

fn step(party: &mut Party, players: &mut Vec<PlayerId>, action: u8, target: u8, bytes: &[u8]) {
    let (player, choice) = (
        players[usize::from(target & 7) % players.len()],
        target >> 3,
    );
    let member = MemberId::new((choice & 7).into());
    let now = party.net.now();
    // Most of these calls may be refused, which is one of the things under test.
    match (action & 15, party.relay) {
        (0, Some(relay)) => send_raw(&mut party.net[relay].host, choice, bytes),
        (0..=4, _) => send_raw(&mut party.net[player].host, choice, bytes),
        (5, _) => {
            _ = party.send(
                player,
                [Target::All, member.into(), Target::AllBut(member)][bytes.len() % 3],
                bytes,
            )
        }
        (6, _) => _ = party.act(player, |room, host, _| room.share(host, bytes)),
        (7, _) => {
            _ = party.act(player, |room, host, _| {
                room.kick(host, member, Label::EMPTY)
            })
        }
        (8, _) => party.leave(player),
        (9, _) if players.len() < MAX_PLAYERS => players.push(party.start_at(None, bytes)),
        (10, _) => party
            .net
            .suspend(player, Duration::from_secs(choice.into())),
        (11, Some(relay)) if choice == 0 => party.net.suspend(relay, Duration::from_secs(60)),
        (11, _) => party.set_cut(
            player.address(),
            players[usize::from(choice) % players.len()].address(),
            bytes.is_empty(),
        ),
        (12, Some(relay)) => {
            let config = RelayConfig::new().with_handover_key(party.config.handover_key.unwrap());
            let successor = party.add_relay(config, 2);
            party.relay = Some(successor);
            let successor = party.successor(successor.address());
            let node = &mut party.net[relay];
            node.program.relay.drain(now, &mut node.host, successor);
        }
        (12, None) if players.len() < MAX_PLAYERS => {
            let successor = party.add(None, Room::succeed);
            players.push(successor);
            let successor = party.successor(successor.address());
            _ = party.act(player, |room, host, now| room.drain(now, host, successor));
        }
        (13, _) => {
            Query::new(0, 0).read_answer(bytes);
            let mut beacon = Beacon::new(0);
            let answer = beacon.handle_datagram(now, bytes, Listing::new(Label::EMPTY, 1, 2));
            assert!(answer.is_none_or(|answer| answer.len() <= bytes.len()));
        }
        _ => party
            .net
            .run_for(Duration::from_millis(100) * u32::from(choice)),
    }
}

fn send_raw(host: &mut Host<'_>, choice: u8, bytes: &[u8]) {
    let peers: Vec<_> = host.peers().collect();
    if !peers.is_empty() {
        _ = host.send(
            peers[usize::from(choice & 7) % peers.len()],
            (choice >> 3) % 3,
            Delivery::Reliable,
            bytes,
        );
    }
}
