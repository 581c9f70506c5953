//! Any text as a key or token: nothing panics, and what is read is written back the same.

#![no_main]

use libfuzzer_sys::fuzz_target;
use senet_proto::secure::{PublicKey, SecretKey, SharedKey, Token, TokenSigner, TokenVerifier};

fuzz_target!(|input: (u8, &str, &[u8])| {
    let (kind, text, bytes) = input;
    check(text);
    let kinds = ["public", "secret", "shared", "signer", "verifier", "token"];
    let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    check(&format!(
        "senet-{}-1:{digits}{text}",
        kinds[usize::from(kind) % kinds.len()]
    ));
});

fn check(text: &str) {
    let lines = [
        text.parse::<PublicKey>().map(|key| key.to_string()),
        text.parse::<SecretKey>()
            .map(|key| key.reveal().to_string()),
        text.parse::<SharedKey>()
            .map(|key| key.reveal().to_string()),
        text.parse::<TokenSigner>()
            .map(|key| key.reveal().to_string()),
        text.parse::<TokenVerifier>().map(|key| key.to_string()),
        text.parse::<Token>()
            .map(|token| token.reveal().to_string()),
    ];
    for line in lines.iter().flatten() {
        assert_eq!(*line, text.trim().to_lowercase());
    }
}
