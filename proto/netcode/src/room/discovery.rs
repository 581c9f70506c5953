//! Finding games on the local network.
//!
//! A seeker broadcasts a [`Query`] to the game's port. A server's host reports it as
//! [`Received::Foreign`](senet_transport::Received::Foreign), and its [`Beacon`] answers from the same socket,
//! so the answer comes from the address to join. No answer is longer than the question, so a forged
//! question gains its sender nothing.

use core::time::Duration;

use super::Listing;
use crate::codec::{self, Decode, Encode};
use senet_transport::Instant;

/// The length of every query, and the most bytes in an answer.
pub const QUERY_LEN: usize = 96;

/// A beacon's burst of answers, which it earns back in a second.
const ANSWERS_PER_SECOND: u32 = 100;

/// ENet reads this as a datagram for no peer, with no command. The last byte is the version.
const MAGIC: [u8; 8] = *b"\x0f\xff\0ROOM\x01";

#[derive(Encode, Decode)]
struct Datagram {
    magic: [u8; 8],
    query: Query,
    /// None in a question.
    answer: Option<Listing>,
}

impl Datagram {
    fn parse(bytes: &[u8]) -> Option<Self> {
        codec::Reader::new(bytes)
            .read()
            .ok()
            .filter(|datagram: &Self| datagram.magic == MAGIC)
    }

    fn emit(query: Query, answer: Option<Listing>, buffer: &mut [u8; QUERY_LEN]) -> &[u8] {
        codec::encode(
            &Self {
                magic: MAGIC,
                query,
                answer,
            },
            buffer,
        )
        .expect("QUERY_LEN bounds an answer")
    }
}

/// One search. Send it a few times, since any datagram can be lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Query {
    game: u32,
    nonce: [u8; 8],
}

impl Query {
    /// A search for servers of `game`. A random `nonce` tells its answers from any others.
    pub const fn new(game: u32, nonce: u64) -> Self {
        Self {
            game,
            nonce: nonce.to_le_bytes(),
        }
    }

    /// The datagram to broadcast.
    pub fn to_bytes(self) -> [u8; QUERY_LEN] {
        let mut bytes = [0; QUERY_LEN];
        Datagram::emit(self, None, &mut bytes);
        bytes
    }

    /// What `datagram` says, if it answers this query.
    pub fn read_answer(&self, datagram: &[u8]) -> Option<Listing> {
        Datagram::parse(datagram)
            .filter(|datagram| datagram.query == *self)?
            .answer
    }
}

/// Answers queries for one game, at most 100 a second.
#[doc(alias = "DiscoveryResponder")]
#[derive(Debug)]
pub struct Beacon {
    game: u32,
    /// When every answer given so far will have been earned back.
    refilled: Instant,
    buffer: [u8; QUERY_LEN],
}

impl Beacon {
    /// A beacon for `game`.
    pub const fn new(game: u32) -> Self {
        Self {
            game,
            refilled: Instant::ZERO,
            buffer: [0; QUERY_LEN],
        }
    }

    /// Returns what to send back, if `datagram` is a query for this game. `listing` is what to say,
    /// such as [`Room::listing`](super::Room::listing).
    pub fn handle_datagram(
        &mut self,
        now: Instant,
        datagram: &[u8],
        listing: Listing,
    ) -> Option<&[u8]> {
        let Datagram {
            query,
            answer: None,
            ..
        } = Datagram::parse(datagram)?
        else {
            return None;
        };
        let second = Duration::from_secs(1);
        if datagram.len() < QUERY_LEN
            || query.game != self.game
            || self.refilled.since(now) >= second
        {
            return None;
        }
        self.refilled = self.refilled.max(now) + second / ANSWERS_PER_SECOND;
        Some(Datagram::emit(query, Some(listing), &mut self.buffer))
    }
}
