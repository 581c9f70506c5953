//! One log line for whichever of `defmt` and `log` is on.

/// Arguments must suit both: `{}` for numbers and `&str`.
macro_rules! note {
    ($level:ident, $text:literal $(, $argument:expr)*) => {{
        #[cfg(feature = "defmt")]
        ::defmt::$level!($text $(, $argument)*);
        #[cfg(feature = "log")]
        ::log::$level!($text $(, $argument)*);
        #[cfg(not(any(feature = "defmt", feature = "log")))]
        let _ = ($(&$argument,)*);
    }};
}

pub(crate) use note;
