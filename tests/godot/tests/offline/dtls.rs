//! DTLS between senet's own hosts.

use std::net::{SocketAddr, UdpSocket};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use senet_std::dtls::{Dtls, DtlsError};
use senet_std::sim::Rng;
use senet_std::{Config, Delivery, DisconnectReason, Event, Host, Socket, SocketOptions, proto};

const TIMEOUT: Duration = Duration::from_secs(120);
const SECRET: &[u8] = b"a secret of some length";

struct Identity {
    authority: String,
    certificate: String,
    key: String,
}

impl Identity {
    fn new() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["game.test".into()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        Self {
            authority: authority.pem(),
            certificate: certificate.pem(),
            key: key.serialize_pem(),
        }
    }

    fn server(&self) -> Dtls {
        Dtls::server(self.certificate.as_bytes(), self.key.as_bytes()).unwrap()
    }

    fn pinned(&self) -> Dtls {
        Dtls::pinned(self.certificate.as_bytes()).unwrap()
    }
}

fn host(address: &str, dtls: Dtls) -> Host {
    let mut host = Host::bind(address, Config::new().with_timeout(Some(TIMEOUT))).unwrap();
    host.set_dtls(dtls);
    host
}

/// Dials `address`, and has a long message echoed. `between` runs at every step.
fn echo(
    server: &mut Host,
    client: &mut Host,
    address: SocketAddr,
    mut between: impl FnMut(),
) -> Result<(), DisconnectReason> {
    let (mut inbox, message, started) = (server.inbox(), SECRET.repeat(500), Instant::now());
    let dial = client.connect(address, 0).unwrap();
    loop {
        assert!(started.elapsed() < TIMEOUT);
        between();
        if let Some(Event::Message { peer, payload, .. }) =
            server.service(&mut inbox, Duration::ZERO).unwrap()
        {
            server.send(peer, 0, Delivery::Reliable, payload).unwrap();
        }
        match client
            .service(&mut inbox, Duration::from_millis(1))
            .unwrap()
            .filter(|event| event.peer() == dial)
        {
            Some(Event::Connected { .. }) => {
                _ = client.send(dial, 0, Delivery::Reliable, &message).unwrap()
            }
            Some(Event::Message { payload, .. }) => break assert_eq!(payload, message),
            Some(Event::Disconnected { reason, .. }) => return Err(reason),
            _ => {}
        }
    }
    Ok(())
}

#[test]
fn a_client_connects_only_to_the_server_that_it_trusts() {
    let (ours, other) = (Identity::new(), Identity::new());
    let verified =
        |identity: &Identity, name| Dtls::verified(identity.authority.as_bytes(), name).unwrap();
    let mut server = host("127.0.0.1:0", ours.server());
    for (dtls, cause) in [
        (ours.pinned(), None),
        (verified(&ours, "game.test"), None),
        (Dtls::insecure().unwrap(), None),
        (other.pinned(), Some("not the pinned one")),
        (verified(&ours, "other.test"), Some("not valid for name")),
        (
            verified(&other, "game.test"),
            Some("invalid peer certificate"),
        ),
    ] {
        let (sender, failures) = mpsc::channel();
        let mut client = host(
            "127.0.0.1:0",
            dtls.on_failure(move |_, reason| _ = sender.send(reason.to_owned())),
        );
        let address = server.local_addr();
        assert_eq!(
            echo(&mut server, &mut client, address, || {}).err(),
            cause.map(|_| DisconnectReason::Encryption)
        );
        let reported = failures.try_recv().ok();
        assert_eq!(
            reported.as_ref().map(|text| text.contains(cause.unwrap())),
            cause.map(|_| true),
            "{reported:?}"
        );
    }
}

#[test]
fn a_handshake_survives_loss_and_nothing_travels_in_the_clear() {
    let identity = Identity::new();
    for seed in 0..4 {
        let [mut server, mut client] =
            [identity.server(), identity.pinned()].map(|dtls| host("127.0.0.1:0", dtls));
        let ends = [server.local_addr(), client.local_addr()];
        let (link, mut rng, mut count) =
            (UdpSocket::bind("127.0.0.1:0").unwrap(), Rng::new(seed), 0);
        link.set_nonblocking(true).unwrap();
        let forward = || {
            let mut datagram = [0; 4096];
            while let Ok((len, from)) = link.recv_from(&mut datagram) {
                assert!(
                    !datagram[..len]
                        .windows(SECRET.len())
                        .any(|bytes| bytes == SECRET)
                );
                count += 1;
                // Each seed loses another flight for certain.
                if count != seed + 2 && rng.below(10) != 0 {
                    link.send_to(&datagram[..len], ends[usize::from(from == ends[0])])
                        .unwrap();
                }
            }
        };
        assert_eq!(
            echo(
                &mut server,
                &mut client,
                link.local_addr().unwrap(),
                forward
            ),
            Ok(())
        );
    }
}

#[test]
fn either_end_can_restart_on_its_port() {
    let identity = Identity::new();
    let [mut server, mut client] =
        [identity.server(), identity.pinned()].map(|dtls| host("127.0.0.1:0", dtls));
    let (address, port) = (server.local_addr(), client.local_addr().to_string());
    assert_eq!(echo(&mut server, &mut client, address, || {}), Ok(()));

    drop(client);
    let mut client = host(&port, identity.pinned());
    assert_eq!(echo(&mut server, &mut client, address, || {}), Ok(()));

    drop(server);
    let mut inbox = client.inbox();
    assert!(matches!(
        client.service(&mut inbox, TIMEOUT),
        Ok(Some(Event::Disconnected { .. }))
    ));
    let mut server = host(&address.to_string(), identity.server());
    assert_eq!(echo(&mut server, &mut client, address, || {}), Ok(()));
}

#[test]
fn a_client_without_dtls_gets_no_connection() {
    let (sender, failures) = mpsc::channel();
    let mut server = host(
        "127.0.0.1:0",
        Identity::new()
            .server()
            .on_failure(move |_, reason| _ = sender.send(reason.to_owned())),
    );
    let mut client =
        Host::client(Config::new().with_timeout(Some(Duration::from_secs(1)))).unwrap();
    let address = server.local_addr();
    assert_eq!(
        echo(&mut server, &mut client, address, || {}),
        Err(DisconnectReason::Timeout)
    );
    assert_eq!(failures.try_recv().unwrap(), "a datagram was not DTLS");
}

#[test]
fn pem_is_read_as_editors_save_it_or_refused_with_the_cause() {
    let (ours, other) = (Identity::new(), Identity::new());
    let server =
        |certificate: &str, key: &str| Dtls::server(certificate.as_bytes(), key.as_bytes());
    let both =
        format!("\u{feff}{}Some words\n{}\0", ours.key, ours.certificate).replace('\n', "\r\n");
    assert!(server(&both, &both).is_ok());
    assert!(matches!(
        server(&ours.key, &ours.key),
        Err(DtlsError::Certificate)
    ));
    assert!(matches!(
        server(&ours.certificate[..200], &ours.key),
        Err(DtlsError::Certificate)
    ));
    assert!(matches!(
        server(&ours.certificate, &ours.certificate),
        Err(DtlsError::Key)
    ));
    assert!(matches!(
        server(&ours.certificate, &other.key),
        Err(DtlsError::KeyMismatch)
    ));
}

#[tokio::test]
async fn tokio_hosts_have_it_in_both_roles() {
    let identity = Identity::new();
    let [server, mut client] = [identity.server(), identity.pinned()].map(|dtls| {
        let socket = Socket::bind("127.0.0.1:0", SocketOptions::new())
            .unwrap()
            .with_dtls(dtls);
        senet_tokio::EventHost::from_parts(proto::Host::new(Config::new(), 1).unwrap(), socket)
            .unwrap()
    });
    let (mut inbox, dial) = (
        Vec::new(),
        client.connect(server.local_addr(), 0).await.unwrap(),
    );
    assert!(matches!(
        client.next_event(&mut inbox).await,
        Some(Event::Connected { .. })
    ));
    senet_std::Transport::send(&mut client, dial, 0, Delivery::Reliable, SECRET).unwrap();
    assert!(matches!(
        server.next_event(&mut inbox).await,
        Some(Event::Connected { .. })
    ));
    assert_eq!(
        server.next_event(&mut inbox).await.unwrap().payload(),
        SECRET
    );
}
