//! The co-op game's dedicated server: `coop_server [ADDRESS [METRICS-ADDRESS]]`, with the keys that
//! `coop_login` prints in its environment.

mod rules;

use std::env;

use senet_std::game::GameServer;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().init();
    let secret = |name| env::var(name).map_err(|_| format!("{name} is not set; run coop_login"));
    let address = env::args().nth(1).unwrap_or("127.0.0.1:7777".into());
    let metrics = env::args()
        .nth(2)
        .map(|address| address.parse())
        .transpose()?;

    let server = GameServer::bind(address)?
        .with_key(secret("COOP_KEY")?.parse()?)?
        .with_tokens(secret("COOP_VERIFIER")?.parse()?, 1)?
        .with_operations(metrics)?;
    Ok(server.run(|_| Some(rules::Coop::default()))?)
}
