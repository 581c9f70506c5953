//! What a node's script declares to the network.

use md5::{Digest, Md5};

use super::{Id, Transfer, Version};

/// Marks the number of a method that `Node.rpc_config()` registered.
const NODE_CONFIG_FLAG: u16 = 0x8000;

/// Godot 4's digest of a script's method names, in hexadecimal as it travels.
pub(super) type Checksum = [u8; 32];

/// A method that peers may call, or in Godot 3 a property that they may set.
///
/// | here | Godot 4 | Godot 3 |
/// |---|---|---|
/// | [`any_peer`](Self::any_peer) | `@rpc("any_peer")` | `remote` |
/// | [`authority`](Self::authority) | `@rpc("authority")` | `puppet` |
/// | [`master`](Self::master) | | `master` |
/// | [`with_call_local`](Self::with_call_local) | `"call_local"` | `remotesync`, `puppetsync`, `mastersync` |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Rpc {
    pub(super) name: &'static str,
    pub(super) transfer: Transfer,
    kind: Kind,
    mode: Mode,
    call_local: bool,
}

/// In the order in which they enter the checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
enum Kind {
    NodeConfig,
    Method,
    Property,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
enum Mode {
    Disabled,
    AnyPeer,
    Authority,
    Master,
}

impl Rpc {
    const fn new(name: &'static str, mode: Mode) -> Self {
        Self {
            name,
            transfer: Transfer::RELIABLE,
            kind: Kind::Method,
            mode,
            call_local: false,
        }
    }

    /// Any peer may call it.
    #[doc(alias = "remote")]
    pub const fn any_peer(name: &'static str) -> Self {
        Self::new(name, Mode::AnyPeer)
    }

    /// Only the node's authority may call it.
    #[doc(alias = "puppet")]
    pub const fn authority(name: &'static str) -> Self {
        Self::new(name, Mode::Authority)
    }

    /// Any peer may call it, and only the node's authority runs it.
    pub const fn master(name: &'static str) -> Self {
        Self::new(name, Mode::Master)
    }

    /// Every call to it is refused here. It can still be called on peers, and keeps its number.
    pub const fn disabled(name: &'static str) -> Self {
        Self::new(name, Mode::Disabled)
    }

    /// How our calls travel; reliably unless this is set. It need not match the peer's setting.
    pub const fn with_transfer(self, transfer: Transfer) -> Self {
        Self { transfer, ..self }
    }

    /// A caller that addresses itself runs it too: see [`Called`](super::Called).
    pub const fn with_call_local(self) -> Self {
        Self {
            call_local: true,
            ..self
        }
    }

    /// The game registers it with Godot 4's `Node.rpc_config()`, which numbers its methods apart.
    pub const fn with_node_config(self) -> Self {
        Self {
            kind: Kind::NodeConfig,
            ..self
        }
    }

    /// It is a property, for Godot 3's `rset`.
    pub const fn as_property(self) -> Self {
        Self {
            kind: Kind::Property,
            ..self
        }
    }

    pub(super) fn is_property(&self) -> bool {
        self.kind == Kind::Property
    }

    /// Whether `receiver` runs a call from `sender`.
    pub(super) fn allows(&self, sender: Id, receiver: Id, authority: Id) -> bool {
        match self.mode {
            Mode::Disabled => false,
            Mode::AnyPeer => true,
            Mode::Authority => sender == authority,
            Mode::Master => receiver == authority,
        }
    }

    /// Whether a caller that is among the addressees runs the call itself.
    pub(super) fn runs_on_caller(&self, version: Version, is_authority: bool) -> bool {
        self.call_local
            || self.stays_on_caller(is_authority)
            || (version == Version::V3 && self.mode == Mode::Authority && !is_authority)
    }

    /// Whether such a caller sends nothing, because no other peer would run the call.
    pub(super) fn stays_on_caller(&self, is_authority: bool) -> bool {
        self.mode == Mode::Master && is_authority
    }

    /// By kind, then by code point. Written out because `Ord` cannot be used in a constant.
    const fn precedes(&self, other: &Self) -> bool {
        if self.kind as u8 != other.kind as u8 {
            return (self.kind as u8) < other.kind as u8;
        }
        let (ours, theirs) = (self.name.as_bytes(), other.name.as_bytes());
        let mut at = 0;
        while at < ours.len() && at < theirs.len() && ours[at] == theirs[at] {
            at += 1;
        }
        at < theirs.len() && (at == ours.len() || ours[at] < theirs[at])
    }
}

/// The [`Rpc`]s of one node's script.
///
/// For Godot 4 list every one, inherited ones included, whether or not this side uses it: calls
/// travel as positions in the sorted list.
///
/// ```
/// # mod senet_proto { pub use {senet_godot as godot, senet_transport::*}; }
/// use senet_proto::godot::{Rpc, Script, Transfer};
///
/// static PLAYER: &Script = &Script::new([
///     Rpc::any_peer("steer").with_transfer(Transfer::UNRELIABLE_ORDERED),
///     Rpc::authority("explode").with_call_local(),
/// ]);
/// assert!(PLAYER.methods().eq(["explode", "steer"]));
/// ```
#[derive(Debug, PartialEq, Eq)]
pub struct Script<Rpcs: ?Sized = [Rpc]> {
    /// Stands in for `rpcs` in a script of `leak`, since safe code cannot size that at run time.
    leaked: &'static [Rpc],
    rpcs: Rpcs,
}

impl<const N: usize> Script<[Rpc; N]> {
    /// A script with these RPCs, in any order.
    ///
    /// # Panics
    ///
    /// If one is listed twice. In a `static` that is an error at compile time.
    pub const fn new(mut rpcs: [Rpc; N]) -> Self {
        const { assert!(N <= NODE_CONFIG_FLAG as usize, "too many RPCs") };
        let mut sorted = 1;
        while sorted < N {
            let mut at = sorted;
            while at > 0 && !rpcs[at - 1].precedes(&rpcs[at]) {
                assert!(rpcs[at].precedes(&rpcs[at - 1]), "an RPC is listed twice");
                rpcs.swap(at - 1, at);
                at -= 1;
            }
            sorted += 1;
        }
        Self { leaked: &[], rpcs }
    }
}

impl Script {
    /// As [`new`](Self::new), for a list that is made while the program runs. It is never freed.
    /// Of two RPCs with one name the later counts, as when a script overrides its parent.
    #[cfg(feature = "alloc")]
    pub fn leak(rpcs: impl IntoIterator<Item = Rpc>) -> &'static Self {
        let sorted: alloc::collections::BTreeMap<_, _> = rpcs
            .into_iter()
            .map(|rpc| ((rpc.kind as u8, rpc.name), rpc))
            .collect();
        let rpcs: alloc::vec::Vec<_> = sorted.into_values().collect();
        alloc::boxed::Box::leak(alloc::boxed::Box::new(Script {
            leaked: rpcs.leak(),
            rpcs: [],
        }))
    }

    fn rpcs(&self) -> &[Rpc] {
        if self.rpcs.is_empty() {
            self.leaked
        } else {
            &self.rpcs
        }
    }

    /// For a node without RPCs.
    pub const EMPTY: &'static Self = &Script {
        leaked: &[],
        rpcs: [],
    };

    /// The names of the methods, in Godot 4's order.
    pub fn methods(&self) -> impl Iterator<Item = &'static str> {
        self.rpcs()
            .iter()
            .filter(|rpc| !rpc.is_property())
            .map(|rpc| rpc.name)
    }

    pub(super) fn checksum(&self) -> Checksum {
        let digest = self
            .methods()
            .fold(Md5::new(), Md5::chain_update)
            .finalize();
        let mut checksum = Checksum::default();
        hex::encode_to_slice(digest, &mut checksum).expect("an MD5 digest has 32 digits");
        checksum
    }

    /// The method or property of this name, and its number in Godot 4.
    pub(super) fn by_name(&self, name: &str, is_property: bool) -> Option<(&Rpc, u16)> {
        let wanted = |rpc: &Rpc| rpc.name == name && rpc.is_property() == is_property;
        // A script's own entry comes later, and overrides one from `rpc_config()`.
        let at = self.rpcs().iter().rposition(wanted)?;
        let number = match at.checked_sub(self.node_config_len()) {
            Some(index) => index as u16,
            None => at as u16 | NODE_CONFIG_FLAG,
        };
        Some((&self.rpcs()[at], number))
    }

    pub(super) fn by_number(&self, number: u16) -> Option<&Rpc> {
        let (node_config, own) = self.rpcs().split_at(self.node_config_len());
        let list = if number & NODE_CONFIG_FLAG == 0 {
            own
        } else {
            node_config
        };
        list.get(usize::from(number & !NODE_CONFIG_FLAG))
            .filter(|rpc| !rpc.is_property())
    }

    fn node_config_len(&self) -> usize {
        self.rpcs()
            .partition_point(|rpc| rpc.kind == Kind::NodeConfig)
    }
}
