//! Bots alone, on virtual time.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use postcard::ser_flavors::Size;
use senet_games::arena::rules::Plan;
use senet_games::arena::things::{HOST, Input, TICK_RATE, Thing, VIEW_MARGIN, VIEW_RADIUS};
use senet_std::proto::Host;
use senet_std::replication::{Object, ObjectId};
use senet_std::sim::{HostNode, Network, NodeId, Rng};

use super::authority::{Authority, SERVER_HOST};
use super::bot::Bot;
use super::end::Simulated;
use super::player::Player;
use super::{HEADERS, Seating};
use crate::output::Record;

/// How long the bots get to join, and their views to come to rest.
const PATIENCE_SECONDS: u32 = 60;
const SECOND: Duration = Duration::from_secs(1);
/// The views must be right this many seconds in a row, which outlasts any input or respawn.
const QUIET_SECONDS: u32 = 4;

pub fn run(seating: &Seating<'_>, plan: Plan, ticks: u32) -> Result<()> {
    let mut table = Table::new(seating, plan)?;
    let has_joined =
        table.run_until(1, |table| table.players().all(|bot| bot.board().is_some()))?;
    ensure!(has_joined, "not every bot could join; lower --loss");

    let (sent, busy) = (table.bytes_sent(), table.authority().busy);
    let world_bytes = table.play(ticks)?;
    let seconds = f64::from(ticks) / f64::from(TICK_RATE);
    let bytes = ((table.bytes_sent() - sent) as f64 / seconds / seating.players as f64) as u64;
    let full_bytes = world_bytes * u64::from(TICK_RATE);
    let nanos = ((table.authority().busy - busy).as_nanos() / u128::from(ticks)) as u64;

    table.stop_input();
    let converged = table.run_until(QUIET_SECONDS, |table| {
        table.players().all(|bot| table.is_right(bot))
    })?;
    let corrections: u64 = table
        .players()
        .map(|bot| bot.client().stats().corrections)
        .sum();
    let score: u32 = table
        .players()
        .filter_map(Player::fighter)
        .map(|it| it.score)
        .sum();

    let record = Record::default()
        .with("converged", converged)
        .with("bytes_per_client_second", bytes)
        .with("full_bytes_per_client_second", full_bytes)
        .with("corrections", corrections)
        .with("server_ns_per_tick", nanos)
        .with("ticks", ticks)
        .with("players", seating.players)
        .with("objects", plan.objects)
        .with("score", score);
    let text = format_args!(
        "{} bots scored {score} among {} objects in {ticks} ticks\n\
         to a client     {bytes} B/s, where the whole world would take {full_bytes}\n\
         corrections     {corrections}\n\
         a server tick   {:.1} us\n\
         converged       {}",
        seating.players,
        plan.objects,
        nanos as f64 / 1000.0,
        if converged { "yes" } else { "no" },
    );
    seating.game.format.print(&record, text)?;
    ensure!(
        converged,
        "a view was still wrong after {PATIENCE_SECONDS} s without input; lower --loss"
    );
    Ok(())
}

struct Table {
    net: Network,
    server: NodeId<HostNode<Simulated<Authority>>>,
    bots: Vec<NodeId<HostNode<Simulated<Player>>>>,
}

impl Table {
    fn new(seating: &Seating<'_>, plan: Plan) -> Result<Self> {
        let mut seeds = Rng::new(plan.seed);
        let mut net = Network::new(seating.game.conditions(), seeds.next_u64());
        let mut host = Host::new(SERVER_HOST, seeds.next_u64())?;
        let authority = Authority::new(net.now(), &mut host, plan, seeds.next_u64())?;
        let server = net.add(HostNode::new(host, Simulated::new(authority)));

        let mut add_bot = |_| {
            let mut host = Host::new(HOST, seeds.next_u64())?;
            let mut player =
                Player::join(net.now(), &mut host, server.address(), seeds.next_u64())?;
            player.bot = Some(Bot::new(seeds.next_u64()));
            Ok(net.add(HostNode::new(host, Simulated::new(player))))
        };
        let bots = (0..seating.players)
            .map(&mut add_bot)
            .collect::<Result<_>>()?;
        Ok(Self { net, server, bots })
    }

    fn authority(&self) -> &Authority {
        &self.net[self.server].program.end
    }

    fn players(&self) -> impl Iterator<Item = &Player> {
        self.bots.iter().map(|&bot| &self.net[bot].program.end)
    }

    fn run_for(&mut self, duration: Duration) -> Result<()> {
        self.net.run_for(duration);
        if let Some(failure) = self.net[self.server].program.failure.take() {
            return Err(failure);
        }
        match (self.bots.iter()).find_map(|&bot| self.net[bot].program.failure.take()) {
            Some(failure) => bail!("a bot is out of the game: {failure}; lower --loss"),
            None => Ok(()),
        }
    }

    /// Returns whether `holds` came to be true for this many `seconds` in a row.
    fn run_until(&mut self, seconds: u32, holds: impl Fn(&Self) -> bool) -> Result<bool> {
        let mut streak = 0;
        for _ in 0..PATIENCE_SECONDS {
            self.run_for(SECOND)?;
            streak = if holds(self) { streak + 1 } else { 0 };
            if streak == seconds {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the mean size of the whole world in postcard, which is sampled once a second.
    fn play(&mut self, ticks: u32) -> Result<u64> {
        let (mut total, mut samples) = (0, 0);
        for played in (0..ticks).step_by(TICK_RATE.into()) {
            let stretch = (ticks - played).min(TICK_RATE.into());
            // Rounding down would end just before the last tick.
            let micros = (u64::from(stretch) * 1_000_000).div_ceil(TICK_RATE.into());
            self.run_for(Duration::from_micros(micros))?;
            for (_, thing) in self
                .authority()
                .game
                .world()
                .into_iter()
                .flat_map(|world| world.objects())
            {
                total += postcard::serialize_with_flavor(thing, Size::default())? as u64;
            }
            samples += 1;
        }
        Ok(total / samples)
    }

    fn bytes_sent(&self) -> u64 {
        let stats = self.net[self.server].host.stats();
        stats.bytes_sent + HEADERS * stats.datagrams_sent
    }

    fn stop_input(&mut self) {
        let world = self.net[self.server].program.end.game.world_mut();
        if let Some(rules) = world.and_then(|world| world.rules.rules.as_mut()) {
            rules.is_frozen = true;
        }
        for &bot in &self.bots {
            let player = &mut self.net[bot].program.end;
            (player.bot, player.input) = (None, Input::default());
        }
    }

    /// Whether a player shows all that is within its radius, nothing beyond the margin, and each
    /// object as the server has it.
    fn is_right(&self, player: &Player) -> bool {
        let Some(server) = self.authority().game.world() else {
            return false;
        };
        let avatar = player
            .client()
            .player()
            .and_then(|member| server.avatar(member));
        let Some(centre) = avatar.and_then(|id| server.get(id)?.at()) else {
            return false;
        };
        let mut shown: BTreeMap<ObjectId, Thing> = player.client().view().collect();
        let all_match = server.objects().all(|(id, thing)| {
            let distance = thing.at().map_or(0.0, |at| at.distance(centre));
            let Some(seen) = shown.remove(&id) else {
                return distance > VIEW_RADIUS;
            };
            let mut expected = thing.clone();
            if Some(id) != avatar {
                expected.conceal();
            }
            seen == expected && distance <= VIEW_RADIUS + VIEW_MARGIN
        });
        all_match && shown.is_empty()
    }
}
