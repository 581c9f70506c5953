//! A match whose every turn is chosen by bytes. The fuzzer runs this too.

use senet_proto::Delivery;
use senet_proto::lockstep::{Missing, Mode, Player, Role, SessionConfig};
use senet_proto::room::Target;

use crate::machine::{Flaw, News};
use crate::table::{Id, MODES, Table, Venue, link, millis};

const MAX_MACHINES: usize = 7;
const MAX_TURNS: usize = 40;
/// Together they stay well below the room's timeout.
const MAX_FREEZES: usize = 4;
/// The places in the list of two founders that stay, so that there is a match to check.
const STAYERS: [usize; 2] = [1, 2];

/// What may happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manners {
    /// Machines come, go, crash and freeze. The players that remain must agree, and play on.
    Honest,
    /// They also send any bytes and alter messages. Nothing may panic or hang.
    Hostile,
}

struct Stage<'a> {
    table: Table,
    machines: Vec<Id>,
    freezes: usize,
    bytes: &'a [u8],
}

impl Stage<'_> {
    fn byte(&mut self) -> u8 {
        self.bytes.split_off_first().copied().unwrap_or(0)
    }

    fn role(&mut self) -> Role {
        match self.byte() % 8 {
            0 | 1 => Role::Spectator,
            seat @ 2..=3 => Role::Returning(Player::new(seat.into()).unwrap()),
            _ => Role::Player,
        }
    }

    fn take_turn(&mut self, manners: Manners) {
        let (action, index) = (self.byte(), usize::from(self.byte()) % self.machines.len());
        let id = self.machines[index];
        let is_spare = !STAYERS.contains(&index) && self.machines.len() > 3;
        match action % if manners == Manners::Honest { 6 } else { 10 } {
            0 if is_spare => _ = self.table.net.remove(self.machines.swap_remove(index)),
            1 if is_spare => self.table.leave(self.machines.swap_remove(index)),
            2 if is_spare => {
                let role = self.role();
                self.table.load(id, role);
                self.table[id].game = self.table.game.clone();
            }
            3 if self.machines.len() < MAX_MACHINES => {
                let (role, id) = (self.role(), self.table.dial());
                self.table.load(id, role);
                self.machines.push(id);
            }
            4 if self.freezes < MAX_FREEZES => {
                self.freezes += 1;
                self.table.net.suspend(id, millis(u64::from(action) * 2));
            }
            5 if is_spare => self.crash_unevenly(index),
            6 => self.table[id].flaw = Flaw::FlipsBit(self.table[id].confirmed() + 20),
            7 => self.inject(id),
            8 | 9 => self.alter(id),
            _ => {}
        }
        let pause = millis(self.byte().into()) * 2;
        self.table.net.run_for(pause);
    }

    /// The others stop hearing a machine one after another, so each is left with different news.
    fn crash_unevenly(&mut self, index: usize) {
        let victim = self.machines.swap_remove(index);
        let mut others = self.machines.clone();
        others.rotate_left(usize::from(self.byte()) % self.machines.len());
        for other in others {
            self.table.cut(victim, other, true);
            let pause = millis(self.byte().into()) / 2;
            self.table.net.run_for(pause);
        }
        self.table.net.remove(victim);
    }

    fn inject(&mut self, id: Id) {
        let (choice, len) = (self.byte(), usize::from(self.byte()));
        let payload = self
            .bytes
            .split_off(..len.min(self.bytes.len()))
            .unwrap_or_default();
        // A control message gets no further without its version and match.
        let (channel, head): (_, &[u8]) = if choice & 1 == 0 {
            (0, &[])
        } else {
            (1, &[1, 0])
        };
        let delivery = if choice & 2 == 0 {
            Delivery::Reliable
        } else {
            Delivery::Unsequenced
        };
        let node = &mut self.table.net[id];
        let message = [head, payload].concat();
        node.program
            .room
            .send(&mut node.host, Target::All, channel, delivery, &message)
            .ok();
    }

    /// Flips bits in some of the next messages that a machine gets on one channel.
    fn alter(&mut self, id: Id) {
        let [choice, mut count, mut place, bits] = [(); 4].map(|()| self.byte());
        self.table[id].tamper = Some(Box::new(move |_, channel, bytes| {
            if channel == choice & 1 && count > 0 && !bytes.is_empty() {
                let index = usize::from(place) % bytes.len();
                bytes[index] ^= bits;
                (count, place) = (count - 1, place.wrapping_add(choice / 2));
            }
            true
        }));
    }
}

/// Returns how many messages the sessions that are left found malformed.
pub fn play(bytes: &[u8], manners: Manners) -> u64 {
    let Some((&[mode, venue, seed, loss], bytes)) = bytes.split_first_chunk() else {
        return 0;
    };
    let mode = match usize::from(mode % 5) {
        4 => Mode::Timeout {
            missing: Missing::Repeat,
        },
        index => MODES[index],
    };
    let venues = [
        Venue::Relay,
        Venue::Mesh,
        Venue::Dedicated(Role::Server),
        Venue::Dedicated(Role::Referee),
    ];
    let config = SessionConfig::new(mode, 4)
        .with_seats(5)
        .with_rate(30)
        .with_max_input(8)
        .with_max_state(64)
        .with_keyframe_interval(20)
        .with_history(256)
        .with_spectator_delay(u32::from(venue / 4 % 2) * 40)
        .with_kept_states(u32::from(venue / 8 % 2) * 32)
        .with_self_test(venue / 16 % 4 == 1)
        .with_remove_outvoted(venue / 64 % 2 == 1)
        .with_reveal_timeout(millis(if manners == Manners::Honest {
            20_000
        } else {
            500
        }))
        .with_patience((manners == Manners::Hostile && venue > 127).then(|| millis(500)));
    let mut table = Table::new(
        venues[usize::from(venue % 4)],
        config,
        link(25, 0.0),
        seed.into(),
    );
    let machines = table.seat::<4>().to_vec();
    table
        .net
        .set_conditions(link(25, f64::from(loss % 3) * 0.05));
    if manners == Manners::Honest {
        table.until(&machines, |machine| machine.seat().is_some());
    }
    let mut stage = Stage {
        table,
        machines,
        freezes: 0,
        bytes,
    };
    for _ in 0..MAX_TURNS {
        if !stage.bytes.is_empty() {
            stage.take_turn(manners);
        }
    }
    let Stage {
        mut table,
        machines,
        ..
    } = stage;
    if manners == Manners::Honest {
        check_outcome(&mut table, &machines);
    }
    table.net.run_for(millis(500));
    machines
        .iter()
        .map(|&id| table[id].session().stats().malformed)
        .sum()
}

fn check_outcome(table: &mut Table, machines: &[Id]) {
    let stayers = STAYERS.map(|index| machines[index]);
    table.play(&stayers, 400);
    let is_in = |&id: &Id| {
        table[id].seat().is_some()
            || table[id].role == Role::Spectator && table[id].ended().is_none()
    };
    let others = machines
        .iter()
        .copied()
        .filter(is_in)
        .filter(|&id| table[id].room.me().is_some());
    let all: Vec<_> = stayers.into_iter().chain(others).collect();
    table.play(&all, 20);
    for id in all {
        let alarm = |news: &&News| {
            matches!(
                news,
                News::Desync(_) | News::Foul(..) | News::Nondeterminism(..)
            )
        };
        assert_eq!(table[id].news.iter().find(alarm), None);
        assert_eq!(table[id].session().stats().malformed, 0);
    }
}
