//! Servers that ignore a CONNECT with an offer after it.

use senet_proto::sim::Fate;
use senet_proto::{Config, ConnectOptions, Dialect, DisconnectReason, Instant};

use crate::fixture::*;

const BARE_CONNECT: usize = 52;

fn ignore_offers(duo: &mut Duo) {
    duo.link_from(CLIENT)
        .set_script(|_, datagram| match datagram {
            [0x8F | 0x4F, 0xFF, ..] if datagram.len() > BARE_CONNECT => Fate::Drop,
            _ => Fate::Pass,
        });
}

#[test]
fn the_fourth_attempt_goes_without_an_offer() {
    let mut duo = Duo::new([plain(Config::new()), plain(Config::new())]);
    ignore_offers(&mut duo);
    duo.connect(ConnectOptions::new());
    duo.exchange(&[10, 5000]);

    let peer = duo.peer(CLIENT);
    assert!(!duo.host(CLIENT).peer(peer).unwrap().extended);
    assert_eq!(duo.link_from(CLIENT).stats().scripted, 3);
}

#[test]
fn an_enet_csharp_server_gets_no_offer_at_all() {
    let mut duo = Duo::new([plain(Config::new()), plain(Config::new())]);
    ignore_offers(&mut duo);
    duo.connect(ConnectOptions::new().with_dialect(Dialect::CSharp));
    assert_eq!(duo.net.now(), Instant::from_millis(30));
}

#[test]
fn a_host_that_encrypts_never_leaves_its_offer_off() {
    let mut duo = Duo::new([
        encrypting(Config::new(), client_side()),
        plain(Config::new()),
    ]);
    ignore_offers(&mut duo);
    assert_eq!(
        duo.try_connect(to_server()),
        Err((DisconnectReason::Timeout, 0))
    );
    assert_eq!(duo.link_from(CLIENT).stats().arrived, 0);
}
