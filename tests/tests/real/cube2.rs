//! A shipped game's server: Cube 2, Sauerbraten.

use std::process::{Command, Stdio};
use std::{env, fs};

use senet_std::{Config, Delivery, DisconnectReason, Event, Host};
use senet_tests::libenet::PATIENCE;

use crate::{Running, rerun_under, service_until};

const OUTER_NAMESPACE: &str = "SENET_OUTER_NAMESPACE";

#[test]
fn cube2_server_grants_three_channels_and_greets() {
    // By default the server registers with a public one, so it only ever runs with no way out.
    let namespace = fs::read_link("/proc/self/ns/net")
        .unwrap()
        .display()
        .to_string();
    let Ok(outer) = env::var(OUTER_NAMESPACE) else {
        let isolated = [
            "unshare",
            "-rn",
            "sh",
            "-c",
            r#"ip link set lo up && exec "$@""#,
            "sh",
        ];
        return rerun_under(&isolated, OUTER_NAMESPACE, &namespace);
    };
    assert!(outer.starts_with("net:") && outer != namespace);
    let server = Command::new("/usr/games/cube2-server")
        .args(["-i127.0.0.1", "-j28785", "-m"])
        .stdout(Stdio::null())
        .spawn();
    let _server = Running(server.expect("cube2-server is installed"));

    let mut host = Host::bind("127.0.0.1:0", Config::new().with_timeout(Some(PATIENCE))).unwrap();
    let peer = host.connect("127.0.0.1:28785", 0).unwrap();
    let (channel, delivery, greeting) = service_until(&mut host, |event| match event? {
        Event::Connected { .. } => None,
        Event::Message {
            channel,
            delivery,
            payload,
            ..
        } => Some((channel, delivery, payload.to_vec())),
        other => panic!("{other:?}"),
    });
    assert_eq!(host.peer(peer).unwrap().channels, 3);
    assert_eq!((channel, delivery), (1, Delivery::Reliable));
    assert_eq!(greeting[..5], [0x01, 0x00, 0x80, 0x04, 0x01]);

    host.disconnect(peer, 0).unwrap();
    let reason = service_until(&mut host, |event| match event? {
        Event::Disconnected { reason, .. } => Some(reason),
        _ => None,
    });
    assert_eq!(reason, DisconnectReason::Local);
}
