//! What one direction of a connection may and must deliver, stated without any protocol.

use std::collections::{BTreeMap, VecDeque};

use senet_proto::Delivery;

use crate::Message;

/// No test cuts a message this short into fragments or pieces.
const ALWAYS_WHOLE: usize = 100;

#[derive(Debug)]
struct Sent {
    message: Message,
    /// Whether it has to arrive.
    owed: bool,
}

#[derive(Debug, Default)]
struct Channel {
    /// These keep their order.
    ordered: VecDeque<Sent>,
    /// These come in any order.
    loose: Vec<Sent>,
}

/// The messages that were sent and have not arrived.
#[derive(Debug, Default)]
pub struct Model {
    channels: BTreeMap<u8, Channel>,
}

/// How an arrival broke the rules.
#[derive(Debug, PartialEq, Eq)]
pub enum Breach {
    /// It was never sent, came already, or was overtaken by a later one.
    Unexpected(Message),
    /// It overtook a reliable message.
    Overtook {
        /// What came.
        arrived: Message,
        /// What had to come first.
        missing: Message,
    },
}

impl Model {
    /// Notes a message that the sender accepted. One that may expire or be replaced is not owed.
    pub fn sent(&mut self, message: Message, withdrawable: bool) {
        let channel = self.channels.entry(message.channel).or_default();
        let owed = message.delivery.is_reliable() && !withdrawable;
        match message.delivery {
            Delivery::Reliable | Delivery::Unreliable => {
                channel.ordered.push_back(Sent { message, owed })
            }
            _ => channel.loose.push(Sent { message, owed }),
        }
    }

    /// Checks a message that the receiver was handed.
    pub fn received(&mut self, arrived: Message) -> Result<(), Breach> {
        let channel = self.channels.entry(arrived.channel).or_default();
        if let Some(index) = channel
            .loose
            .iter()
            .position(|sent| may_arrive_as(&sent.message, &arrived))
        {
            channel.loose.remove(index);
            return Ok(());
        }
        let Some(index) = channel
            .ordered
            .iter()
            .position(|sent| sent.message == arrived)
        else {
            return Err(Breach::Unexpected(arrived));
        };
        match channel
            .ordered
            .drain(..=index)
            .take(index)
            .find(|sent| sent.owed)
        {
            Some(sent) => Err(Breach::Overtook {
                arrived,
                missing: sent.message,
            }),
            None => Ok(()),
        }
    }

    /// The messages that have yet to arrive.
    pub fn owed(&self) -> impl Iterator<Item = &Message> {
        let all = self
            .channels
            .values()
            .flat_map(|channel| channel.ordered.iter().chain(&channel.loose));
        all.filter(|sent| sent.owed).map(|sent| &sent.message)
    }
}

/// Fragments and pieces do not say that their message was unsequenced or unordered.
fn may_arrive_as(sent: &Message, arrived: &Message) -> bool {
    let relabelled = sent.payload.len() > ALWAYS_WHOLE
        && sent.delivery.is_reliable() == arrived.delivery.is_reliable();
    sent.payload == arrived.payload && (sent.delivery == arrived.delivery || relabelled)
}

#[cfg(test)]
mod tests {
    use Delivery::{Reliable, ReliableUnordered, Unreliable, Unsequenced};

    use super::*;

    /// Whether messages sent with these deliveries may arrive in this order, and how many are owed.
    fn judge(sent: &[Delivery], order: &[usize]) -> Option<usize> {
        let message = |index: usize| Message::new(sent[index], index as u64, 8);
        let mut model = Model::default();
        (0..sent.len()).for_each(|index| model.sent(message(index), false));
        order
            .iter()
            .try_for_each(|&index| model.received(message(index)))
            .ok()?;
        Some(model.owed().count())
    }

    #[test]
    fn allows_what_each_delivery_allows() {
        assert_eq!(
            judge(&[Unreliable, Reliable, Unreliable, Reliable], &[1, 2]),
            Some(1)
        );
        assert_eq!(
            judge(&[Reliable, Unsequenced, Unsequenced], &[2, 1]),
            Some(1)
        );
        assert_eq!(
            judge(&[Reliable, ReliableUnordered, ReliableUnordered], &[2, 0]),
            Some(1)
        );
    }

    #[test]
    fn refuses_repeats_gaps_and_late_arrivals() {
        for delivery in [Reliable, ReliableUnordered, Unreliable, Unsequenced] {
            assert_eq!(judge(&[delivery], &[0, 0]), None);
        }
        assert_eq!(judge(&[Reliable, Reliable], &[1]), None);
        assert_eq!(judge(&[Reliable, Unreliable], &[1]), None);
        assert_eq!(judge(&[Unreliable, Unreliable], &[1, 0]), None);
    }
}
