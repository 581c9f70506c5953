//! Two hosts with encryption, error correction or both, and a third party on the path between them.
//!
//! Nothing panics, the books balance, and no datagram exceeds the MTU. With encryption, whatever
//! the third party does, a program hears only what its peer sent, once and in order, and the
//! connection stays with the addresses that hold its keys.

#![no_main]

use core::time::Duration;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use libfuzzer_sys::fuzz_target;
use senet_proto::secure::{Encryption, SharedKey, Token, TokenGate, TokenSigner};
use senet_proto::{Config, ConnectOptions, Delivery, Event, Fec, Host, Instant, PeerId};

const MTU: usize = 576;
const SIGNER: TokenSigner = TokenSigner::from_bytes([1; 32]);
const SERVER: u32 = 1;
/// Addresses from here on are the third party's. The client takes even ones below.
const STRANGER: u32 = 1000;

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    encrypts: bool,
    tokens: Option<Option<Vec<u8>>>,
    /// Each end's group and repairs, and whether they adapt.
    fec: Option<[(u8, u8, bool); 2]>,
    checksum: bool,
    steps: Vec<Step<'a>>,
}

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    /// Time passes, and both ends send. The set bits say which datagrams are lost.
    Run {
        millis: u8,
        lost: u8,
    },
    Send {
        side: bool,
        len: u16,
    },
    /// An earlier datagram again, cut to `keep` bytes, changed by `mask` and followed by `tail`.
    Replay {
        nth: u8,
        elsewhere: bool,
        keep: u16,
        mask: (u16, u8),
        tail: &'a [u8],
    },
    MoveClient,
    Disconnect {
        side: bool,
    },
}

struct End {
    host: Host<'static, u32>,
    address: u32,
    peer: Option<PeerId>,
    sent: Vec<Vec<u8>>,
    received: usize,
}

struct Path {
    ends: [End; 2],
    encrypts: bool,
    now: Instant,
    /// Every datagram so far, and the side that sent it.
    seen: Vec<(usize, Vec<u8>)>,
}

fuzz_target!(|input: Input<'_>| {
    let mut path = Path::new(&input);
    for step in input.steps.iter().take(200) {
        path.take(step);
        path.check_events();
    }
});

impl Path {
    fn new(input: &Input<'_>) -> Self {
        let config = Config::new()
            .with_peers(2)
            .with_handshakes(4)
            .with_mtu(MTU)
            .with_checksum(input.checksum);
        let config = config.with_max_message(4096).with_memory(Some(1 << 17));
        let mut ends = [0, SERVER].map(|address| {
            let mut host = Host::new(config, address.into()).unwrap();
            if input.encrypts {
                let mut encryption = Encryption::new([address as u8; 32])
                    .with_shared_key(SharedKey::from_bytes([2; 32]));
                if input.tokens.is_some() && address == SERVER {
                    encryption = encryption.with_tokens(TokenGate::new(
                        SIGNER.verifier(),
                        0,
                        Instant::ZERO,
                        Duration::ZERO,
                    ));
                }
                host.set_encryption(encryption).unwrap();
            }
            if let Some((group, repairs, adapts)) = input.fec.map(|fec| fec[address as usize]) {
                let settings = if adapts { Fec::adaptive } else { Fec::fixed };
                host.set_fec(settings(group % 32 + 1, repairs % 8 + 1))
                    .unwrap();
            }
            End {
                host,
                address,
                peer: None,
                sent: Vec::new(),
                received: 0,
            }
        });
        let mut options = ConnectOptions::new();
        if let Some(forged) = input.tokens.as_ref().filter(|_| input.encrypts) {
            let forged = forged.as_ref().map(|bytes| [b"snt", &bytes[..]].concat());
            let token = forged.and_then(|bytes| Token::from_bytes(&bytes).ok());
            options = options
                .with_token(token.unwrap_or_else(|| SIGNER.sign(7, 0, Duration::from_secs(5))));
        }
        ends[0]
            .host
            .connect_with(Instant::ZERO, SERVER, options)
            .unwrap();
        Self {
            ends,
            encrypts: input.encrypts,
            now: Instant::ZERO,
            seen: Vec::new(),
        }
    }

    fn take(&mut self, step: &Step<'_>) {
        match *step {
            Step::Run { millis, lost } => {
                self.now += Duration::from_millis(millis.into());
                [0, 1]
                    .into_iter()
                    .for_each(|side| self.transmit(side, lost));
            }
            Step::Send { side, len } => {
                let end = &mut self.ends[usize::from(side)];
                let message = vec![end.sent.len() as u8; usize::from(len) % 4096];
                if end.peer.is_some_and(|peer| {
                    end.host.send(peer, 0, Delivery::Reliable, &message).is_ok()
                }) {
                    end.sent.push(message);
                }
            }
            Step::Replay {
                nth,
                elsewhere,
                keep,
                mask,
                tail,
            } => {
                let Some((side, datagram)) = self.seen.iter().rev().nth(nth.into()) else {
                    return;
                };
                let mut bytes = [&datagram[..datagram.len().min(keep.into())], tail].concat();
                if let Some(at) = usize::from(mask.0).checked_rem(bytes.len()) {
                    bytes[at] ^= mask.1;
                }
                let from = if elsewhere {
                    STRANGER
                } else {
                    self.ends[*side].address
                };
                self.ends[1 - side]
                    .host
                    .handle_datagram(self.now, from, &bytes);
            }
            Step::MoveClient => self.ends[0].address += 2,
            Step::Disconnect { side } => {
                let end = &mut self.ends[usize::from(side)];
                end.peer.map(|peer| end.host.disconnect(peer, 0));
            }
        }
    }

    fn transmit(&mut self, side: usize, mut lost: u8) {
        self.ends[side].host.handle_timeout(self.now);
        let mut outbox = [0; 8 * MTU];
        while let Some(transmit) = self.ends[side].host.poll_transmit(self.now, &mut outbox) {
            for datagram in transmit.datagrams() {
                assert!(datagram.len() <= MTU);
                lost = lost.rotate_right(1);
                let (from, to) = (self.ends[side].address, &mut self.ends[1 - side]);
                if lost & 1 == 0 && transmit.route.remote == to.address {
                    to.host.handle_datagram(self.now, from, datagram);
                }
                self.seen.push((side, datagram.to_vec()));
            }
        }
    }

    fn check_events(&mut self) {
        let mut inbox = [0; 4096];
        for side in [0, 1] {
            let [end, other] = self.ends.get_disjoint_mut([side, 1 - side]).unwrap();
            while let Some(event) = end.host.poll_event(&mut inbox).unwrap() {
                match event {
                    Event::Connected { peer, .. } => {
                        assert!(end.peer.replace(peer).is_none() || !self.encrypts)
                    }
                    Event::Message { payload, .. } if self.encrypts => {
                        assert_eq!(payload, other.sent[end.received]);
                        end.received += 1;
                    }
                    _ => {}
                }
            }
            if let Some(info) = end
                .peer
                .and_then(|peer| end.host.peer(peer))
                .filter(|_| self.encrypts)
            {
                assert_ne!(info.route.remote, STRANGER);
            }
            end.host.check_invariants().unwrap();
        }
    }
}
