//! A player of the co-op game, who walks until it can buy boots:
//! `coop_client`, `coop_client listen ADDRESS`, `coop_client join ADDRESS`, or for the dedicated
//! server `coop_client join ADDRESS TOKEN`, with `COOP_PUBLIC_KEY` in its environment.

mod rules;

use std::time::Duration;
use std::{env, thread};

use rules::{Controls, Coop, ShopRpc};
use senet_std::game::{Connect, GameClient};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = env::args().skip(1).collect();
    let connect = match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => Connect::offline(),
        ["listen", address] => Connect::listen(address),
        ["join", address] => Connect::to(address),
        ["join", address, token] => Connect::to(address)
            .with_server_key(
                env::var("COOP_PUBLIC_KEY")
                    .or(Err("COOP_PUBLIC_KEY is not set"))?
                    .parse()?,
            )
            .with_token(token.parse()?),
        _ => return Err("usage: coop_client [listen ADDRESS | join ADDRESS [TOKEN]]".into()),
    };
    let mut game = GameClient::new(connect, Coop::default())?;
    let mut order = game.request(ShopRpc::buy_boots())?;
    loop {
        game.frame(&Controls { walk: 1 })?;
        match game.take_reply(&order).transpose()? {
            Some(Some(left)) => {
                break println!("bought boots as {:?}; {left} coins are left", game.avatar());
            }
            Some(None) => order = game.request(ShopRpc::buy_boots())?,
            None => {}
        }
        thread::sleep(Duration::from_millis(16));
    }
    Ok(())
}
