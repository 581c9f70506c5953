//! A plain UDP echo on the same board and stack: what `measure` subtracts from `echo`.

#![no_std]
#![no_main]

use senet_embedded::smoltcp::socket::udp::Socket;
use senet_embedded::{Instant, Network, smoltcp};
use senet_firmware::board::Clock;
use senet_firmware::echo::MTU;
use senet_firmware::network::{Buffers, PORT};

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut BUFFERS: Buffers = Buffers::new();
    static mut DATAGRAM: [u8; MTU] = [0; MTU];

    let mut clock = Clock::start();
    let (mut network, mut socket) = BUFFERS.start();
    let Network {
        device,
        interface,
        sockets,
    } = &mut network;
    socket.bind(PORT).unwrap();
    let handle = sockets.add(socket);

    loop {
        let now = smoltcp::time::Instant::from_micros(clock.now().as_micros().cast_signed());
        interface.poll(now, device, sockets);
        let socket = sockets.get_mut::<Socket<'_>>(handle);
        if let Ok((len, from)) = socket.recv_slice(DATAGRAM) {
            let _ = socket.send_slice(&DATAGRAM[..len], from);
        }
        let deadline = interface.poll_at(now, sockets);
        clock.sleep(deadline.map(|at| Instant::from_micros(at.total_micros().cast_unsigned())));
    }
}
