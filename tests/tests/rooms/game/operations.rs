//! Logs, metrics and Agones, against mocks on ports that the system picks.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use senet_proto::Identity;
use senet_proto::room::EndReason;
use senet_proto::secure::{SecretKey, TokenError, TokenSigner};
use senet_std::game::GameClient;
use senet_std::operations::{Agones, serve_metrics};

use super::rules::{BANNED, Shop};
use super::sockets::{ending, play, server, start, wait_for};
use crate::ms;

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Log;

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn scrape(address: SocketAddr) -> String {
    let (mut stream, mut text) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn joins_refusals_and_departures_are_logged_and_counted() {
    tracing_subscriber::fmt().with_writer(|| Log).init();
    let metrics = serve_metrics("127.0.0.1:0".parse().unwrap()).unwrap();
    let (key, signer) = (
        SecretKey::from_bytes([1; 32]),
        TokenSigner::from_bytes([2; 32]),
    );
    let gated = server()
        .with_key(key.clone())
        .unwrap()
        .with_tokens(signer.verifier(), 1);
    let (connect, handle, thread) = start(gated.unwrap());
    let log_in = |user, server| {
        let token = signer.issue(
            Identity::new(user),
            server,
            SystemTime::UNIX_EPOCH.elapsed().unwrap(),
            ms(60_000),
        );
        connect
            .clone()
            .with_room("logged")
            .with_server_key(key.public_key())
            .with_token(token)
    };

    let player = play(log_in(42, 1));
    let [_, misled] = [log_in(BANNED, 1), log_in(43, 2)]
        .map(|connect| ending(&mut GameClient::new(connect, Shop::default()).unwrap()));
    assert_eq!(misled, EndReason::Token(TokenError::WrongServer));
    let names = [
        "senet_players ",
        "senet_tick_seconds_bucket",
        "senet_round_trip_seconds_bucket",
        "senet_loss_ratio_bucket",
        "senet_sent_bytes_total ",
        "senet_refusals_total{reason=\"Denied\"} 1",
        "senet_tokens_refused_total{reason=\"WrongServer\"} 1",
    ];
    wait_for(|| Some(scrape(metrics)).filter(|text| names.iter().all(|name| text.contains(name))));
    drop(player);

    let lines = [
        "joined match=logged player=2 user=42",
        "refused match=logged user=666 reason=banned",
        "left match=logged player=2 user=42 reason=Left",
        "tokens refused reason=the token is for another server count=1",
    ];
    let log = || String::from_utf8(LOG.lock().unwrap().clone()).unwrap();
    wait_for(|| Some(log()).filter(|log| lines.iter().all(|line| log.contains(line))));
    handle.stop();
    thread.join().unwrap().unwrap();
}

#[test]
fn agones_hears_ready_until_it_agrees_health_while_the_server_beats_and_then_shutdown() {
    let mock = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let agones = Agones::at(mock.server_addr().to_ip().unwrap().port()).unwrap();
    let answer = |status: u16, patience| {
        let mut request = mock.recv_timeout(patience).unwrap()?;
        let call = format!(
            "{} {} {}",
            request.method().clone(),
            request.url().to_owned(),
            io::read_to_string(request.as_reader()).unwrap()
        );
        request
            .respond(tiny_http::Response::from_string("{}").with_status_code(status))
            .unwrap();
        Some(call)
    };
    let expect = |call: &str, status| {
        assert_eq!(
            answer(status, Duration::from_secs(60)),
            Some(format!("POST /{call} {{}}"))
        )
    };

    for status in [503, 200] {
        agones.beat();
        expect("ready", status);
        expect("health", 200);
    }
    assert_eq!(
        answer(200, ms(1500)),
        None,
        "a server that is stuck is not healthy"
    );
    agones.beat();
    expect("health", 200);
    std::thread::scope(|scope| {
        scope.spawn(|| drop(agones));
        expect("shutdown", 200);
    });
}
