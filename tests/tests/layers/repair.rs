use senet_proto::sim::Fate;
use senet_proto::{Config, ConnectOptions, Delivery, EnableError, Fec, FecMemory, Host};
use senet_tests::{Setup, ms, payload, secs};

use crate::fixture::*;

fn connected(fec: [Fec; 2]) -> Duo {
    let mut duo = Duo::new(fec.map(|fec| repairing(plain(Config::new()), fec)));
    duo.connect(ConnectOptions::new());
    duo.net.run_for(ms(700));
    duo
}

/// Sends one unsequenced message a frame, and returns how many more have arrived.
fn stream(duo: &mut Duo, count: u64) -> usize {
    let before = duo.heard(SERVER).messages(0).len();
    for id in 0..count {
        duo.send(CLIENT, Delivery::Unsequenced, &payload(id, 50));
        duo.net.run_for(ms(10));
    }
    duo.net.run_for(ms(100));
    duo.heard(SERVER).messages(0).len() - before
}

#[test]
fn any_two_losses_among_four_datagrams_and_two_repairs_are_made_good() {
    for lost in (0..64u32).filter(|lost| lost.count_ones() == 2) {
        let mut duo = connected([Fec::fixed(4, 2); 2]);
        let mut count = 0..;
        duo.link_from(CLIENT)
            .set_script(move |_, _| match count.next().unwrap() {
                nth @ ..6 if lost >> nth & 1 == 1 => Fate::Drop,
                _ => Fate::Pass,
            });

        assert_eq!(stream(&mut duo, 4), 4, "without {lost:06b}");
        assert_eq!(duo.link_from(CLIENT).stats().scripted, 2);
        assert_eq!(
            duo.stats(SERVER).datagrams_rebuilt,
            u64::from((lost & 0xF).count_ones())
        );
    }
}

#[test]
fn a_long_unreliable_message_survives_the_loss_of_a_fragment() {
    let mut duo = connected([Fec::fixed(8, 1); 2]);
    duo.link_from(CLIENT).drop_next(1);
    duo.send(CLIENT, Delivery::Unreliable, &payload(0, 6000));
    duo.net.run_for(ms(61));
    assert_eq!(duo.heard(SERVER).messages(0), [payload(0, 6000)]);
}

#[test]
fn a_lone_reliable_message_is_rebuilt_at_the_groups_deadline_without_a_resend() {
    let mut duo = connected([Fec::fixed(8, 1).with_max_delay(ms(5)); 2]);
    duo.link_from(CLIENT).drop_next(1);
    duo.send(CLIENT, Delivery::Reliable, b"lone");
    duo.net.run_for(ms(15));
    assert_eq!(duo.heard(SERVER).messages(0), [b"lone"]);
    assert_eq!(duo.stats(CLIENT).resends, 0);
}

#[test]
fn adaptive_repairs_start_with_loss_and_stop_with_it() {
    let mut duo = connected([Fec::adaptive(4, 4); 2]);
    assert_eq!(
        (stream(&mut duo, 200), duo.stats(CLIENT).repairs_sent),
        (200, 0)
    );

    duo.net.set_conditions(Setup::LINK.with_loss(0.1));
    stream(&mut duo, 300);
    let arrived = stream(&mut duo, 1000);
    assert!(
        arrived >= 990,
        "{arrived} arrived, where 900 would without repairs"
    );

    duo.net.set_conditions(Setup::LINK);
    stream(&mut duo, 600);
    let repairs = duo.stats(CLIENT).repairs_sent;
    stream(&mut duo, 200);
    assert_eq!(duo.stats(CLIENT).repairs_sent, repairs);
}

#[test]
fn a_sender_keeps_to_the_repairs_that_its_receiver_has_room_for() {
    let mut duo = connected([Fec::fixed(4, 8), Fec::fixed(2, 1)]);
    duo.link_from(CLIENT).drop_next(1);
    assert_eq!(
        (stream(&mut duo, 8), duo.stats(CLIENT).repairs_sent),
        (8, 2)
    );
}

#[test]
fn a_peer_without_error_correction_gets_ordinary_datagrams() {
    for config in [Config::new(), Config::new().with_extensions(false)] {
        for side in [CLIENT, SERVER] {
            let mut hosts = [plain(config), plain(config)];
            hosts[side] = repairing(plain(Config::new()), Fec::fixed(2, 1));
            let mut duo = Duo::new(hosts);
            duo.connect(ConnectOptions::new());
            duo.exchange(&[10, 5000]);
            duo.net.run_for(secs(1));
            assert_eq!(duo.stats(side).repairs_sent, 0);
        }
    }
}

#[test]
fn repairs_count_against_the_hosts_bandwidth() {
    let mut duo = connected([Fec::fixed(1, 1); 2]);
    duo.host(CLIENT).set_bandwidth(0, 50_000);
    duo.send(CLIENT, Delivery::Reliable, &payload(0, 1 << 20));
    duo.net.run_for(secs(10));
    let sent = duo.link_from(CLIENT).stats().sent_bytes;
    assert!((450_000..530_000).contains(&sent), "{sent} bytes");
}

#[test]
fn bad_settings_are_refused() {
    for fec in [
        Fec::fixed(0, 1),
        Fec::fixed(33, 1),
        Fec::fixed(4, 0),
        Fec::adaptive(4, 9),
    ] {
        assert_eq!(
            plain(Config::new()).set_fec(fec),
            Err(EnableError::GroupSize)
        );
    }
    let mut memory = FecMemory::<1, 1>::new();
    let mut host: Host<'_> = Host::new(Config::new().with_peers(1), 1).unwrap();
    assert_eq!(
        host.lend_fec(Fec::fixed(4, 2), &mut memory),
        Err(EnableError::MemoryTooSmall)
    );
}
