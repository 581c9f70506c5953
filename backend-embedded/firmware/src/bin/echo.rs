//! An ENet echo server on Ethernet.

#![no_std]
#![no_main]

use core::mem::MaybeUninit;
use core::net::SocketAddrV4;

use senet_embedded::{Host, UdpDriver};
use senet_firmware::board::{self, Clock};
use senet_firmware::echo::{CONFIG, Echo, MAX_MESSAGE, MTU, Memory};
use senet_firmware::info;
use senet_firmware::network::{Buffers, PORT};

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut BUFFERS: Buffers = Buffers::new();
    static mut MEMORY: Memory = Memory::new();
    static mut HOST: MaybeUninit<Host<'static, SocketAddrV4>> = MaybeUninit::uninit();
    static mut INBOX: [u8; MAX_MESSAGE] = [0; MAX_MESSAGE];
    static mut OUTBOX: [u8; MTU] = [0; MTU];

    let mut clock = Clock::start();
    let (mut network, socket) = BUFFERS.start();
    let mut driver = UdpDriver::bind(&mut network.sockets, socket, PORT, &CONFIG).unwrap();
    let host = HOST.write(Host::with_memory(MEMORY, CONFIG, board::seed()).unwrap());
    #[cfg(feature = "shared-key")]
    encrypt(host);
    let mut echo = Echo::new(INBOX);
    info!("echoing on UDP port {}", PORT);

    loop {
        let now = clock.now();
        driver.poll(now, host, &mut network, OUTBOX);
        echo.serve(host);
        clock.sleep(driver.poll_timeout(now, host, &mut network));
    }
}

/// Takes only clients that have the first 32 bytes of the key file.
#[cfg(feature = "shared-key")]
// Out of line, so that the keys' copies are off the stack while the server runs.
#[inline(never)]
fn encrypt(host: &mut Host<'static, SocketAddrV4>) {
    use senet_embedded::EncryptionMemory;
    use senet_embedded::secure::{Encryption, SharedKey};

    let memory = cortex_m::singleton!(: EncryptionMemory<1, 0, MTU> = EncryptionMemory::new());
    let key = SharedKey::from_bytes(*board::key_file().first_chunk().unwrap());
    let encryption = Encryption::new(board::random()).with_shared_key(key);
    host.lend_encryption(encryption, memory.unwrap()).unwrap();
}
