use senet_proto::secure::{Token, TokenError, TokenGate, TokenSigner};
use senet_proto::sim::Fate;
use senet_proto::{Config, DisconnectReason, Instant};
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

    assert!(duo.heard(SERVER).records().is_empty() && duo.host(SERVER).is_idle());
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
