//! What the members of a room agree on.

use core::ops::Range;
use core::time::Duration;

use super::message::{MAX_ENVELOPE, MAX_HEAD};
use super::{Label, OpenError, Refusal, RoomConfig};
use crate::codec::{Decode, Encode};
use senet_transport::Config;

const DEFAULT_CHANNELS: u8 = 8;
const MAX_RECONNECT: Duration = Duration::from_secs(600);

/// The channels that a room owns. Its own messages go on the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Channels {
    pub first: u8,
    pub count: u8,
}

impl Channels {
    pub fn only(channel: u8) -> Self {
        Self {
            first: channel,
            count: 1,
        }
    }

    pub fn range(self) -> Range<u8> {
        self.first..self.first.saturating_add(self.count)
    }

    pub fn contains(self, channel: u8) -> bool {
        self.range().contains(&channel)
    }

    /// Whether there are some, and a connection with `available` channels has them all.
    pub fn fit(self, available: u8) -> bool {
        self.count > 0
            && self
                .first
                .checked_add(self.count)
                .is_some_and(|end| end <= available)
    }
}

/// The most of each thing: what a room allows, or what one end can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Limits {
    pub members: u32,
    pub state: u32,
    pub message: u32,
}

impl Limits {
    /// What an end with this storage can hold, when a host with `config` carries its messages.
    pub fn new(members: usize, state: usize, message: usize, config: &Config) -> Self {
        let narrow = |n: usize| u32::try_from(n).unwrap_or(u32::MAX);
        Self {
            members: narrow(members),
            state: narrow(state.min(config.max_message.saturating_sub(MAX_HEAD))),
            message: narrow(message.min(config.max_message.saturating_sub(MAX_ENVELOPE))),
        }
    }

    pub fn min(self, other: Self) -> Self {
        Self {
            members: self.members.min(other.members),
            state: self.state.min(other.state),
            message: self.message.min(other.message),
        }
    }

    pub fn cover(self, other: Self) -> bool {
        self.min(other) == other
    }
}

/// A room's identity and rules, which its founder sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct RoomParams {
    pub game: u32,
    pub name: Label,
    pub listed: bool,
    pub channels: Channels,
    pub limits: Limits,
    /// Whether members other than the authority may send to one another.
    pub forwarding: bool,
    pub reconnect_millis: u32,
}

impl RoomParams {
    pub fn reconnect(&self) -> Duration {
        Duration::from_millis(self.reconnect_millis.into()).min(MAX_RECONNECT)
    }
}

/// The parameters with which a member would found a room, and how many members it can keep track of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub(super) struct Offer {
    pub params: RoomParams,
    pub roster: u32,
}

impl Offer {
    pub fn new(
        config: &RoomConfig,
        members: usize,
        state: usize,
        host: &Config,
    ) -> Result<Self, OpenError> {
        let out_of_range = |setting, min, max| Err(OpenError::OutOfRange { setting, min, max });
        let capacity = config.capacity.unwrap_or(members);
        if !(2..=members).contains(&capacity) {
            return out_of_range("capacity", 2, members);
        }
        let (first, count) = config
            .channels
            .unwrap_or((0, host.channels.min(DEFAULT_CHANNELS)));
        let channels = Channels { first, count };
        if !channels.fit(host.channels) {
            return out_of_range("channels", 1, host.channels.saturating_sub(first).into());
        }
        let params = RoomParams {
            game: config.game,
            name: config.name,
            listed: config.listed,
            channels,
            limits: Limits::new(capacity, state, config.max_message, host),
            forwarding: config.forwarding,
            reconnect_millis: config.reconnect.min(MAX_RECONNECT).as_millis() as u32,
        };
        Ok(Self {
            params,
            roster: u32::try_from(members).unwrap_or(u32::MAX),
        })
    }

    /// Whether whoever makes this offer can take part in a room with the parameters `room`.
    pub fn suits(&self, room: &RoomParams) -> Result<(), Refusal> {
        let RoomParams {
            game,
            channels,
            limits,
            ..
        } = self.params;
        if game != room.game {
            Err(Refusal::OtherGame)
        } else if channels.first != room.channels.first || channels.count < room.channels.count {
            Err(Refusal::OtherChannels)
        } else if !(Limits {
            members: self.roster,
            ..limits
        })
        .cover(room.limits)
        {
            Err(Refusal::TooLarge)
        } else {
            Ok(())
        }
    }
}
