//! A sensor on batteries. It dials its server with encryption, and sleeps between reports.

#![no_std]
#![no_main]

mod hal;
mod sensor;

use core::net::{Ipv4Addr, SocketAddr};

use embassy_futures::select::select;
use embassy_net::udp::{PacketMetadata, UdpSocket};
use embassy_net::{Ipv4Cidr, Runner, Stack, StackResources, StaticConfigV4};
use embassy_time::Timer;
use senet_embedded::secure::Encryption;
use senet_embedded::{Config, EmbassyClock, EncryptionMemory, Host, Memory, SocketDriver, socket};
use senet_firmware::board;
use static_cell::{ConstStaticCell, StaticCell};

use crate::hal::Adapter;
use crate::sensor::Sensor;

const MTU: usize = 576;
const MAX_MESSAGE: usize = 576;
const CONFIG: Config = Config::new()
    .with_low_power()
    .with_mtu(MTU)
    .with_max_message(MAX_MESSAGE)
    .with_max_stream(board::STORAGE_LEN);

/// embassy-net moves every frame that has come into the socket at once, so that holds a whole window.
const QUEUED_DATAGRAMS: usize = 10;

/// The addresses of the board and of QEMU's host. There is no route beyond them.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 15);
const SERVER: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 2);
const LOCAL_PORT: u16 = 7777;

#[cortex_m_rt::entry]
fn main() -> ! {
    static RESOURCES: StaticCell<StackResources<1>> = StaticCell::new();
    hal::run(|spawner| {
        let config = embassy_net::Config::ipv4_static(StaticConfigV4 {
            address: Ipv4Cidr::new(ADDRESS, 24),
            gateway: None,
            dns_servers: Default::default(),
        });
        let resources = RESOURCES.init_with(StackResources::new);
        let (stack, runner) = embassy_net::new(Adapter::start(), config, resources, board::seed());
        spawner.spawn(network(runner).unwrap());
        spawner.spawn(connection(stack).unwrap());
    })
}

#[embassy_executor::task]
async fn network(mut runner: Runner<'static, Adapter>) -> ! {
    runner.run().await
}

#[embassy_executor::task]
async fn connection(stack: Stack<'static>) -> ! {
    static MEMORY: ConstStaticCell<Memory<1, 2, 4096>> = ConstStaticCell::new(Memory::new());
    static KEYS: ConstStaticCell<EncryptionMemory<1, 0, MTU>> =
        ConstStaticCell::new(EncryptionMemory::new());

    let (mut rx_metadata, mut rx) = (
        [PacketMetadata::EMPTY; QUEUED_DATAGRAMS],
        [0; QUEUED_DATAGRAMS * MTU],
    );
    let (mut tx_metadata, mut tx) = ([PacketMetadata::EMPTY; 1], [0; MTU]);
    let mut socket = UdpSocket::new(stack, &mut rx_metadata, &mut rx, &mut tx_metadata, &mut tx);
    socket.bind(LOCAL_PORT).unwrap();
    let mut datagrams = [0; socket::buffer_len(MTU)];
    let mut driver = SocketDriver::new(&mut datagrams, &CONFIG).unwrap();

    let mut host = Host::with_memory(MEMORY.take(), CONFIG, board::seed()).unwrap();
    host.lend_encryption(Encryption::new(board::random()), KEYS.take())
        .unwrap();
    host.set_accepting(false);
    let server = SocketAddr::from((SERVER, board::server_port()));
    let server_key = str::from_utf8(board::key_file())
        .unwrap()
        .trim_end_matches('\0');
    let mut sensor = Sensor::new(server, server_key.parse().unwrap());

    let mut inbox = [0; MAX_MESSAGE];
    loop {
        sensor.on_time(&mut host);
        // A datagram that cannot be sent counts as lost, and the connection's timeout reports that.
        let drive = driver.drive(&mut host, &mut socket, &EmbassyClock);
        select(drive, Timer::at(sensor.deadline())).await;
        while let Ok(Some(event)) = host.poll_event(&mut inbox) {
            sensor.on_event(&mut host, event);
        }
    }
}
