//! `senet dump` on captures of libenet 1.3.17.
//!
//! tcpdump recorded those in `captures/`, and editcap converted two. Each holds one session on port
//! 7777 that uses all twelve commands. Other link types are built here around the same datagrams.

use std::collections::BTreeSet;
use std::time::Duration;

use etherparse::PacketBuilder;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapReader, PcapWriter};
use pcap_file::{DataLink, Endianness};
use senet_std::sim::Rng;
use senet_std::wire::{Checksum, Dialect};
use serde_json::{Value, json};

use crate::support::{Outcome, Senet, closed_pipe, command, run};

const COMMANDS: [&str; 12] = [
    "ack",
    "connect",
    "verify_connect",
    "disconnect",
    "ping",
    "reliable",
    "unreliable",
    "fragment",
    "unsequenced",
    "bandwidth_limit",
    "throttle_configure",
    "unreliable_fragment",
];
/// Ethernet, IPv4 and UDP.
const HEADERS: usize = 42;

fn path(name: &str) -> String {
    format!("tests/cli/captures/{name}")
}

fn dump(capture: &[u8]) -> Outcome {
    run("dump --json -", capture)
}

fn dump_file(name: &str) -> Outcome {
    run(&format!("dump --json {}", path(name)), b"")
}

fn names(commands: &[Value]) -> Vec<&str> {
    commands
        .iter()
        .map(|command| command["command"].as_str().unwrap())
        .collect()
}

fn first<'a>(commands: &'a [Value], name: &str) -> &'a Value {
    commands
        .iter()
        .find(|command| command["command"] == name)
        .unwrap()
}

/// The UDP payloads of a capture from Ethernet.
fn datagrams(name: &str) -> Vec<Vec<u8>> {
    let file = std::fs::File::open(path(name)).unwrap();
    let packets = PcapReader::new(file).unwrap().into_iter();
    packets
        .map(|packet| packet.unwrap().data()[HEADERS..].to_vec())
        .collect()
}

/// A capture of `datagrams`, each behind `link_header`, IP and UDP.
fn capture(
    datalink: DataLink,
    link_header: &[u8],
    v6: bool,
    endianness: Endianness,
    datagrams: &[Vec<u8>],
) -> Vec<u8> {
    let header = PcapHeader {
        datalink,
        endianness,
        ..PcapHeader::default()
    };
    let mut writer = PcapWriter::with_header(Vec::new(), header).unwrap();
    for datagram in datagrams {
        let ip = match v6 {
            true => PacketBuilder::ipv6([0xFD; 16], [0xFC; 16], 64),
            false => PacketBuilder::ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64),
        };
        let mut frame = link_header.to_vec();
        ip.udp(5000, 7777).write(&mut frame, datagram).unwrap();
        let packet = PcapPacket::new(Duration::ZERO, frame.len() as u32, frame).unwrap();
        writer.write_packet(&packet).unwrap();
    }
    writer.into_inner()
}

fn raw_capture(datagrams: &[Vec<u8>]) -> Vec<u8> {
    capture(DataLink::RAW, &[], false, Endianness::Little, datagrams)
}

#[test]
fn finds_every_command_whatever_the_framing_and_format() {
    for (name, checksum, compression) in [
        ("plain.pcap", false, false),
        ("checksum.pcap", true, false),
        ("compressed.pcap", false, true),
        ("both.pcapng", true, true),
        ("both-cooked-v1.pcap", true, true),
        ("both-cooked-v2-nanoseconds.pcap", true, true),
        ("ip-fragments.pcap", true, false),
    ] {
        let outcome = dump_file(name).success();
        let commands = outcome.objects();
        assert_eq!(outcome.stderr, "", "{name}");
        assert_eq!(
            BTreeSet::from_iter(names(&commands)),
            COMMANDS.into(),
            "{name}"
        );
        assert_eq!(first(&commands, "connect")["data"], 7);
        assert_eq!(first(&commands, "reliable")["hex"], "68656c6c6f");
        assert_eq!(first(&commands, "fragment")["total"], 1500);
        assert_eq!(first(&commands, "fragment")["compressed"], compression);
        assert_eq!(first(&commands, "throttle_configure")["interval_ms"], 4000);
        assert_eq!(first(&commands, "disconnect")["data"], 42);
        for command in &commands {
            assert_eq!(command["checksum"], checksum, "{name}");
            assert_eq!(
                command["checksum_ok"],
                json!(checksum.then_some(true)),
                "{name}"
            );
        }
    }
}

#[test]
fn reads_every_link_type_in_both_ip_versions_and_byte_orders() {
    let expected = dump_file("plain.pcap").objects();
    let datagrams = datagrams("plain.pcap");
    for (v6, endianness) in [(false, Endianness::Big), (true, Endianness::Little)] {
        let ether_type: &[u8] = if v6 { &[0x86, 0xDD] } else { &[0x08, 0x00] };
        let family = if v6 { 30 } else { 2 };
        let ethernet = |tags: &[u8]| [&[0; 12], tags, ether_type].concat();
        for (link, header) in [
            (DataLink::ETHERNET, ethernet(&[])),
            (DataLink::ETHERNET, ethernet(&[0x81, 0x00, 0, 5])),
            (
                DataLink::ETHERNET,
                ethernet(&[0x88, 0xA8, 0, 5, 0x81, 0x00, 0, 6]),
            ),
            (DataLink::NULL, vec![family, 0, 0, 0]),
            (DataLink::LOOP, vec![0, 0, 0, family]),
            (DataLink::RAW, vec![]),
            (if v6 { DataLink::IPV6 } else { DataLink::IPV4 }, vec![]),
        ] {
            let commands = dump(&capture(link, &header, v6, endianness, &datagrams))
                .success()
                .objects();
            assert_eq!(names(&commands), names(&expected), "{link:?} {header:?}");
            assert_eq!(commands[0]["from"].as_str().unwrap().starts_with('['), v6);
        }
    }
}

#[test]
fn finds_the_checksum_without_the_handshake() {
    let commands = dump(&raw_capture(&datagrams("checksum.pcap")[2..]))
        .success()
        .objects();
    assert_eq!(
        names(&commands),
        names(&dump_file("checksum.pcap").objects())[2..]
    );
    assert!(commands.iter().all(|command| command["checksum"] == true));
    assert!(
        commands
            .iter()
            .all(|command| command["checksum_ok"].is_null())
    );
}

#[test]
fn damaged_datagrams_are_pointed_out() {
    let mut datagrams = datagrams("checksum.pcap");
    *datagrams.last_mut().unwrap().last_mut().unwrap() ^= 1;
    datagrams.push([&datagrams[2][..], &[0x0F; 8]].concat());

    let outcome = dump(&raw_capture(&datagrams)).success();
    let bad = outcome
        .objects()
        .into_iter()
        .filter(|command| command["checksum_ok"] == false);
    let frames: BTreeSet<_> = bad
        .map(|command| command["frame"].as_u64().unwrap() as usize)
        .collect();
    assert_eq!(frames, [datagrams.len() - 1, datagrams.len()].into());
    assert!(
        outcome.stderr.contains("unknown command kind 15"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_batch_from_segmentation_offload_is_split() {
    for name in ["plain.pcap", "checksum.pcap", "compressed.pcap"] {
        let commands = dump_file(name).objects();
        let frame = first(&commands, "fragment")["frame"].as_u64().unwrap() as usize;
        let single = datagrams(name).swap_remove(frame - 1);
        let expected =
            names(&dump(&raw_capture(std::slice::from_ref(&single))).objects()).len() * 3;
        assert_eq!(
            dump(&raw_capture(&[single.repeat(3)]))
                .success()
                .objects()
                .len(),
            expected,
            "{name}"
        );
    }
}

#[test]
fn reads_the_dialect_of_enet_csharp() {
    let header = [0x4F, 0xFF, 0x00, 0x01];
    let connect = &datagrams("plain.pcap")[0][header.len()..];
    let checksum = Checksum::of(Dialect::CSharp, &header, 0, connect);
    let datagram = [&header, checksum.as_bytes(), connect].concat();

    let connect = dump(&raw_capture(&[datagram]))
        .success()
        .objects()
        .remove(0);
    assert_eq!(
        (&connect["dialect"], &connect["checksum_ok"]),
        (&json!("csharp"), &json!(true))
    );
}

#[test]
fn a_file_cut_anywhere_gives_what_came_before() {
    for name in ["plain.pcap", "both.pcapng"] {
        let bytes = std::fs::read(path(name)).unwrap();
        let whole = dump_file(name).objects();
        for len in [5, 21, bytes.len() / 2 + 1, bytes.len() - 1] {
            let commands = dump(&bytes[..len]).failure("truncated").objects();
            assert!(whole.starts_with(&commands));
            assert_eq!(commands.is_empty(), len < 100, "{name} {len}");
        }
    }
}

#[test]
fn a_short_snap_length_invents_no_bytes() {
    let outcome = dump_file("snap-length-80.pcap").success();
    assert!(outcome.stderr.contains("snap length"), "{}", outcome.stderr);
    let commands = outcome.objects();
    let fragment = first(&commands, "fragment");
    assert_eq!(
        (&fragment["length"], &fragment["captured"]),
        (&json!(1372), &json!(10))
    );
    assert_eq!(fragment["hex"], "78".repeat(10));
    assert!(!names(&commands).contains(&"connect"));
}

#[test]
fn other_traffic_is_not_mistaken_for_enet() {
    let mut rng = Rng::new(1);
    let noise = (0..2000).map(|len| {
        let mut datagram = vec![0; len % 200];
        rng.fill(&mut datagram);
        datagram
    });
    let outcome = dump(&raw_capture(&Vec::from_iter(noise)))
        .failure("2000 UDP datagrams are another protocol");
    assert_eq!(outcome.text(), "");
}

#[test]
fn what_cannot_be_read_is_explained() {
    dump(b"").failure("empty");
    dump(b"hello, world\n").failure("not a pcap or pcapng");
    dump(&[0xFF, 0xFE, 0xD4, 0]).failure("saved as text");
    dump(&[0x1F, 0x8B, 8, 0]).failure("zcat");
    dump(&raw_capture(&[])).failure("no UDP");
    dump(&capture(
        DataLink::IEEE802_11,
        &[],
        false,
        Endianness::Big,
        &[vec![]],
    ))
    .failure("link type");
    dump_file("missing.pcap").failure("cannot read");
    dump_file("").failure("cannot read");
}

#[test]
fn the_port_selects_traffic() {
    let on_port = |port| {
        run(
            &format!("dump --json --port {port} {}", path("plain.pcap")),
            b"",
        )
    };
    assert_eq!(
        on_port(7777).success().objects(),
        dump_file("plain.pcap").objects()
    );
    on_port(7778).failure("--port");
}

#[test]
fn text_spells_out_control_codes() {
    let outcome = run(&format!("dump {}", path("plain.pcap")), b"").success();
    assert!(
        outcome.text().contains(r#"length=4 "\x1b[2J""#),
        "{}",
        outcome.text()
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut command = command(&format!("dump {}", path("plain.pcap")));
    assert_eq!(
        Senet::spawn(command.stdout(closed_pipe()))
            .finish()
            .success()
            .stderr,
        ""
    );
}

#[test]
fn ppp_is_read_over_ethernet_and_by_itself() {
    let datagrams = datagrams("plain.pcap");
    let expected = dump(&raw_capture(&datagrams)).objects();
    let pppoe = [0x11, 0, 0, 1, 0x05, 0xDC];
    let ethernet =
        |tags: &[u8], protocol| [&[2; 12], tags, &[0x88, 0x64], &pppoe, &[0, protocol]].concat();
    for (link, header, v6) in [
        (DataLink::ETHERNET, ethernet(&[], 0x21), false),
        (DataLink::ETHERNET, ethernet(&[0x81, 0, 0, 7], 0x57), true),
        (DataLink::PPP_ETHER, [&pppoe[..], &[0x21]].concat(), false),
        (DataLink::PPP, vec![0xFF, 0x03, 0, 0x21], false),
    ] {
        let found = dump(&capture(link, &header, v6, Endianness::Little, &datagrams));

        assert_eq!(
            names(&found.success().objects()),
            names(&expected),
            "{link:?}"
        );
    }
}

#[test]
fn pcapng_is_read_with_any_comment_clock_and_byte_order() {
    let mut frame = Vec::new();
    let ip = PacketBuilder::ipv4([10, 0, 0, 1], [10, 0, 0, 2], 64);
    ip.udp(5000, 7777)
        .write(&mut frame, &datagrams("plain.pcap")[0])
        .unwrap();

    for (big_endian, resolution, ticks) in [
        (false, 12, 1_500_000_000_000_u64),
        (true, 12, 1_500_000_000_000),
        (true, 0x80 | 40, 3 << 39),
        (false, 3, 1500),
    ] {
        let number = |value: u64, len: usize| match big_endian {
            true => value.to_be_bytes()[8 - len..].to_vec(),
            false => value.to_le_bytes()[..len].to_vec(),
        };
        let padded = |bytes: &[u8]| [bytes, &[0; 3][..bytes.len().wrapping_neg() % 4]].concat();
        let option = |code, value: &[u8]| {
            [
                number(code, 2),
                number(value.len() as u64, 2),
                padded(value),
            ]
            .concat()
        };
        let block = |kind, fields: &[Vec<u8>]| {
            let body = [fields.concat(), option(1, b"caf\xE9")].concat();
            let len = number(body.len() as u64 + 12, 4);
            [number(kind, 4), len.clone(), body, len].concat()
        };
        let len = number(frame.len() as u64, 4);
        let file = [
            block(
                0x0A0D_0D0A,
                &[
                    number(0x1A2B_3C4D, 4),
                    number(1, 2),
                    number(0, 2),
                    number(u64::MAX, 8),
                ],
            ),
            block(
                1,
                &[
                    number(101, 2),
                    vec![0; 6],
                    option(9, &[resolution]),
                    option(14, &number(100, 8)),
                ],
            ),
            block(
                6,
                &[
                    number(0, 4),
                    number(ticks >> 32, 4),
                    number(ticks, 4),
                    len.clone(),
                    len,
                    padded(&frame),
                ],
            ),
        ];

        let commands = dump(&file.concat()).success().objects();

        assert_eq!(names(&commands), ["connect"]);
        assert_eq!(commands[0]["time"], 101.5);
    }
}
