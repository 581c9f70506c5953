//! A member on a slow link, on hosts with memory to spare.

use senet_proto::room::{EndReason, RelayConfig, Target};
use senet_proto::sim::Conditions;
use senet_proto::{Config, Delivery};
use senet_tests::rooms::{Party, PlayerId, Topology};

use crate::{clean, id, ms};

const PIECE: usize = 32 << 10;

fn with_slow_member(topology: Topology, rate: u64) -> (Party, [PlayerId; 3]) {
    let mut party = clean(topology);
    party.host = Config::new()
        .with_max_message(1 << 20)
        .with_memory(Some(64 << 20));
    if party.relay.is_some() {
        party.server = Some(party.add_relay(RelayConfig::new(), 1).address());
    }
    let players = party.gather::<3>();
    let slow = Conditions::new().with_delay(ms(20)).with_rate(rate);
    for from in [party.server.unwrap(), players[0].address()] {
        party.net.link(from.ip(), players[2]).set_conditions(slow);
    }
    (party, players)
}

#[test]
fn a_transfer_to_a_slow_member_delays_no_tick_to_a_fast_one() {
    for topology in Topology::ALL {
        for (rate, ticks_to) in [
            (2_000_000, Target::All),
            (2_000_000, id(2).into()),
            (900_000, Target::All),
        ] {
            let (mut party, [sender, fast, slow]) = with_slow_member(topology, rate);
            let (mut left, mut ticks) = ((4 << 20) / PIECE, 0);

            while party[slow]
                .heard()
                .filter(|(_, bytes)| bytes.len() == PIECE)
                .count()
                < (4 << 20) / PIECE
            {
                while left > 0 && party.send(sender, id(3), &[0; PIECE]).is_ok() {
                    left -= 1;
                }
                party.send(sender, ticks_to, b"tick").unwrap();
                ticks += 1;
                party.net.run_for(ms(50));
                let late = ticks - party[fast].heard().count();
                assert!(late <= 8, "{topology:?}: {late} ticks of {ticks} are late");
                assert_eq!(party[slow].ended(), None, "{topology:?}");
            }
        }
    }
}

#[test]
fn a_member_that_cannot_keep_up_with_the_authority_is_dropped_and_holds_nobody_up() {
    let cases = Topology::ALL.map(|topology| (topology, true));
    for (topology, may_link) in cases.into_iter().chain([(Topology::Mesh, false)]) {
        let (mut party, [authority, fast, slow]) = with_slow_member(topology, 2_000_000);
        if !may_link {
            party.set_cut(authority.address(), slow.address(), true);
            party.until(&[authority], |player| player.room.peer(id(3)).is_none());
        }

        for tick in 1..=300 {
            party
                .act(authority, |room, host, _| {
                    room.send(host, Target::All, 0, Delivery::Reliable, &[0; PIECE])
                })
                .unwrap();
            party.net.run_for(ms(50));
            assert!(tick - party[fast].heard().count() <= 8, "{topology:?}");
        }

        assert_eq!(
            party[slow].ended(),
            Some(EndReason::TooSlow),
            "{topology:?}"
        );
    }
}
