//! Puts the whole process on virtual time, because ggrs reads the system's clocks for itself.

#![expect(
    unsafe_code,
    reason = "it takes the place of a function of the C library"
)]

use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

const _: () = assert!(
    cfg!(all(target_os = "linux", target_pointer_width = "64")),
    "this benchmark replaces 64-bit Linux's clock_gettime"
);

static MICROS: AtomicU64 = AtomicU64::new(0);

/// Sets what `Instant::now` and `SystemTime::now` give from here on.
pub fn set(now: senet_proto::Instant) {
    MICROS.store(now.as_micros(), Ordering::Relaxed);
    let shown = std::time::UNIX_EPOCH.elapsed().ok();
    assert_eq!(shown, Some(Duration::from_micros(now.as_micros())));
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(_clock: c_int, time: &mut std::mem::MaybeUninit<[c_long; 2]>) -> c_int {
    let now = Duration::from_micros(MICROS.load(Ordering::Relaxed));
    time.write([now.as_secs() as c_long, now.subsec_nanos().into()]);
    0
}
