//! What the firmware's programs share. There is no allocator, so any use of one fails to link.

#![no_std]

pub mod board;
pub mod echo;
pub mod network;

#[cfg(feature = "log")]
use defmt_semihosting as _;

/// `defmt::info!` with the `log` feature, and nothing without it.
#[macro_export]
macro_rules! info {
    ($format:literal $(, $argument:expr)*) => {{
        #[cfg(feature = "log")]
        defmt::info!($format $(, $argument)*);
        $(let _ = &$argument;)*
    }};
}

/// Ends QEMU with a failure. Not reading the message keeps `core::fmt` out of the image.
#[panic_handler]
fn panic(_info: &core::panic::PanicInfo<'_>) -> ! {
    #[cfg(feature = "log")]
    defmt::error!("{}", defmt::Display2Format(_info));
    semihosting::process::exit(1)
}
