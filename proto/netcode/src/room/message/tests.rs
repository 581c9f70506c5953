//! Pins the format of `docs/rooms-wire.md`.

use std::string::String;
use std::vec::Vec;
use std::{format, vec};

use super::*;
use crate::room::HandoverKey;
use crate::room::params::{Channels, Limits};

const GOLDEN: &str = include_str!("golden.txt");

/// At least one message with each variant of each enum in it.
fn samples() -> Vec<(&'static str, Message)> {
    let (one, two, three) = (MemberId::FIRST, MemberId::new(2), MemberId::new(300));
    let (label, profile) = (Label::new("pub").unwrap(), Profile::new(b"ann").unwrap());
    let address: SocketAddr = "192.0.2.1:7777".parse().unwrap();
    let limits = Limits {
        members: 16,
        state: 1024,
        message: 65536,
    };
    let params = RoomParams {
        game: 7,
        name: label,
        listed: true,
        channels: Channels { first: 0, count: 8 },
        limits,
        forwarding: true,
        reconnect_millis: 20_000,
    };
    let identity = Some(Identity::new(42));
    let destination = Destination {
        address,
        key: Some(LinkKey([9; 32])),
    };
    let info = MemberInfo {
        profile,
        can_host: true,
        mesh: true,
        local_address: Some(address),
        key: Key::new(b"member"),
        link_key: destination.key,
        identity,
        former: Some(one),
    };
    let join = |mode| Request::Join {
        version: VERSION,
        join: Join {
            mode,
            offer: Offer { params, roster: 16 },
            rejoin: false,
            info,
        },
    };
    let (member, pass) = (
        Member {
            id: two,
            profile,
            can_host: true,
            identity,
            former: Some(one),
        },
        info.key.pass(one),
    );
    let introduction = Introduction {
        member,
        contact: Some(Contact {
            destination,
            pass,
            mesh: true,
        }),
        round_trip_millis: 40,
    };
    let key = HandoverKey::new(b"servers");
    let (fingerprint, state) = (key.fingerprint(&info.key), Some((1, key.digest(b"state"))));
    let manifest = Manifest {
        params,
        hub_kind: HubKind::Dedicated,
        authority: one,
        next_id: three,
        members: 2,
        fingerprint,
        state,
    };
    let voucher = Voucher {
        manifest,
        seal: key.seal(&manifest, two, &info),
    };
    let settled = |hub_kind| {
        Entry::Settled(Membership {
            you: two,
            authority: one,
            next_id: three,
            hub_kind,
            params,
            hub_key: destination.key,
        })
    };

    let game = |to| Message::Game { from: one, to };
    let signal = |signal| Message::Signal {
        from: one,
        to: two,
        signal,
    };
    let order = |order| Message::Request(Request::Order(order));
    let refused = |refusal| Message::Reply(Reply::Refused(refusal));
    let entry = |entry| Message::Entry { number: 5, entry };
    let (request, reply, handshake) = (Message::Request, Message::Reply, Message::LinkHandshake);
    vec![
        ("game-one", game(Target::Member(two))),
        ("game-all", game(Target::All)),
        ("game-all-but", game(Target::AllBut(three))),
        ("switch", signal(Signal::Switch)),
        ("fence", signal(Signal::Fence)),
        ("flush", signal(Signal::Flush)),
        ("flushed", signal(Signal::Flushed)),
        ("join-or-create", request(join(JoinMode::JoinOrCreate))),
        ("join", request(join(JoinMode::Join))),
        ("create", request(join(JoinMode::Create))),
        (
            "list",
            request(Request::List {
                version: VERSION,
                game: 7,
            }),
        ),
        (
            "arrive",
            request(Request::Arrive {
                version: VERSION,
                arrival: Arrival {
                    member: two,
                    info,
                    voucher,
                },
            }),
        ),
        (
            "resume",
            request(Request::Resume {
                info,
                next_id: three,
                state: 1,
            }),
        ),
        (
            "recall-joined",
            request(Request::History(Change::Joined(member))),
        ),
        (
            "recall-left",
            request(Request::History(Change::Left(two, LeaveReason::Left))),
        ),
        ("departed", request(Request::Departed)),
        ("accept", order(Order::Accept(JoinRequest(9)))),
        (
            "refuse",
            order(Order::Refuse(JoinRequest(9), Refusal::Denied(label))),
        ),
        ("kick", order(Order::Kick(two, label))),
        ("share", order(Order::Share(1))),
        ("close", order(Order::Close)),
        ("expel", order(Order::Expel(two))),
        ("denied", refused(Refusal::Denied(label))),
        ("full", refused(Refusal::Full)),
        ("no-such-room", refused(Refusal::NoSuchRoom)),
        ("name-taken", refused(Refusal::NameTaken)),
        (
            "draining",
            refused(Refusal::Draining {
                successor: Some("[2001:db8::1]:7777".parse().unwrap()),
            }),
        ),
        ("other-game", refused(Refusal::OtherGame)),
        ("other-channels", refused(Refusal::OtherChannels)),
        ("too-large", refused(Refusal::TooLarge)),
        ("not-yet", reply(Reply::NotYet { settled: true })),
        ("kicked", reply(Reply::Kicked(label))),
        (
            "ask",
            reply(Reply::Ask {
                request: JoinRequest(9),
                profile,
                identity,
                former: None,
            }),
        ),
        ("state", reply(Reply::State(1))),
        (
            "distance",
            reply(Reply::RoundTrip {
                member: two,
                millis: 140,
            }),
        ),
        (
            "move",
            reply(Reply::Move {
                successor: destination,
                voucher,
            }),
        ),
        ("redirect", reply(Reply::Redirect(destination))),
        (
            "congested",
            reply(Reply::Congested {
                member: two,
                congested: true,
            }),
        ),
        ("no-seat", refused(Refusal::NoSeat)),
        (
            "left-replaced",
            entry(Entry::Left(two, LeaveReason::Replaced)),
        ),
        ("stay", reply(Reply::Stay)),
        ("listing", reply(Reply::Listing(Listing::new(label, 2, 16)))),
        ("joined", entry(Entry::Joined(introduction))),
        ("left-lost", entry(Entry::Left(two, LeaveReason::Lost))),
        ("left-kicked", entry(Entry::Left(two, LeaveReason::Kicked))),
        (
            "left-too-slow",
            entry(Entry::Left(two, LeaveReason::TooSlow)),
        ),
        ("authority", entry(Entry::Authority(two))),
        ("gathered", entry(Entry::Gathered)),
        ("listed", entry(Entry::Listed(member.into()))),
        ("entry-state", entry(Entry::State(1))),
        ("settled-listen", entry(settled(HubKind::Listen))),
        ("settled-relay", entry(settled(HubKind::Relay))),
        (
            "call",
            handshake(LinkHandshake::Call {
                from: one,
                call: pass.call,
            }),
        ),
        (
            "response",
            handshake(LinkHandshake::Response(pass.response)),
        ),
        ("chosen", handshake(LinkHandshake::Chosen)),
    ]
}

#[test]
fn every_message_has_its_golden_bytes() {
    let line = |(name, message): (_, Message)| {
        format!("{name} {}\n", hex::encode(message.emit(&mut [0; MAX_HEAD])))
    };
    let actual: String = samples().into_iter().map(line).collect();
    assert!(actual == GOLDEN, "the format is now:\n{actual}");
}

#[test]
fn connect_and_disconnect_data_keep_their_numbers() {
    use CloseCode::*;
    assert_eq!(crate::room::CONNECT_DATA, 0x524f_4f4d);
    for (data, code) in
        (0x524f_0001..).zip([Closed, TooSlow, Malformed, NotAMember, Crowded, Replaced])
    {
        assert_eq!((code as u32, CloseCode::from_data(data)), (data, code));
    }
}

#[test]
fn a_head_parses_back_with_or_without_a_tail_but_not_when_cut() {
    for (name, message) in samples() {
        let head = message.emit(&mut [0; MAX_HEAD]).to_vec();
        assert_eq!(Message::parse(&head), Ok((message, &[][..])), "{name}");
        assert_eq!(
            Message::parse(&[&head, &b"tail"[..]].concat()),
            Ok((message, &b"tail"[..])),
            "{name}"
        );
        assert!(
            (0..head.len()).all(|len| Message::parse(&head[..len]).is_err()),
            "{name}"
        );
    }
}

#[test]
fn an_envelope_takes_from_2_to_11_bytes() {
    let len = |from, to| Message::Game { from, to }.emit(&mut [0; MAX_HEAD]).len();
    let last = MemberId::new(u32::MAX);

    assert_eq!(len(MemberId::FIRST, Target::All), 2);
    assert_eq!(len(last, Target::AllBut(last)), MAX_ENVELOPE);
    let signal = Message::Signal {
        from: last,
        to: last,
        signal: Signal::Flushed,
    };
    assert_eq!(signal.emit(&mut [0; MAX_HEAD]).len(), MAX_ENVELOPE);
}
