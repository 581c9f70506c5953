//! Keys and tokens as one line of text: `senet-KIND-VERSION:HEX`.

use core::fmt;

const VERSION: &str = "1";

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
    #[error("this senet reads only version {VERSION} of keys and tokens")]
    UnknownVersion,
    /// It was cut short or altered.
    #[error("the key or token is damaged; copy the whole line again")]
    Damaged,
}

/// Reads `text`, less a byte-order mark and the white space around it, into `bytes`.
pub(super) fn parse(kind: &'static str, text: &str, bytes: &mut [u8]) -> Result<(), ParseError> {
    let fields = || {
        let line = text.trim_start_matches('\u{feff}').trim();
        let (label, digits) = line.strip_prefix("senet-")?.split_once(':')?;
        let (found, version) = label.rsplit_once('-')?;
        (found == kind).then_some((version, digits))
    };
    let (version, digits) = fields().ok_or(ParseError::WrongKind { expected: kind })?;
    if version != VERSION {
        return Err(ParseError::UnknownVersion);
    }
    let expected = bytes.len();
    match base16ct::mixed::decode(digits, bytes) {
        Ok(decoded) if decoded.len() == expected => Ok(()),
        _ => Err(ParseError::Damaged),
    }
}

/// Displays as the line that [`parse`] reads.
pub(super) struct Line<'a>(pub(super) &'static str, pub(super) &'a [u8]);

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "senet-{}-{VERSION}:{:x}",
            self.0,
            base16ct::HexDisplay(self.1)
        )
    }
}
