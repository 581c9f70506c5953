//! Keys and tokens as one line of text: `senet-KIND-VERSION:HEX`.

use core::fmt;

/// The version of every key. A token carries its own.
pub(super) const VERSION: u8 = 1;

/// Why a key or token could not be read. It never quotes the text, which may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ParseError {
    /// The text holds something else, such as a secret key where a public one belongs.
    #[error("expected text that starts with `senet-{expected}-{VERSION}:`")]
    WrongKind {
        /// The kind that was asked for.
        expected: &'static str,
    },
    /// A newer senet wrote it.
    #[error("the key or token is of a version that this senet cannot read")]
    UnknownVersion,
    /// It was cut short or altered.
    #[error("the key or token is damaged; copy the whole line again")]
    Damaged,
}

/// Reads a key from `text`, less a byte-order mark and the white space around it, into `bytes`.
pub(super) fn parse(kind: &'static str, text: &str, bytes: &mut [u8]) -> Result<(), ParseError> {
    let (version, digits) = split(kind, text)?;
    if version != VERSION {
        return Err(ParseError::UnknownVersion);
    }
    let expected = bytes.len();
    match base16ct::mixed::decode(digits, bytes) {
        Ok(decoded) if decoded.len() == expected => Ok(()),
        _ => Err(ParseError::Damaged),
    }
}

/// The version and the digits of a line of this `kind`.
pub(super) fn split<'t>(kind: &'static str, text: &'t str) -> Result<(u8, &'t str), ParseError> {
    let fields = || {
        let line = text.trim_start_matches('\u{feff}').trim();
        let (label, digits) = line.strip_prefix("senet-")?.split_once(':')?;
        let (found, version) = label.rsplit_once('-')?;
        (found == kind).then_some((version, digits))
    };
    let (version, digits) = fields().ok_or(ParseError::WrongKind { expected: kind })?;
    Ok((version.parse().or(Err(ParseError::UnknownVersion))?, digits))
}

/// Displays as the line that [`parse`] reads.
pub(super) struct Line<'a>(pub(super) &'static str, pub(super) u8, pub(super) &'a [u8]);

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "senet-{}-{}:{:x}",
            self.0,
            self.1,
            base16ct::HexDisplay(self.2)
        )
    }
}
