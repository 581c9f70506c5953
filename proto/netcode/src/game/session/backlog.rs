//! Reliable messages that the room has no space or no way for yet.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

use crate::game::GameRoom;
use crate::game::wire::Letter;
use crate::room::MemberId;
use senet_transport::{Host, SendError};

/// The most bytes that wait for one recipient on one channel.
const LIMIT: usize = 16 << 20;
const MESSAGE_COST: usize = 64;

/// A member, or with `None` whoever is the authority when a message can go.
pub(super) type Recipient = Option<MemberId>;

#[derive(Debug, Default)]
struct Queue {
    letters: VecDeque<Letter>,
    bytes: usize,
}

/// A recipient has more waiting for it than can be kept.
pub(super) struct Overflow;

#[derive(Debug, Default)]
pub(super) struct Backlog(BTreeMap<(Recipient, u8), Queue>);

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, to: Recipient, channel: u8) -> bool {
        self.0.contains_key(&(to, channel))
    }

    pub fn push(&mut self, to: Recipient, letter: Letter) -> Result<(), Overflow> {
        let queue = self.0.entry((to, letter.channel)).or_default();
        queue.bytes += letter.bytes.len() + MESSAGE_COST;
        queue.letters.push_back(letter);
        if queue.bytes > LIMIT {
            Err(Overflow)
        } else {
            Ok(())
        }
    }

    /// What waits for the authority, now that this machine is that.
    pub fn take_for_authority(&mut self) -> Vec<Letter> {
        let queues = self.0.extract_if(.., |(to, _), _| to.is_none());
        queues.flat_map(|(_, queue)| queue.letters).collect()
    }

    /// Sends what there is room for, and forgets what is for a member who has left.
    pub fn flush(&mut self, room: &mut GameRoom, host: &mut Host<'_>, authority: Option<MemberId>) {
        self.0.retain(|&(to, channel), queue| {
            let Some(member) = to.or(authority) else {
                return true;
            };
            while let Some(letter) = queue.letters.front() {
                match room.send(host, member, channel, letter.delivery, &letter.bytes) {
                    Ok(()) => queue.bytes -= letter.bytes.len() + MESSAGE_COST,
                    Err(SendError::Full) => return true,
                    Err(_) => return to.is_none(),
                }
                queue.letters.pop_front();
            }
            false
        });
    }
}
