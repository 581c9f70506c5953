//! What a real chip has from its factory and its random number generator. The board has neither, so
//! `run-qemu` has QEMU leave these at the start of PSRAM, where they outlast a reset.

use super::{PSRAM, Register};

const SEED: usize = PSRAM;
const RANDOM: usize = PSRAM + 0x08;
const SERVER_PORT: usize = PSRAM + 0x28;
const DRAWS: usize = PSRAM + 0x2C;
const KEY_FILE: usize = PSRAM + 0x30;
const KEY_FILE_LEN: usize = 128;

/// A seed for the host.
pub fn seed() -> u64 {
    u64::from(Register(SEED).read()) << 32 | u64::from(Register(SEED + 4).read())
}

/// A secret seed for encryption. A count goes into it, so it differs after each reset.
pub fn random() -> [u8; 32] {
    let draws = Register(DRAWS).read();
    Register(DRAWS).write(draws + 1);
    let mut bytes = [0; 32];
    for (index, word) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
        *word = (Register(RANDOM + 4 * index).read() ^ draws).to_le_bytes();
    }
    bytes
}

/// The server's port on QEMU's host.
pub fn server_port() -> u16 {
    Register(SERVER_PORT).read() as u16
}

/// The start of the key file, with zeros after its end.
pub fn key_file() -> &'static [u8; KEY_FILE_LEN] {
    // SAFETY: the board maps these bytes, and the firmware never writes them.
    unsafe { &*(KEY_FILE as *const _) }
}
