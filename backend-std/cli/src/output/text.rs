//! A peer's bytes, made harmless to a terminal.

use std::fmt;
use std::io::{self, Write};

/// How much of a payload a JSON `hex` field holds.
const HEX_BYTES: usize = 256;
/// How much of a payload a line for people shows.
const PREVIEW_BYTES: usize = 64;

/// Whether `c` moves the cursor, commands a terminal, or reorders the text around it.
pub(super) fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Displays bytes as text on one line: control codes other than tab, and whatever is not UTF-8,
/// become `\n`, `\r` or `\xNN`.
pub struct Escaped<'a>(pub &'a [u8]);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_escape = |c| c != '\t' && is_control(c);
        for chunk in self.0.utf8_chunks() {
            for run in chunk.valid().split_inclusive(needs_escape) {
                let plain = run.strip_suffix(needs_escape).unwrap_or(run);
                f.write_str(plain)?;
                run.as_bytes()[plain.len()..].escape_ascii().fmt(f)?;
            }
            chunk.invalid().escape_ascii().fmt(f)?;
        }
        Ok(())
    }
}

/// Writes a message as one line. Away from a terminal, the letters of Latin-1 and its kin pass.
pub fn write_line(out: &mut impl Write, message: &[u8], terminal: bool) -> io::Result<()> {
    for chunk in message.utf8_chunks() {
        write!(out, "{}", Escaped(chunk.valid().as_bytes()))?;
        for &byte in chunk.invalid() {
            // Below this, a byte is a control code in those encodings too.
            if byte >= 0xA0 && !terminal {
                out.write_all(&[byte])?;
            } else {
                write!(out, "{}", byte.escape_ascii())?;
            }
        }
    }
    out.write_all(b"\n")
}

/// The start of a payload, in quotes.
pub fn preview(payload: &[u8]) -> String {
    match payload.split_at_checked(PREVIEW_BYTES) {
        Some((start, [_, ..])) => format!("\"{}\"...", Escaped(start)),
        _ => format!("\"{}\"", Escaped(payload)),
    }
}

/// The start of a payload, in hexadecimal.
pub fn hex(payload: &[u8]) -> String {
    hex::encode(&payload[..payload.len().min(HEX_BYTES)])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(message: &[u8], terminal: bool) -> Vec<u8> {
        let mut out = Vec::new();
        write_line(&mut out, message, terminal).unwrap();
        out
    }

    #[test]
    fn text_passes_unchanged() {
        let text = "tab\t \"quoted\" \\ é 日本 🎮";
        assert_eq!(Escaped(text.as_bytes()).to_string(), text);
    }

    #[test]
    fn control_codes_are_spelled_out() {
        let hostile = "\x1b[2J\r\n\0\x7f\u{9b}\u{202e}";
        let shown = r"\x1b[2J\r\n\x00\x7f\xc2\x9b\xe2\x80\xae";
        assert_eq!(Escaped(hostile.as_bytes()).to_string(), shown);
    }

    #[test]
    fn latin_1_survives_a_pipe_but_its_control_codes_do_not() {
        assert_eq!(line(b"caf\xe9\x9b", false), b"caf\xe9\\x9b\n");
        assert_eq!(line(b"caf\xe9\x9b", true), b"caf\\xe9\\x9b\n");
    }

    #[test]
    fn long_payloads_are_cut() {
        assert_eq!(hex(&[0xAB; 300]), "ab".repeat(256));
        assert_eq!(preview(&[b'a'; 64]), format!("\"{}\"", "a".repeat(64)));
        assert_eq!(preview(&[b'a'; 65]), format!("\"{}\"...", "a".repeat(64)));
    }
}
