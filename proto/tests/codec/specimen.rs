//! A type with a field of every kind, shared with the fuzz target.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::time::Duration;

use senet_proto::codec::{self, Decode, Delta, Encode};

#[derive(Clone, Debug, PartialEq, Encode, Decode, Delta)]
pub struct Specimen {
    pub counter: u32,
    pub offset: i64,
    #[codec(full_width)]
    pub hash: u32,
    #[codec(range = -1000..=1000)]
    pub score: i16,
    #[codec(range = -100.0..=100.0, precision = 0.01)]
    pub position: [f32; 3],
    #[codec(range = -1024..=1024)]
    pub speed: i32,
    #[codec(usual = 100, range = 0..=100)]
    pub health: u8,
    #[codec(sparse, range = 1..=999)]
    pub slots: [u16; 20],
    #[codec(max_len = 12)]
    pub name: Option<String>,
    pub home: Option<SocketAddr>,
    pub wait: Duration,
    pub grade: Result<char, i8>,
    pub recent: heapless::Vec<u16, 4>,
    pub blob: Vec<u8>,
    pub queue: VecDeque<(bool, u8)>,
    pub seen: BTreeSet<u16>,
    pub prices: BTreeMap<u8, i32>,
    pub plan: Plan,
    #[codec(serde, max_len = 32)]
    pub extra: (u16, Option<String>),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, Delta)]
pub enum Plan {
    Idle,
    Turn(#[codec(range = -180..180)] i16),
    Both { first: Box<Plan>, rest: Vec<Plan> },
}

pub fn specimen() -> Specimen {
    let mut slots = [0; 20];
    slots[7] = 250;
    Specimen {
        counter: 300,
        offset: -2,
        hash: 0xdead_beef,
        score: -999,
        position: [1.5, -20.25, 0.0],
        speed: 320,
        health: 100,
        slots,
        name: Some("Ünn".into()),
        home: Some("192.0.2.1:7777".parse().unwrap()),
        wait: Duration::from_millis(1500),
        grade: Ok('é'),
        recent: [1, 200].into(),
        blob: vec![0xff, 0],
        queue: [(true, 9)].into(),
        seen: [3, 4].into(),
        prices: [(1, -1)].into(),
        plan: Plan::Both {
            first: Box::new(Plan::Turn(-90)),
            rest: vec![Plan::Idle],
        },
        extra: (500, Some("x".into())),
    }
}

/// Reads `bytes` as a value and as a delta. Whatever is accepted must survive being sent on.
/// Returns whether anything was.
pub fn check_input(bytes: &[u8]) -> bool {
    let baseline = specimen();
    let accepted = [codec::decode(bytes), codec::decode_delta(&baseline, bytes)];
    for value in accepted.iter().flatten() {
        assert_eq!(
            &codec::decode::<Specimen>(&codec::encode_to_vec(value).unwrap()).unwrap(),
            value
        );
        let mut buffer = vec![0; 1024 + 2 * bytes.len()];
        let delta = codec::encode_delta(value, &baseline, &mut buffer).unwrap();
        assert_eq!(&codec::decode_delta(&baseline, delta).unwrap(), value);
    }
    if let Ok(Rotation(parts)) = codec::decode(bytes) {
        let length: f32 = parts.iter().map(|part| part * part).sum();
        assert!((length - 1.0).abs() < 1e-5);
    }
    accepted.iter().any(Result::is_ok)
}

/// Apart from the rest, since a rotation that is sent on may round differently.
#[derive(Debug, Encode, Decode)]
pub struct Rotation(#[codec(quaternion)] pub [f32; 4]);
