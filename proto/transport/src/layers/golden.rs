//! Pins each kind of an envelope's content, as `docs/wire.md` describes it.

use super::Content;
use crate::fec::{Label, Repair};

#[test]
fn every_kind_of_content_has_its_golden_bytes() {
    let label = Label {
        group: 0x0102_0304,
        index: 5,
        repairs: 6,
    };
    let repair = Repair {
        label,
        datagrams: 7,
        sum: b"hi",
    };
    let golden: [(Content<'_>, &[u8]); 7] = [
        (Content::Datagram(b"hi"), b"hi\x00"),
        (Content::Grouped(b"hi", None, 9), b"hi\x09\x01"),
        (
            Content::Grouped(b"hi", Some(label), 9),
            b"hi\x01\x02\x03\x04\x05\x06\x09\x02",
        ),
        (
            Content::Repair(repair),
            b"hi\x01\x02\x03\x04\x05\x06\x07\x03",
        ),
        (Content::Token(b"hi"), b"hi\x04"),
        (Content::Challenge(b"12345678"), b"12345678\x05"),
        (Content::Response(b"12345678"), b"12345678\x06"),
    ];
    for (content, bytes) in golden {
        let mut buffer = [0; 16];
        let len = content.emit(&mut buffer);
        assert_eq!(&buffer[..len], bytes);
        assert_eq!(Content::parse(bytes), Some(content));
    }
}
