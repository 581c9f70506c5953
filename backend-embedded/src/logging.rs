//! One log line for both `defmt` and `log`.

macro_rules! debug {
    ($format:literal $(, $argument:expr)*) => {{
        #[cfg(feature = "defmt")]
        defmt::debug!($format $(, $argument)*);
        #[cfg(feature = "log")]
        log::debug!($format $(, $argument)*);
        $(let _ = &$argument;)*
    }};
}
