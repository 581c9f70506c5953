//! The fuzzing harness finds bugs that are planted in a small shop, and none in a sound one.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arbitrary::{Arbitrary, Unstructured};
use senet_transport::fuzz::Scenario;
use senet_transport::sim::{Program, Socket};
use senet_transport::{Config, Delivery, Event, Host, PeerId};

const CONFIG: Config = Config::new()
    .with_peers(8)
    .with_max_message(64)
    .with_memory(Some(64 << 10));
const ACCOUNTS: usize = 8;
const GOLD: u32 = 200;
const SEEDS: u64 = 100;

#[derive(Debug)]
enum Request {
    LogIn(u8),
    Buy(u8),
    Offer(u8),
    Accept,
}

impl Arbitrary<'_> for Request {
    fn arbitrary(input: &mut Unstructured<'_>) -> arbitrary::Result<Self> {
        Ok(match input.arbitrary::<[u8; 2]>()? {
            [0..64, account] => Self::LogIn(account),
            [64..128, count] => Self::Buy(count),
            [128..192, amount] => Self::Offer(amount),
            [_, _] => Self::Accept,
        })
    }
}

fn send(host: &mut Host<'_>, server: PeerId, request: &Request) {
    let bytes = match *request {
        Request::LogIn(account) => [0, account],
        Request::Buy(count) => [1, count],
        Request::Offer(amount) => [2, amount],
        Request::Accept => [3, 0],
    };
    host.send(server, 0, Delivery::Reliable, &bytes).unwrap();
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bug {
    /// The price of a large purchase wraps. Only a client that has logged in can buy.
    PriceWraps,
    /// An offer is not checked again when another client accepts it.
    StaleOffer,
    /// A login outlives its connection, and passes to the slot's next client.
    LoginSurvives,
}

#[derive(Default)]
struct Shop {
    bug: Option<Bug>,
    /// By slot: who logged in, and as which account.
    logins: BTreeMap<usize, (PeerId, usize)>,
    /// What each account has spent or given away, less what it was given.
    spent: [i64; ACCOUNTS],
    items: i64,
    offer: Option<(usize, i64)>,
    impostors: usize,
}

impl Shop {
    fn can_afford(&self, account: usize, price: i64) -> bool {
        self.spent[account] + price <= GOLD.into()
    }

    fn handle(&mut self, peer: PeerId, [kind, number]: [u8; 2]) {
        if kind == 0 {
            self.logins
                .insert(peer.index(), (peer, usize::from(number) % ACCOUNTS));
        }
        let Some(&(owner, account)) = self.logins.get(&peer.index()) else {
            return;
        };
        self.impostors += usize::from(owner != peer);
        let price = match self.bug {
            Some(Bug::PriceWraps) => number.wrapping_mul(2).into(),
            _ => i64::from(number) * 2,
        };
        match (kind, self.offer) {
            (1, _) if self.can_afford(account, price) => {
                self.spent[account] += price;
                self.items += i64::from(number);
            }
            (2, _) if self.can_afford(account, number.into()) => {
                self.offer = Some((account, number.into()))
            }
            (3, Some((giver, amount)))
                if self
                    .logins
                    .values()
                    .any(|&(other, theirs)| theirs == giver && other != peer) =>
            {
                if self.bug == Some(Bug::StaleOffer) || self.can_afford(giver, amount) {
                    self.spent[giver] += amount;
                    self.spent[account] -= amount;
                }
                self.offer = None;
            }
            _ => {}
        }
    }

    fn check(&self) {
        assert_eq!(
            self.spent.iter().sum::<i64>(),
            2 * self.items,
            "every item is paid for"
        );
        assert!(
            (0..ACCOUNTS).all(|account| self.can_afford(account, 0)),
            "nobody is in debt"
        );
        assert_eq!(self.impostors, 0, "nobody acts for another");
    }
}

impl Program for Shop {
    fn handle_event(&mut self, _: &mut Host<'static>, _: &mut Socket, event: Event<'_>) {
        match event {
            Event::Message {
                peer,
                payload: &[kind, number],
                ..
            } => self.handle(peer, [kind, number]),
            Event::Disconnected { peer, .. } if self.bug != Some(Bug::LoginSurvives) => {
                self.logins.remove(&peer.index());
            }
            _ => {}
        }
    }
}

/// The first seed whose scenario breaks a rule, and the rule.
fn search(bug: Option<Bug>) -> Option<(u64, String)> {
    (0..SEEDS).find_map(|seed| {
        let scenario = Scenario::<Request>::from_seed(seed).unwrap();
        let play = || {
            scenario.play(
                CONFIG,
                Shop {
                    bug,
                    ..Shop::default()
                },
                send,
                Shop::check,
            )
        };
        let panic = catch_unwind(AssertUnwindSafe(play)).err()?;
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Some((seed, text.unwrap_or_default().to_owned()))
    })
}

#[test]
fn each_planted_bug_is_found() {
    for (bug, rule) in [
        (Bug::PriceWraps, "every item is paid for"),
        (Bug::StaleOffer, "nobody is in debt"),
        (Bug::LoginSurvives, "nobody acts for another"),
    ] {
        let (seed, broken) = search(Some(bug)).unwrap_or_else(|| panic!("{bug:?} was missed"));
        println!("{bug:?}: seed {seed}");
        assert!(broken.contains(rule), "{broken}");
    }
}

#[test]
fn a_sound_server_passes() {
    assert_eq!(search(None), None);
}
