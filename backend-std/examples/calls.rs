//! Remote calls beside state sync, on two threads. The client orders a rocket, and the server's "bang"
//! runs in the frame that shows the rocket at the top.
//!
//! ```sh
//! cargo run --example calls --features replication,rpc
//! ```

use std::error::Error;
use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use senet_std::codec::{Decode, Delta, Encode};
use senet_std::replication::{
    CallQueue, Capacity, Client, ClientConfig, Handled, Object, ObjectId, Server, ServerConfig,
};
use senet_std::rpc::{self, Endpoint, Party, Remote, Target};
use senet_std::{Config, Event, Host, PeerId};

const TOP: u32 = 20;
/// Replication has channel 0.
const RPC_CHANNEL: u8 = 1;
const CONFIG: Config = Config::new().with_channels(2);

#[derive(Clone, Encode, Decode, Delta)]
struct Rocket(u32);

impl Object for Rocket {
    type Input = ();
}

#[rpc::service]
trait Orders {
    fn launch(&mut self);
}

#[rpc::service(caller = server)]
trait Effects {
    fn bang(&mut self, #[rpc(object)] rocket: ObjectId);
}

impl Orders for Server<'_, Rocket, PeerId> {
    fn launch(&mut self) {
        if let Err(error) = self.spawn(Rocket(0), None) {
            eprintln!("no launch: {error}");
        }
    }
}

impl Effects for Client<'_, Rocket, PeerId> {
    fn bang(&mut self, rocket: ObjectId) {
        println!(
            "bang, shown at {} of {TOP}",
            self.shown(rocket).map_or(0, |rocket| rocket.0)
        );
    }
}

type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> Outcome {
    let host = Host::bind("127.0.0.1:0", CONFIG)?;
    let address = host.local_addr();
    thread::spawn(|| serve(host).inspect_err(|error| eprintln!("the server has failed: {error}")));
    watch(address)
}

fn serve(mut host: Host) -> Outcome {
    let mut server =
        Server::<Rocket, PeerId>::new(host.now(), ServerConfig::new(), Capacity::new(100, 15))?;
    let (mut rpc, mut inbox) = (
        Endpoint::new((OrdersRpc, Remote(EffectsRpc)), RPC_CHANNEL)?,
        host.inbox(),
    );
    rpc.set_server(Party::Local);
    loop {
        let wait = server
            .poll_timeout()
            .map_or(Duration::ZERO, |due| due - host.now());
        if let Some(event) = host.service(&mut inbox, wait)?
            && server.handle(host.now(), &mut host, event).is_foreign()
        {
            rpc.handle(&mut host, &mut server, event);
        }
        while server.poll_event().is_some() {}
        while server.poll_tick(host.now()).is_some() {
            let mut bangs = Vec::new();
            server.retain(|id, Rocket(height)| {
                bangs.extend((*height == TOP - 1).then_some(id));
                *height = TOP.min(*height + 1);
                true
            });
            for rocket in bangs {
                rpc.call(
                    &mut server.timestamp().on(&mut host),
                    Target::All,
                    EffectsRpc::bang(rocket),
                )?;
            }
            server.end_tick(&mut host)?;
        }
    }
}

fn watch(address: SocketAddr) -> Outcome {
    let mut host = Host::client(CONFIG)?;
    let server = host.connect(address, 0)?;
    let mut client = Client::<Rocket, PeerId>::new(server, ClientConfig::new(), 100)?;
    let (mut rpc, mut inbox) = (
        Endpoint::new((Remote(OrdersRpc), EffectsRpc), RPC_CHANNEL)?,
        host.inbox(),
    );
    let mut calls = CallQueue::new(4096);
    rpc.set_server(Party::Peer(server));
    loop {
        if let Some(event) = host.service(&mut inbox, Duration::from_millis(5))? {
            calls.handle(&mut rpc, &mut host, &mut client, event);
            match (client.handle(host.now(), event), event) {
                (Handled::Synchronised, _) => {
                    rpc.call(&mut host, Target::Server, OrdersRpc::launch())?
                }
                (Handled::Refused(why), _) => return Err(why.into()),
                (_, Event::Connected { .. }) => client.ready(host.now(), &mut host)?,
                (_, Event::Disconnected { reason, .. }) => return Err(reason.into()),
                _ => {}
            }
        }
        client.update(host.now(), &mut host, &(), |_, ()| {})?;
        while let Some(event) = calls.poll(&mut rpc, &mut host, &mut client) {
            if let rpc::Event::Ran { .. } = event {
                return Ok(());
            }
        }
    }
}
