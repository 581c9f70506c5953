//! Each library's server and client, on real sockets.

mod bare;
#[cfg(feature = "c-enet")]
mod c_enet;
#[cfg(feature = "c-enet")]
mod renet;
mod rusty_enet;
pub mod senet;

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use senet_std::SocketStats;

use crate::Outcome;
use crate::roles::Meter;

/// What senet is measured beside.
pub const OTHERS: &[Library] = &[
    #[cfg(feature = "c-enet")]
    c_enet::LIBRARY,
    rusty_enet::LIBRARY,
    #[cfg(feature = "c-enet")]
    renet::LIBRARY,
    bare::LIBRARY,
];

const LOOPBACK: &str = "127.0.0.1:0";

/// What senet asks for by default. Every server gets as much, so that it holds a tick's inputs.
const SOCKET_BUFFER: usize = 4 << 20;

#[derive(Clone, Copy)]
pub struct Mode {
    /// Whether the server blocks on its socket between ticks, or sleeps.
    pub waits: bool,
    /// Whether inputs are reliable. Snapshots never are.
    pub reliable: bool,
}

#[derive(Clone, Copy)]
pub struct Library {
    pub name: &'static str,
    pub serve: fn(Mode) -> Outcome<()>,
    /// Starts the client with this number.
    pub dial: fn(SocketAddr, usize) -> Outcome<Box<dyn Client>>,
}

pub trait Server {
    fn address(&self) -> Outcome<SocketAddr>;

    /// Waits for at most `timeout`, and takes what has come. With none, it empties the socket.
    fn receive(&mut self, timeout: Duration, meter: &mut Meter) -> Outcome<()>;

    /// Queues a copy for each client, as if they all differed, and flushes.
    fn send_to_each(&mut self, snapshot: &[u8]) -> Outcome<()>;

    fn stats(&self) -> Option<SocketStats> {
        None
    }
}

pub trait Client {
    /// Takes what has come, and sends `input` if it is connected. Returns whether it is.
    fn tick(&mut self, input: &[u8], mode: Mode, meter: &mut Meter) -> Outcome<bool>;
}

fn bind() -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(LOOPBACK)?;
    socket.set_nonblocking(true)?;
    let options = socket2::SockRef::from(&socket);
    options.set_recv_buffer_size(SOCKET_BUFFER)?;
    options.set_send_buffer_size(SOCKET_BUFFER)?;
    Ok(socket)
}

/// For the libraries that leave waiting to the program.
fn wait(socket: &UdpSocket, timeout: Duration) -> Outcome<()> {
    use rustix::event::{PollFd, PollFlags, poll};

    if !timeout.is_zero() {
        poll(
            &mut [PollFd::new(socket, PollFlags::IN)],
            Some(&timeout.try_into()?),
        )?;
    }
    Ok(())
}
