//! A device and its server on the simulator, for what does not depend on a driver.

use std::time::Duration;

use senet_embedded::secure::{Encryption, SharedKey};
use senet_embedded::{Config, Host, PeerId};
use senet_proto::sim::{Conditions, HostNode, Network, NodeId, Program, Recorder};

pub fn host(config: Config, seed: u64, encrypted: bool) -> Host<'static> {
    let mut host = Host::new(config, seed).unwrap();
    if encrypted {
        let encryption = Encryption::new([seed as u8; 32]);
        host.set_encryption(encryption.with_shared_key(SharedKey::from_bytes([7; 32])))
            .unwrap();
    }
    host
}

pub fn round_trip(millis: u64) -> Conditions {
    Conditions::new().with_delay(Duration::from_millis(millis) / 2)
}

pub struct Pair<P> {
    pub net: Network,
    pub device: NodeId<HostNode<P>>,
    pub server: NodeId<HostNode<Recorder>>,
    pub to_server: PeerId,
    pub to_device: PeerId,
}

impl<P: Program> Pair<P> {
    pub fn connect(mut net: Network, [device, server]: [Host<'static>; 2], program: P) -> Self {
        let device = net.add(HostNode::new(device, program));
        let server = net.add(HostNode::new(server, Recorder::new()));
        let (to_server, to_device) = net.connect(device, server).expect("the device connects");
        net.run_for(Duration::from_secs(1));
        Self {
            net,
            device,
            server,
            to_server,
            to_device,
        }
    }

    /// The datagrams and the bytes so far, both ways together.
    pub fn traffic(&mut self) -> (u64, u64) {
        let up = self.net.link(self.device, self.server).stats();
        let down = self.net.link(self.server, self.device).stats();
        (up.sent + down.sent, up.sent_bytes + down.sent_bytes)
    }
}
