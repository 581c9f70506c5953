//! The public fields that programs read: their first values, and keeping them current.

use std::net::SocketAddrV4;
use std::time::Duration;
use std::{mem, ptr};

use senet_transport::wire::{MAX_WINDOW, MIN_WINDOW, NO_SLOT};
use senet_transport::{PeerInfo, Stats, Throttle};

use super::outgoing::Outgoing;
use crate::abi::{
    ENetHost, ENetOutgoingCommand, ENetPeer, LOSS_SCALE, MAX_PEERS, THROTTLE_SCALE, add, default,
    state,
};

/// How often a peer's `DataTotal` fields start again, in milliseconds.
const DATA_PERIOD: u32 = 1000;
/// The same for `packetsSent` and `packetsLost`.
const LOSS_PERIOD: u32 = 10_000;
/// The bytes a second that earn one more smallest window.
const WINDOW_STEP: u32 = 65_536;

/// Blank commands that stand in a peer's two lists while it has anything queued, and unacked.
/// Programs ask whether those lists are empty to learn that all has gone.
#[derive(Default)]
pub struct Markers([ENetOutgoingCommand; 2]);

pub fn set_up(host: &ENetHost, peers: &[ENetPeer], address: *const ENetHost) {
    host.peers.set(peers.as_ptr());
    host.peer_count.set(peers.len());
    host.mtu.set(default::MTU);
    host.duplicate_peers.set(MAX_PEERS);
    host.maximum_packet_size.set(default::MAX_PACKET);
    host.maximum_waiting_data.set(default::MAX_WAITING);
    host.dispatch_queue.clear();
    for (peer, index) in peers.iter().zip(0..) {
        peer.host.set(address);
        peer.incoming_peer_id.set(index);
        peer.incoming_session_id.set(u8::MAX);
        peer.outgoing_session_id.set(u8::MAX);
        peer.acknowledgements.clear();
        peer.sent_unreliable_commands.clear();
        peer.dispatched_commands.clear();
        reset(host, peer);
    }
}

/// Makes the peer disconnected. `data` and `address` stay, for the handler of its last event.
pub fn reset(host: &ENetHost, peer: &ENetPeer) {
    set_state(host, peer, state::DISCONNECTED);
    reset_queues(peer);
    peer.outgoing_peer_id.set(NO_SLOT);
    let throttle = Throttle::DEFAULT;
    let defaults = [
        (&peer.mtu, host.mtu.get()),
        (&peer.window_size, MAX_WINDOW),
        (&peer.packet_throttle, THROTTLE_SCALE),
        (&peer.packet_throttle_limit, THROTTLE_SCALE),
        (
            &peer.packet_throttle_interval,
            throttle.interval().as_millis() as u32,
        ),
        (&peer.packet_throttle_acceleration, throttle.acceleration()),
        (&peer.packet_throttle_deceleration, throttle.deceleration()),
        (&peer.ping_interval, default::PING_INTERVAL),
        (&peer.timeout_limit, default::TIMEOUT_LIMIT),
        (&peer.timeout_minimum, default::TIMEOUT_MINIMUM),
        (&peer.timeout_maximum, default::TIMEOUT_MAXIMUM),
        (&peer.round_trip_time, default::ROUND_TRIP),
        (&peer.last_round_trip_time, default::ROUND_TRIP),
        (&peer.lowest_round_trip_time, default::ROUND_TRIP),
    ];
    let zeros = [
        &peer.connect_id,
        &peer.event_data,
        &peer.incoming_bandwidth,
        &peer.outgoing_bandwidth,
        &peer.incoming_data_total,
        &peer.outgoing_data_total,
        &peer.last_send_time,
        &peer.last_receive_time,
        &peer.packet_loss_epoch,
        &peer.packets_sent,
        &peer.packets_lost,
        &peer.packet_loss,
        &peer.packet_loss_variance,
        &peer.packet_throttle_epoch,
        &peer.round_trip_time_variance,
        &peer.last_round_trip_time_variance,
        &peer.highest_round_trip_time_variance,
        &peer.reliable_data_in_transit,
    ];
    for (field, value) in defaults.into_iter().chain(zeros.map(|field| (field, 0))) {
        field.set(value);
    }
}

pub fn reset_queues(peer: &ENetPeer) {
    peer.channels.set(ptr::null());
    peer.channel_count.set(0);
    peer.total_waiting_data.set(0);
    peer.outgoing_commands.clear();
    peer.sent_reliable_commands.clear();
}

/// Whether a peer in this state is one of the host's `connectedPeers`.
pub fn is_connected(state: u32) -> bool {
    matches!(state, state::CONNECTED | state::DISCONNECT_LATER)
}

pub fn set_state(host: &ENetHost, peer: &ENetPeer, state: u32) {
    count_as(host, peer, is_connected(state));
    peer.state.set(state);
}

/// Adjusts the host's counts for a peer whose state is about to say `connected`.
pub fn count_as(host: &ENetHost, peer: &ENetPeer, connected: bool) {
    let change = isize::from(connected) - isize::from(is_connected(peer.state.get()));
    host.connected_peers
        .update(|count| count.wrapping_add_signed(change));
    if peer.incoming_bandwidth.get() != 0 {
        host.bandwidth_limited_peers
            .update(|count| count.wrapping_add_signed(change));
    }
}

pub fn publish_queues(peer: &ENetPeer, Markers([queued, unacked]): &Markers, outgoing: &Outgoing) {
    peer.outgoing_commands.set(
        outgoing
            .has_queued()
            .then_some(&queued.outgoing_command_list),
    );
    peer.sent_reliable_commands.set(
        outgoing
            .has_unacked()
            .then_some(&unacked.outgoing_command_list),
    );
}

/// Turns one connection's running figures into the peer's.
#[derive(Default)]
pub struct Publisher {
    earlier: Stats,
    data_epoch: u32,
    loss_at_epoch: u32,
}

impl Publisher {
    pub fn publish(
        &mut self,
        host: &ENetHost,
        peer: &ENetPeer,
        info: &PeerInfo<SocketAddrV4>,
        stats: Stats,
    ) {
        peer.packet_throttle.set(info.throttle.into());
        peer.packet_loss
            .set((info.loss() * LOSS_SCALE as f32) as u32);
        publish_bandwidth(host, peer, info);
        publish_round_trip(peer, info, host.service_time.get());
        self.publish_counts(peer, stats, host.service_time.get());
    }

    fn publish_counts(&mut self, peer: &ENetPeer, stats: Stats, time: u32) {
        if time.wrapping_sub(self.data_epoch) >= DATA_PERIOD {
            self.data_epoch = time;
            peer.incoming_data_total.set(0);
            peer.outgoing_data_total.set(0);
        }
        if time.wrapping_sub(peer.packet_loss_epoch.get()) >= LOSS_PERIOD {
            let loss = peer.packet_loss.get();
            let change = mem::replace(&mut self.loss_at_epoch, loss).abs_diff(loss);
            peer.packet_loss_variance
                .update(|variance| variance - variance / 4 + change / 4);
            peer.packet_loss_epoch.set(time);
            peer.packets_sent.set(0);
            peer.packets_lost.set(0);
        }
        let earlier = mem::replace(&mut self.earlier, stats);
        let sendings = |stats: &Stats| stats.messages_sent + stats.pings_sent + stats.resends;
        add(&peer.packets_sent, sendings(&stats) - sendings(&earlier));
        add(&peer.packets_lost, stats.resends - earlier.resends);
        add(
            &peer.outgoing_data_total,
            stats.bytes_sent - earlier.bytes_sent,
        );
        add(
            &peer.incoming_data_total,
            stats.bytes_received - earlier.bytes_received,
        );
        if stats.bytes_sent > earlier.bytes_sent {
            peer.last_send_time.set(time);
        }
        if stats.bytes_received > earlier.bytes_received {
            peer.last_receive_time.set(time.max(1));
        }
    }
}

fn publish_bandwidth(host: &ENetHost, peer: &ENetPeer, info: &PeerInfo<SocketAddrV4>) {
    let theirs = info.remote_incoming_bandwidth;
    let change =
        isize::from(theirs != 0) - isize::from(peer.incoming_bandwidth.replace(theirs) != 0);
    if is_connected(peer.state.get()) {
        host.bandwidth_limited_peers
            .update(|count| count.wrapping_add_signed(change));
    }
    peer.outgoing_bandwidth.set(info.remote_outgoing_bandwidth);
    let limit = [theirs, host.outgoing_bandwidth.get()]
        .into_iter()
        .filter(|&limit| limit > 0)
        .min();
    let window = limit.map_or(MAX_WINDOW, |limit| limit / WINDOW_STEP * MIN_WINDOW);
    peer.window_size.set(window.clamp(MIN_WINDOW, MAX_WINDOW));
}

fn publish_round_trip(peer: &ENetPeer, info: &PeerInfo<SocketAddrV4>, time: u32) {
    let millis = |duration: Duration| (duration.as_secs_f32() * 1000.0).round() as u32;
    let (mean, variance) = (millis(info.round_trip).max(1), millis(info.jitter));
    peer.round_trip_time.set(mean);
    peer.round_trip_time_variance.set(variance);

    let (lowest, highest) = (
        &peer.lowest_round_trip_time,
        &peer.highest_round_trip_time_variance,
    );
    lowest.update(|lowest| lowest.min(mean));
    highest.update(|highest| highest.max(variance));
    let epoch = peer.packet_throttle_epoch.get();
    if epoch == 0 || time.wrapping_sub(epoch) >= peer.packet_throttle_interval.get() {
        peer.packet_throttle_epoch.set(time);
        peer.last_round_trip_time.set(lowest.replace(mean));
        peer.last_round_trip_time_variance
            .set(highest.replace(variance).max(1));
    }
}
