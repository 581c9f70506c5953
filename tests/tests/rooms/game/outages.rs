//! Calls that are under way when a link or a host goes.

use senet_proto::game::{GameEvent, Stack};
use senet_proto::sim::Rng;
use senet_tests::rooms::{Security, Topology};

use super::rules::{Shop, TillRpc};
use super::table::{MachineId, Table};
use crate::ms;

/// A match of three, whose youngest player counts to the server all the while.
struct Counting {
    table: Table<Shop>,
    machines: Vec<MachineId<Shop>>,
    caller: MachineId<Shop>,
    next: u32,
}

impl Counting {
    fn new(topology: Topology, seed: u64) -> Self {
        let mut table = Table::new(Shop::default, topology, Security::Plain, false, seed);
        let machines = [1, 2, 3].map(|user| table.log_in(user));
        let (caller, machines) = (machines[2], machines.into());
        let mut counting = Self {
            table,
            machines,
            caller,
            next: 0,
        };
        counting.run(1500 + Rng::new(seed).below(1000));
        counting
    }

    fn call(&mut self) {
        let player = &mut self.table[self.caller].game.players_mut()[0];
        player.call(TillRpc::count(self.next)).unwrap();
        self.next += 1;
    }

    fn run(&mut self, millis: u64) {
        for _ in 0..millis / 40 {
            self.call();
            self.table.net.run_for(ms(40));
        }
    }

    fn set_cut(&mut self, a: std::net::IpAddr, b: std::net::IpAddr, cut: bool) {
        self.table.net.link(a, b).set_down(cut);
        self.table.net.link(b, a).set_down(cut);
    }

    /// What the server has had and what has come back, once the last call has.
    #[track_caller]
    fn finish(mut self) -> [Vec<u32>; 2] {
        self.run(1000);
        let last = self.next - 1;
        self.table.until(&[self.caller], |machine| {
            machine.player().local.numbers.last() == Some(&last)
        });
        let player = self.table[self.caller].player();
        let counted = &self.table.world(&self.machines).rules.counted;
        [
            counted[&player.player().unwrap()].clone(),
            player.local.numbers.clone(),
        ]
    }

    #[track_caller]
    fn assert_whole(self) {
        let topology = self.table.topology;
        for numbers in self.finish() {
            assert!(
                numbers.iter().copied().eq(0..numbers.len() as u32),
                "{topology:?}: {numbers:?}"
            );
        }
    }
}

#[test]
fn every_call_runs_once_each_way_across_a_dropped_link() {
    for (topology, seed) in Topology::ALL.into_iter().cycle().zip(0..12) {
        let mut counting = Counting::new(topology, seed);
        let authority = counting.table.server.unwrap_or(counting.machines[0]);
        let other_end = match topology {
            Topology::Mesh => authority.address(),
            _ => counting.table.address.unwrap(),
        };
        for cut in [true, false] {
            counting.set_cut(counting.caller.address().ip(), other_end.ip(), cut);
            counting.run(3000 + 400 * seed);
        }
        counting.assert_whole();
    }
}

#[test]
fn every_call_runs_once_each_way_across_a_handover() {
    for (topology, seed) in Topology::ALL.into_iter().cycle().zip(0..12) {
        let mut counting = Counting::new(topology, seed);
        counting.call();
        if topology == Topology::Dedicated {
            counting.table.drain(counting.caller);
        } else {
            let (host, now) = (counting.machines.remove(0), counting.table.net.now());
            counting.table[host].game.leave(now);
        }
        counting.run(2000);
        counting.assert_whole();
    }
}

#[test]
fn a_crash_takes_back_only_calls_that_had_run_and_the_rest_reach_the_successor() {
    for (topology, seed) in Topology::MIGRATING.into_iter().cycle().zip(0..9) {
        let mut counting = Counting::new(topology, seed);
        let host = counting.machines.remove(0);
        let had_run = counting
            .table
            .world(&[host])
            .rules
            .counted
            .values()
            .flatten()
            .count() as u32;
        counting.table.net.remove(host);
        counting.run(3000);

        let [counted, echoed] = counting.finish();
        assert!(counted.is_sorted_by(|a, b| a < b), "{counted:?}");
        let rest = Vec::from_iter(had_run..=*counted.last().unwrap());
        assert!(
            counted.ends_with(&rest) && echoed.ends_with(&rest),
            "{topology:?}"
        );
        assert!(
            counted.iter().all(|number| echoed.contains(number)),
            "{topology:?}"
        );
    }
}

#[test]
fn a_call_just_before_leaving_runs() {
    for (topology, seed) in Topology::ALL.into_iter().zip(0..) {
        let mut counting = Counting::new(topology, seed);
        counting.call();
        counting.table.leave(counting.caller);
        let counted = &counting.table.world(&counting.machines).rules.counted;
        assert!(
            counted.values().flatten().copied().eq(0..counting.next),
            "{topology:?}"
        );
    }
}

#[test]
fn guests_of_a_listen_host_that_is_cut_off_migrate_only_if_it_is_not_back_in_time() {
    for (outage, is_back) in [(8000, true), (20_000, false)] {
        let mut counting = Counting::new(Topology::Listen, 1);
        let [host, guests @ ..] = <[_; 3]>::try_from(&counting.machines[..]).unwrap();
        for (cut, millis) in [(true, outage), (false, 8000)] {
            for guest in guests {
                counting.set_cut(host.address().ip(), guest.address().ip(), cut);
            }
            counting.table.net.run_for(ms(millis));
        }

        let migrated = counting.table[guests[0]]
            .events
            .contains(&GameEvent::Migrating);
        let ended = counting.table[host].game.ended();
        assert_eq!((migrated, ended), (!is_back, None));
        if is_back {
            counting.finish();
        }
    }
}
