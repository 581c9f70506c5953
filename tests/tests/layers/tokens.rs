use senet_proto::secure::{SecretKey, SharedKey, Token, TokenError, TokenGate, TokenSigner};
use senet_proto::sim::Fate;
use senet_proto::{Config, DisconnectReason, Identity, Instant};
use senet_tests::{ms, secs};

use crate::fixture::*;

const SIGNER: TokenSigner = TokenSigner::from_bytes([8; 32]);
const SERVER_ID: u64 = 12;
/// The calendar's time when the network's clock starts.
const EPOCH: u64 = 1_800_000_000;

fn gated() -> Duo {
    let gate = TokenGate::new(SIGNER.verifier(), SERVER_ID, Instant::ZERO, secs(EPOCH));
    Duo::new(
        [client_side(), server_side().with_tokens(gate)]
            .map(|side| encrypting(Config::new(), side)),
    )
}

fn token_for(user: u64) -> Token {
    SIGNER.sign(user, SERVER_ID, secs(EPOCH + 30))
}

fn refusal(duo: &mut Duo, token: Option<Token>) -> Option<TokenError> {
    let options = token.map_or(to_server(), |token| to_server().with_token(token));
    let (reason, data) = duo.try_connect(options).unwrap_err();
    assert_eq!(reason, DisconnectReason::Token);
    TokenError::from_data(data)
}

#[test]
fn a_token_names_its_user_travels_sealed_and_works_once() {
    let mut duo = gated();
    let tape = duo.tape(CLIENT, Fate::Duplicate);
    let token = token_for(77);
    duo.connect(to_server().with_token(token));

    let peer = duo.peer(SERVER);
    assert_eq!(duo.host(SERVER).user(peer), Some(77));
    assert!(
        !tape
            .take()
            .concat()
            .windows(16)
            .any(|bytes| token.as_bytes().ends_with(bytes))
    );
    assert_eq!(refusal(&mut duo, Some(token)), Some(TokenError::Spent));

    duo.host(SERVER).disconnect_now(peer, 0).unwrap();
    assert_eq!(
        duo.host(SERVER).user(peer),
        Some(77),
        "until the last event is taken"
    );
    duo.net.run_for(ms(20));
    assert_eq!(refusal(&mut duo, Some(token)), Some(TokenError::Spent));
    duo.connect(to_server().with_token(token_for(78)));
    let next = duo.peer(SERVER);
    assert_eq!(
        [peer, next].map(|peer| duo.host(SERVER).user(peer)),
        [None, Some(78)]
    );
}

#[test]
fn a_refused_client_learns_why_and_the_servers_program_nothing() {
    let mut duo = gated();
    let expires = secs(EPOCH + 30);
    let forged = TokenSigner::from_bytes([9; 32]).sign(1, SERVER_ID, expires);
    assert_eq!(refusal(&mut duo, None), Some(TokenError::Missing));
    assert_eq!(refusal(&mut duo, Some(forged)), Some(TokenError::Invalid));
    assert_eq!(
        refusal(&mut duo, Some(SIGNER.sign(1, SERVER_ID + 1, expires))),
        Some(TokenError::WrongServer)
    );
    duo.net.run_for(secs(30));
    assert_eq!(
        refusal(&mut duo, Some(token_for(1))),
        Some(TokenError::Expired)
    );

    // For the client's answer to arrive.
    duo.net.run_for(ms(20));
    assert!(duo.heard(SERVER).records().is_empty() && duo.host(SERVER).is_idle());
}

#[test]
fn a_refusal_that_is_lost_is_repeated() {
    for lost in 1..4 {
        let mut duo = gated();
        let dialled = duo.dial(to_server());
        duo.net.run_for(ms(45));
        duo.link_from(SERVER).drop_next(lost);
        duo.net.run_for(secs(2));
        let endings = duo.heard(CLIENT).endings();
        assert_eq!(endings, [(dialled, DisconnectReason::Token)]);
        assert!(duo.heard(SERVER).records().is_empty() && duo.host(SERVER).is_idle());
    }
}

#[test]
fn a_token_is_not_spent_twice_when_its_answer_is_lost() {
    let mut duo = gated();
    duo.dial(to_server().with_token(token_for(5)));
    duo.net.run_for(ms(45));
    duo.link_from(SERVER).drop_next(4);
    duo.expect("the client is in", |duo| {
        duo.heard(CLIENT).peers().len() == 1
    });
    duo.exchange(&[10]);
}

#[test]
fn a_server_that_stops_accepting_admits_nobody_who_was_halfway() {
    let mut duo = gated();
    let dialled = duo.dial(to_server().with_token(token_for(5)));
    duo.net.run_for(ms(45));
    duo.host(SERVER).set_accepting(false);
    duo.net.run_for(ms(20));
    assert_eq!(
        duo.heard(CLIENT).endings(),
        [(dialled, DisconnectReason::Refused)]
    );

    duo.host(SERVER).set_accepting(true);
    duo.connect(to_server().with_token(token_for(5)));
}

fn issued(user: u64, at: u64) -> Token {
    let identity = Identity::new(user).with_payload(&[7; Identity::MAX_PAYLOAD]);
    SIGNER.issue(identity.unwrap(), SERVER_ID, secs(EPOCH + at), secs(30))
}

fn gate_of(duo: &mut Duo) -> &mut TokenGate {
    duo.host(SERVER)
        .encryption_mut()
        .unwrap()
        .gate_mut()
        .unwrap()
}

#[test]
fn a_token_carries_its_payload_through_text_to_the_server() {
    let mut duo = gated();
    let line = issued(77, 0).reveal().to_string();
    assert!(line.starts_with("senet-token-2:736e7402000000000000004d"));
    duo.connect(to_server().with_token(line.parse().unwrap()));

    let peer = duo.peer(SERVER);
    let identity = duo.host(SERVER).identity(peer).unwrap();
    assert_eq!((identity.user(), identity.payload()), (77, &[7; 64][..]));
    assert!(identity.with_payload(&[0; 65]).is_err());
}

#[test]
fn a_restarted_server_refuses_a_token_that_was_spent_on_its_last_run() {
    gated().connect(to_server().with_token(issued(1, 0)));

    let mut restarted = gated();
    *gate_of(&mut restarted) =
        TokenGate::new(SIGNER.verifier(), SERVER_ID, Instant::ZERO, secs(EPOCH + 2));

    assert_eq!(
        refusal(&mut restarted, Some(issued(1, 0))),
        Some(TokenError::Spent)
    );
    restarted.connect(to_server().with_token(issued(1, 2)));
}

#[test]
fn a_restarted_server_dates_a_token_of_version_1_by_its_lifetime() {
    for lifetime in [None, Some(5), Some(3600)] {
        let signed = |at| SIGNER.sign(1, SERVER_ID, secs(EPOCH + at + lifetime.unwrap_or(30)));
        let started = |at| {
            let gate = TokenGate::new(
                SIGNER.verifier(),
                SERVER_ID,
                Instant::ZERO,
                secs(EPOCH + at),
            );
            let mut duo = gated();
            *gate_of(&mut duo) = lifetime.map_or(gate, |it| gate.with_version_1_lifetime(secs(it)));
            duo
        };
        started(0).connect(to_server().with_token(signed(0)));

        let mut restarted = started(2);
        assert_eq!(
            refusal(&mut restarted, Some(signed(0))),
            Some(TokenError::Spent)
        );
        restarted.connect(to_server().with_token(signed(2)));
    }
}

#[test]
fn expiry_follows_a_wall_clock_that_is_set_forward_and_back() {
    let mut duo = gated();
    let now = duo.net.now();
    gate_of(&mut duo).set_unix_time(now, secs(EPOCH + 86_400));
    assert_eq!(
        refusal(&mut duo, Some(issued(1, 0))),
        Some(TokenError::Expired)
    );
    duo.connect(to_server().with_token(issued(2, 86_400)));

    let now = duo.net.now();
    gate_of(&mut duo).set_unix_time(now, secs(EPOCH + 10));
    duo.connect(to_server().with_token(issued(1, 10)));
}

#[test]
fn keys_and_verifiers_rotate_while_a_connection_stays_open() {
    let (key, signer) = (
        SecretKey::from_bytes([5; 32]),
        TokenSigner::from_bytes([6; 32]),
    );
    let to_new = |user| {
        let token = signer.sign(user, SERVER_ID, secs(EPOCH + 30));
        to_server()
            .with_server_key(key.public_key())
            .with_token(token)
    };
    let mut duo = gated();
    duo.connect(to_server().with_token(token_for(1)));

    let keys = duo.host(SERVER).encryption_mut().unwrap();
    keys.set_secret_keys([key.clone(), SERVER_KEY]).unwrap();
    assert!(keys.set_secret_keys([]).is_err() && keys.set_secret_keys([SERVER_KEY; 5]).is_err());
    gate_of(&mut duo)
        .set_verifiers([signer.verifier(), SIGNER.verifier()])
        .unwrap();
    duo.connect(to_server().with_token(token_for(2)));
    duo.connect(to_new(3));
    assert_eq!(
        refusal(&mut duo, Some(token_for(1))),
        Some(TokenError::Spent)
    );

    gate_of(&mut duo)
        .set_verifiers([signer.verifier()])
        .unwrap();
    assert_eq!(
        refusal(&mut duo, Some(token_for(4))),
        Some(TokenError::Invalid)
    );
    let keys = duo.host(SERVER).encryption_mut().unwrap();
    keys.set_secret_keys([key.clone()]).unwrap();
    assert_eq!(
        duo.try_connect(to_server()).unwrap_err().0,
        DisconnectReason::Encryption
    );
    duo.connect(to_new(5));
    assert_eq!(duo.host(SERVER).peers().count(), 4);
}

#[test]
fn several_shared_keys_are_valid_at_once() {
    let mut duo =
        Duo::new([sharing(1, 1), sharing(2, 2)].map(|side| encrypting(Config::new(), side)));
    let keys = [2, 1].map(|byte| SharedKey::from_bytes([byte; 32]));
    duo.host(SERVER)
        .encryption_mut()
        .unwrap()
        .set_shared_keys(keys)
        .unwrap();
    duo.connect(senet_proto::ConnectOptions::new());
}
