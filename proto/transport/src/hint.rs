//! Tells the compiler which way is the common one.

use crate::features::FAST_PATHS;

/// What a common case gives when it does not apply. Such a function has dozens of ways out, and the
/// compiler would take each to be as likely as going on. It would then inline nothing near the end.
pub(crate) fn unusual<T>(outcome: T) -> T {
    if FAST_PATHS { cold(outcome) } else { outcome }
}

// Out of line and opaque, or the call and its hint would vanish. Saves 100 instructions a datagram.
#[cold]
#[inline(never)]
fn cold<T>(outcome: T) -> T {
    core::hint::black_box(outcome)
}
