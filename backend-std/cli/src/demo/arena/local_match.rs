//! The server and its bots, when they run in the player's own process.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use anyhow::{Context, Result};
use senet_games::arena::rules::Plan;
use senet_games::arena::things::HOST;
use senet_std::sim::Rng;
use senet_std::{Config, Instant};

use super::authority::{Authority, SERVER_HOST};
use super::bot::Bot;
use super::endpoint::Endpoint;
use super::player::Player;
use crate::address::Address;

pub struct LocalMatch {
    /// Where it listens.
    pub address: SocketAddr,
    server: Endpoint<Authority>,
    bots: Vec<Endpoint<Player>>,
}

impl LocalMatch {
    pub fn open(now: Instant, bind: &Address, plan: Plan, bots: usize) -> Result<Self> {
        let socket =
            UdpSocket::bind(bind.resolve_one()?).map_err(|error| bind.bind_failure(&error))?;
        let address = socket.local_addr()?;
        let serve = |host: &mut _, seed| Authority::new(now, host, plan, seed);
        let server = Endpoint::new(socket, SERVER_HOST, plan.seed, serve)?;

        let mut seeds = Rng::new(plan.seed);
        let add_bot = |_| {
            let mut endpoint = dial(now, address, HOST, plan.seed)?;
            endpoint.end.bot = Some(Bot::new(seeds.next_u64()));
            Ok(endpoint)
        };
        let bots = (0..bots).map(add_bot).collect::<Result<_>>()?;
        Ok(Self {
            address,
            server,
            bots,
        })
    }

    pub fn service(&mut self, now: Instant) -> Result<()> {
        self.bots.iter_mut().try_for_each(|bot| bot.service(now))?;
        self.server.service(now)
    }

    /// Tells every player that the game is over.
    pub fn close(&mut self) {
        if let Some(world) = self.server.end.game.world_mut() {
            world.close();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.server.host.is_idle()
    }
}

/// A player on a socket of its own. That is on loopback if the server is on this machine's.
pub fn dial(
    now: Instant,
    mut server: SocketAddr,
    config: Config,
    link_seed: u64,
) -> Result<Endpoint<Player>> {
    let (loopback, anywhere): (IpAddr, IpAddr) = match server {
        SocketAddr::V4(_) => (Ipv4Addr::LOCALHOST.into(), Ipv4Addr::UNSPECIFIED.into()),
        SocketAddr::V6(_) => (Ipv6Addr::LOCALHOST.into(), Ipv6Addr::UNSPECIFIED.into()),
    };
    if server.ip() == anywhere {
        server.set_ip(loopback);
    }
    let local = if server.ip().is_loopback() {
        loopback
    } else {
        anywhere
    };
    let socket = UdpSocket::bind((local, 0))
        .with_context(|| format!("cannot open a socket toward {server}; check the network"))?;
    Endpoint::new(socket, config, link_seed, |host, seed| {
        Player::join(now, host, server, seed)
    })
}
