//! Keys and tokens as users have stored them. Every later release must read these lines.
//!
//! The public halves and the signature were worked out with OpenSSL.

use senet_proto::secure::{
    Encryption, PublicKey, SecretKey, SharedKey, Token, TokenGate, TokenSigner, TokenVerifier,
};
use senet_proto::{Config, ConnectOptions, Instant};
use senet_tests::secs;

use crate::fixture::*;

const SECRET: &str =
    "senet-secret-1:000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
const PUBLIC: &str =
    "senet-public-1:8f40c5adb68f25624ae5b214ea767a6ec94d829d3d7b5e1ad1ba6f3e2138285f";
const SHARED: &str =
    "senet-shared-1:202122232425262728292a2b2c2d2e2f303132333435363738393a3b3c3d3e3f";
const SIGNER: &str =
    "senet-signer-1:404142434445464748494a4b4c4d4e4f505152535455565758595a5b5c5d5e5f";
const VERIFIER: &str =
    "senet-verifier-1:2543b92ff1095511476adc8369db6ddc933665a11978dda1404ee1066ca9559d";
const TOKEN: &str = "senet-token-1:736e7401000000000000004d000000000000000c0006651728988000\
    e919f84f7d9a0eac55a87cfb69abea99d003e30e346e2bd6947ce9afb3b226b0\
    ab6bc28d7edd891d32fcb7604c9b41710f35f91d8fae5d593d6453038d907d09";

const USER: u64 = 77;
const SERVER_ID: u64 = 12;
const EXPIRES: u64 = 1_800_000_000;

fn counting_from(first: u8) -> [u8; 32] {
    std::array::from_fn(|index| first + index as u8)
}

#[test]
fn each_kind_is_written_as_it_always_was() {
    let secret = SecretKey::from_bytes(counting_from(0x00));
    let shared = SharedKey::from_bytes(counting_from(0x20));
    let signer = TokenSigner::from_bytes(counting_from(0x40));
    let token = signer.sign(USER, SERVER_ID, secs(EXPIRES));

    assert_eq!(secret.reveal().to_string(), SECRET);
    assert_eq!(secret.public_key().to_string(), PUBLIC);
    assert_eq!(shared.reveal().to_string(), SHARED);
    assert_eq!(signer.reveal().to_string(), SIGNER);
    assert_eq!(signer.verifier().to_string(), VERIFIER);
    assert_eq!(token.reveal().to_string(), TOKEN);
}

#[test]
fn stored_secrets_are_read_whole() {
    let shared: SharedKey = SHARED.parse().unwrap();
    let signer: TokenSigner = SIGNER.parse().unwrap();
    assert_eq!(shared.reveal().to_string(), SHARED);
    assert_eq!(signer.verifier().to_string(), VERIFIER);
}

#[test]
fn a_stored_token_and_keys_still_admit_their_user() {
    let (secret, public): (SecretKey, PublicKey) =
        (SECRET.parse().unwrap(), PUBLIC.parse().unwrap());
    let (verifier, token): (TokenVerifier, Token) =
        (VERIFIER.parse().unwrap(), TOKEN.parse().unwrap());
    let gate = TokenGate::new(verifier, SERVER_ID, Instant::ZERO, secs(EXPIRES - 30));
    let server = Encryption::new([2; 32])
        .with_secret_key(secret)
        .with_tokens(gate);

    let mut duo = Duo::new([client_side(), server].map(|side| encrypting(Config::new(), side)));
    duo.connect(
        ConnectOptions::new()
            .with_server_key(public)
            .with_token(token),
    );
    let peer = duo.peer(SERVER);
    assert_eq!(duo.host(SERVER).user(peer), Some(USER));
}
