//! Does everything that `measure` forbids, so that a test can see each of its checks fail.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::sync::atomic::{AtomicU32, Ordering};

use senet_firmware as _;

static STARTS: AtomicU32 = AtomicU32::new(1);

#[cortex_m_rt::entry]
fn main() -> ! {
    loop {
        let starts = STARTS.fetch_add(1, Ordering::SeqCst);
        black_box(format_args!("{}", (starts as f32 * 1.5) as u32));
    }
}
