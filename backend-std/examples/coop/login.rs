//! Stands in for the co-op game's web service. `coop_login` prints new keys for a shell to export, and
//! `coop_login USER` a token for that user.

use std::env;
use std::time::{Duration, SystemTime};

use senet_std::secure::{SecretKey, TokenSigner};
use senet_std::{Identity, random_key};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Some(user) = env::args().nth(1) else {
        let (key, signer) = (
            SecretKey::from_bytes(random_key()?),
            TokenSigner::from_bytes(random_key()?),
        );
        println!(
            "COOP_KEY={}\nCOOP_PUBLIC_KEY={}",
            key.reveal(),
            key.public_key()
        );
        println!(
            "COOP_SIGNER={}\nCOOP_VERIFIER={}",
            signer.reveal(),
            signer.verifier()
        );
        return Ok(());
    };
    let signer: TokenSigner = env::var("COOP_SIGNER")
        .or(Err("COOP_SIGNER is not set"))?
        .parse()?;
    let now = SystemTime::UNIX_EPOCH.elapsed()?;
    println!(
        "{}",
        signer
            .issue(
                Identity::new(user.parse()?),
                1,
                now,
                Duration::from_secs(60)
            )
            .reveal()
    );
    Ok(())
}
