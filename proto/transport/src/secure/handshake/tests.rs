use std::vec::Vec;
use std::{format, vec};

use serde_json::Value;

use super::*;

fn server(seed: u8) -> Credential {
    Credential::Server(SecretKey::from_bytes([seed; 32]))
}

fn client_of(seed: u8) -> Credential {
    Credential::Client(SecretKey::from_bytes([seed; 32]).public_key())
}

fn shared(seed: u8) -> Credential {
    Credential::Shared(SharedKey::from_bytes([seed; 32]))
}

fn shake(client: &Credential, server: &Credential, server_prologue: &[u8]) -> Option<[Session; 2]> {
    let mut entropy = Entropy::new([9; 32]);
    let initiator = Initiator::new(&mut entropy);
    let greeting = initiator.greet(client, b"terms")?;
    let (reply, session) = respond(server, server_prologue, &mut entropy, &greeting)?;
    Some([initiator.finish(client, b"terms", &reply)?, session])
}

fn carries(from: &mut Session, to: &mut Session) -> bool {
    let mut sealed = b"hello".to_vec();
    let trailer = from.seal(&[], &mut sealed);
    sealed.extend(trailer);
    to.open(&[], &mut sealed)
        .is_ok_and(|opened| opened.body == b"hello")
}

#[test]
fn matching_keys_give_a_session_in_both_directions() {
    for (client, server) in [(client_of(1), server(1)), (shared(1), shared(1))] {
        let [mut a, mut b] = shake(&client, &server, b"terms").unwrap();
        assert!(carries(&mut a, &mut b) && carries(&mut b, &mut a));
        assert!(shake(&client, &server, b"other terms").is_none());
    }
}

#[test]
fn other_keys_and_roles_give_none() {
    let weak = Credential::Client(PublicKey::from_bytes([0; 32]));
    for (client, server) in [
        (client_of(1), server(2)),
        (shared(1), shared(2)),
        (shared(1), server(1)),
        (client_of(1), shared(1)),
        (server(1), server(1)),
        (client_of(1), client_of(1)),
        (weak, server(1)),
    ] {
        assert!(
            shake(&client, &server, b"terms").is_none(),
            "{client:?} to {server:?}"
        );
    }
}

#[test]
fn a_false_reply_spoils_nothing_and_a_recorded_greeting_brings_no_keys_back() {
    let mut entropy = Entropy::new([9; 32]);
    let initiator = Initiator::new(&mut entropy);
    let greeting = initiator.greet(&client_of(1), &[]).unwrap();
    let (reply, mut first) = respond(&server(1), &[], &mut entropy, &greeting).unwrap();
    let (_, mut second) = respond(&server(1), &[], &mut entropy, &greeting).unwrap();

    assert!(initiator.finish(&client_of(1), &[], &[5; 48]).is_none());
    let mut client = initiator.finish(&client_of(1), &[], &reply).unwrap();

    assert!(carries(&mut client, &mut first));
    assert!(!carries(&mut client, &mut second));
}

fn bytes(hex: &Value) -> Vec<u8> {
    let digits = hex.as_str().unwrap();
    let mut bytes = vec![0; digits.len() / 2];
    base16ct::lower::decode(digits, &mut bytes).unwrap();
    bytes
}

fn key(hex: &Value) -> [u8; 32] {
    bytes(hex).try_into().unwrap()
}

fn follow_vector(vector: &Value, client: &Credential, server: &Credential) {
    let start = |credential: &Credential, role| {
        let prologue = bytes(&vector[format!("{role}_prologue")]);
        let ephemeral = Secret(key(&vector[format!("{role}_ephemeral")]));
        let mut state = None;
        credential.run(role == "init", &prologue, ephemeral, &mut |noise| {
            state = Some(noise.clone());
            Some(())
        });
        state.unwrap()
    };
    let mut ends = [start(client, "init"), start(server, "resp")];
    let (handshake, transport) = vector["messages"].as_array().unwrap().split_at(2);
    for message in handshake {
        let (payload, expected) = (bytes(&message["payload"]), bytes(&message["ciphertext"]));
        let (mut written, mut read) = (vec![0; expected.len()], vec![0; payload.len()]);
        ends[0].write_message(&payload, &mut written).unwrap();
        ends[1].read_message(&written, &mut read).unwrap();
        assert_eq!((written, read), (expected, payload));
        ends.reverse();
    }
    assert_eq!(ends[0].get_hash(), bytes(&vector["handshake_hash"]));

    let mut sessions = ends.each_ref().map(session);
    assert!(!transport.is_empty());
    for message in transport {
        let mut body = bytes(&message["payload"]);
        let trailer = sessions[0].seal(&[], &mut body);
        assert_eq!(
            [&body, &trailer[4..]].concat(),
            bytes(&message["ciphertext"])
        );
        body.extend(trailer);
        assert_eq!(
            sessions[1].open(&[], &mut body).unwrap().body,
            bytes(&message["payload"])
        );
        sessions.reverse();
    }
}

#[test]
#[ignore = "needs NOISE_VECTORS, the path of cacophony.txt; `.ci/run noise` supplies it"]
fn handshakes_and_sessions_match_the_published_noise_vectors() {
    let file = std::fs::read(std::env::var_os("NOISE_VECTORS").unwrap()).unwrap();
    let file: Value = serde_json::from_slice(&file).unwrap();
    let find = |pattern| {
        let name = format!("Noise_{pattern}_25519_ChaChaPoly_BLAKE2s");
        let mut vectors = file["vectors"].as_array().unwrap().iter();
        vectors
            .find(|vector| vector["protocol_name"] == name)
            .unwrap()
    };

    let nk = find("NK");
    let client = Credential::Client(PublicKey::from_bytes(key(&nk["init_remote_static"])));
    follow_vector(
        nk,
        &client,
        &Credential::Server(SecretKey::from_bytes(key(&nk["resp_static"]))),
    );

    let psk = find("NNpsk0");
    let shared = Credential::Shared(SharedKey::from_bytes(key(&psk["init_psks"][0])));
    follow_vector(psk, &shared, &shared);
}
