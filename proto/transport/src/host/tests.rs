//! What only a server that holds the keys and breaks the rules can try, so that no public call does.

use core::time::Duration;
use std::sync::{Arc, Mutex};
use std::vec::Vec;

use crate::secure::{Encryption, SharedKey};
use crate::sim::{Conditions, Envelope, Fate, Link, Network, Recorder};
use crate::wire::envelope::Content;
use crate::{Config, Delivery, DropCause};

/// Records what passes `link`.
fn tape(link: &mut Link<Envelope>) -> Arc<Mutex<Vec<Vec<u8>>>> {
    let tape = Arc::new(Mutex::new(Vec::new()));
    let recording = Arc::clone(&tape);
    link.set_script(move |_, datagram| {
        recording.lock().unwrap().push(datagram.to_vec());
        Fate::Pass
    });
    tape
}

#[test]
fn a_sealed_verify_connect_does_not_make_a_client_send_in_the_clear() {
    const SECRET: &[u8] = b"attack at dawn";
    let mut net = Network::new(Conditions::new(), 1);
    let [client, server] = [1, 2].map(|random| {
        let node = net.add_host(Config::new(), Recorder::new());
        let keys = Encryption::new([random; 32]).with_shared_key(SharedKey::from_bytes([9; 32]));
        net[node].host.set_encryption(keys).unwrap();
        node
    });
    let (answers, sent) = (
        tape(net.link(server, client)),
        tape(net.link(client, server)),
    );
    let (to_server, to_client) = net.connect(client, server).unwrap();
    net.run_for(Duration::from_millis(100));

    let verify_connect = answers.lock().unwrap().remove(0);
    let mut sealed = [0; 256];
    let len = net[server]
        .host
        .engine
        .with_peer(to_client.slot, |peer, layers| {
            layers.write_content(peer, Content::Datagram(&verify_connect), &mut sealed)
        });
    net.inject(server.address(), client.address(), &sealed[..len]);
    net.run_for(Duration::from_millis(1));
    let host = &mut net[client].host;
    let repeats = host.stats().drops.get(DropCause::Duplicate);
    assert_eq!(repeats, 1, "the client took it for a repeated handshake");
    host.send(to_server, 0, Delivery::Reliable, SECRET).unwrap();
    net.run_for(Duration::from_secs(1));

    let shows_secret = |datagram: &Vec<u8>| datagram.windows(SECRET.len()).any(|run| run == SECRET);
    assert!(!sent.lock().unwrap().iter().any(shows_secret));
    assert_eq!(net[server].program.messages(0), [SECRET]);
}
