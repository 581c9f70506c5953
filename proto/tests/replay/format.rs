//! The format of `docs/replays.md`. Users keep these files, so every later version must read them.

use crc::{CRC_32_ISO_HDLC, Crc};
use senet_proto::lockstep::replay::{MAGIC, Replay, ReplayError};

use crate::{Tape, cues};

/// Made from the documented format by another program. A line is a block and its CRC.
const GOLDEN: &str = include_str!("version-1.hex");

fn golden() -> Vec<u8> {
    hex::decode(GOLDEN.split_whitespace().collect::<String>()).unwrap()
}

fn block(content: &[u8]) -> Vec<u8> {
    let crc = Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(content);
    [content, &crc.to_le_bytes()].concat()
}

fn record(kind: u8, tick: u32, body: &[u8]) -> Vec<u8> {
    let len = body.len() as u32;
    let head = [&[kind][..], &tick.to_le_bytes(), &len.to_le_bytes()].concat();
    [block(&head), block(body)].concat()
}

#[test]
fn the_golden_file_is_written_and_read() {
    let bytes = golden();
    assert_eq!(Tape::new().play(0, 5).finish(), bytes);
    assert_eq!(
        Vec::from_iter(Replay::parse(&bytes).unwrap().play()),
        cues(0, 5)
    );
}

#[test]
fn a_newer_version_is_named() {
    let bytes = block(&[&MAGIC[..], &[2, 0]].concat());
    let error = Replay::parse(&bytes).unwrap_err();
    assert_eq!(error, ReplayError::Newer { version: 2 });
    assert_eq!(
        error.to_string(),
        "it has format version 2, and this program reads up to version 1"
    );
}

#[test]
fn a_record_that_breaks_the_format_is_corrupt_whatever_its_crc() {
    let start = Tape::new().play(0, 2).bytes;
    let tick = |inputs: &[u8]| record(3, 2, &[&[0; 8], inputs].concat());
    let after = |record: Vec<u8>| [start.clone(), record].concat();
    assert!(Replay::parse(&after(tick(b"\x01\0\x01\0\x02\0\x01x"))).is_ok());

    for (flaw, record) in [
        ("an unknown kind", record(9, 2, &[0; 12])),
        ("a second match", record(1, 0, &[0; 12])),
        ("an earlier keyframe", record(2, 1, &[0; 8])),
        ("a keyframe without a hash", record(2, 2, &[0; 7])),
        ("an end at another tick", record(4, 3, &[])),
        ("an absent player acts", tick(b"\0\0\x01\0")),
        ("an empty action", tick(b"\x01\0\x01\0\0\0")),
        (
            "an input longer than the body",
            tick(b"\x01\0\x01\0\x03\0\x01x"),
        ),
        (
            "a command longer than the input",
            tick(b"\x01\0\x01\0\x02\0\x02x"),
        ),
        ("bytes after the inputs", tick(b"\0\0\0\0x")),
    ] {
        let (offset, tick) = (start.len(), Some(2));
        let error = Replay::parse(&after(record)).unwrap_err();
        assert_eq!(error, ReplayError::Corrupt { offset, tick }, "{flaw}");
    }
}
