//! renet on its netcode transport, which always encrypts.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant, SystemTime};

use renet::{Bytes, ConnectionConfig, DefaultChannel, RenetClient, RenetServer};
use renet_netcode::{
    ClientAuthentication, NetcodeClientTransport, NetcodeServerTransport, ServerAuthentication,
    ServerConfig,
};

use super::{Client, Library, Mode, Server};
use crate::Outcome;
use crate::roles::{self, CLIENTS, Meter, TICK};

pub const LIBRARY: Library = Library {
    name: "renet",
    serve,
    dial,
};

fn input_channel(mode: Mode) -> u8 {
    match mode.reliable {
        true => DefaultChannel::ReliableOrdered.into(),
        false => DefaultChannel::Unreliable.into(),
    }
}

fn serve(mode: Mode) -> Outcome<()> {
    let socket = super::bind()?;
    let config = ServerConfig {
        current_time: SystemTime::UNIX_EPOCH.elapsed()?,
        max_clients: CLIENTS,
        protocol_id: 0,
        public_addresses: vec![socket.local_addr()?],
        authentication: ServerAuthentication::Unsecure,
    };
    let server = Listener {
        server: RenetServer::new(ConnectionConfig::default()),
        transport: NetcodeServerTransport::new(config, socket.try_clone()?)?,
        socket,
        channel: input_channel(mode),
        updated: Instant::now(),
    };
    roles::serve(server, mode)
}

struct Listener {
    server: RenetServer,
    transport: NetcodeServerTransport,
    socket: UdpSocket,
    channel: u8,
    updated: Instant,
}

impl Server for Listener {
    fn address(&self) -> Outcome<SocketAddr> {
        Ok(self.socket.local_addr()?)
    }

    fn receive(&mut self, timeout: Duration, meter: &mut Meter) -> Outcome<()> {
        super::wait(&self.socket, timeout)?;
        let elapsed = self.updated.elapsed();
        self.updated += elapsed;
        self.server.update(elapsed);
        self.transport.update(elapsed, &mut self.server)?;
        for client in self.server.clients_id() {
            while let Some(input) = self.server.receive_message(client, self.channel) {
                meter.receive(&input);
            }
        }
        Ok(())
    }

    fn send_to_each(&mut self, snapshot: &[u8]) -> Outcome<()> {
        for client in self.server.clients_id() {
            self.server.send_message(
                client,
                DefaultChannel::Unreliable,
                Bytes::copy_from_slice(snapshot),
            );
        }
        self.transport.send_packets(&mut self.server);
        Ok(())
    }
}

fn dial(server_addr: SocketAddr, number: usize) -> Outcome<Box<dyn Client>> {
    let authentication = ClientAuthentication::Unsecure {
        protocol_id: 0,
        client_id: number as u64,
        server_addr,
        user_data: None,
    };
    let now = SystemTime::UNIX_EPOCH.elapsed()?;
    Ok(Box::new(Dialler {
        client: RenetClient::new(ConnectionConfig::default()),
        transport: NetcodeClientTransport::new(now, authentication, super::bind()?)?,
    }))
}

struct Dialler {
    client: RenetClient,
    transport: NetcodeClientTransport,
}

impl Client for Dialler {
    fn tick(&mut self, input: &[u8], mode: Mode, meter: &mut Meter) -> Outcome<bool> {
        self.client.update(TICK);
        self.transport.update(TICK, &mut self.client)?;
        if !self.client.is_connected() {
            return Ok(false);
        }
        while let Some(snapshot) = self.client.receive_message(DefaultChannel::Unreliable) {
            meter.receive(&snapshot);
        }
        self.client
            .send_message(input_channel(mode), Bytes::copy_from_slice(input));
        self.transport.send_packets(&mut self.client)?;
        Ok(true)
    }
}
