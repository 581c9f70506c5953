//! What a host keeps for error correction and encryption.
//!
//! Both work on whole finished datagrams, which they put in an *envelope*: two bytes of header,
//! the content, and with encryption a seal. The rest of the transport sees only a smaller MTU.

#[cfg(any(feature = "encryption", feature = "fec"))]
mod content;
#[cfg(all(test, feature = "encryption", feature = "fec"))]
mod golden;
#[cfg(feature = "fec")]
mod repairs;
#[cfg(feature = "encryption")]
mod vault;

use core::marker::PhantomData;

#[cfg(any(feature = "encryption", feature = "fec"))]
pub(super) use content::{Content, is_envelope};
#[cfg(feature = "fec")]
pub use repairs::FecMemory;
#[cfg(feature = "fec")]
pub(super) use repairs::Repairs;
#[cfg(feature = "encryption")]
pub use vault::EncryptionMemory;
#[cfg(feature = "encryption")]
pub(super) use vault::{Keys, Vault};

use super::clock::Alarm;
use super::context::{Agreed, Terms};
use super::store::Gated;

const HAS_LAYERS: bool = cfg!(any(feature = "encryption", feature = "fec"));

/// The receiver's slot and session, as in any datagram.
pub(super) const HEADER_LEN: usize = 2;
/// How much longer a repair is than its longest datagram: a length, a label and a count.
const REPAIR_LEN: usize = 2 + 6 + 1;
/// The most that sealing adds to a datagram: the header, the content's kind, a number and a tag.
pub(super) const SEALING_LEN: usize = if cfg!(feature = "encryption") { 23 } else { 0 };

/// Takes no room unless a feature is on.
#[derive(Default)]
pub(crate) struct Layers<'m> {
    #[cfg(feature = "fec")]
    pub(crate) repairs: Option<Repairs<'m>>,
    #[cfg(feature = "encryption")]
    pub(crate) vault: Option<Vault<'m>>,
    memory: PhantomData<&'m ()>,
}

impl Layers<'_> {
    /// Whether every connection must be encrypted.
    #[inline]
    pub(crate) fn encrypts(&self) -> bool {
        #[cfg(feature = "encryption")]
        return self.vault.is_some();
        #[cfg(not(feature = "encryption"))]
        false
    }

    /// The most repairs for a group, if error correction is on.
    #[cfg(feature = "fec")]
    pub(crate) fn most_repairs(&self) -> Option<u8> {
        self.repairs.as_ref().map(Repairs::most)
    }

    /// Whether a dial would be encrypted exactly if the host or its options ask for that.
    #[cfg(feature = "encryption")]
    pub(crate) fn suit(&self, options: &crate::ConnectOptions) -> bool {
        match &self.vault {
            Some(vault) => options.server_key.is_some() || vault.own.shared_key.is_some(),
            None => options.server_key.is_none() && options.token.is_none(),
        }
    }

    /// How many slots are held by clients that have yet to be admitted.
    #[inline]
    pub(crate) fn applicants(&self) -> u16 {
        #[cfg(feature = "encryption")]
        return self.vault.as_ref().map_or(0, |vault| vault.applicants);
        #[cfg(not(feature = "encryption"))]
        0
    }

    /// Forgets a connection that has ended.
    pub(crate) fn clear(&mut self, _slot: u16) {
        #[cfg(feature = "fec")]
        if let Some(repairs) = &mut self.repairs {
            repairs.clear(_slot);
        }
        #[cfg(feature = "encryption")]
        if let Some(vault) = &mut self.vault {
            vault.clear(_slot);
        }
    }
}

impl Terms {
    #[inline]
    pub(crate) fn has_envelopes(&self) -> bool {
        HAS_LAYERS && (self.has(Agreed::Repair) || self.has(Agreed::Encryption))
    }

    /// How much shorter than the MTU a datagram must be, so that it and its repairs fit envelopes.
    pub(crate) fn envelope_len(&self) -> u16 {
        if !self.has_envelopes() {
            return 0;
        }
        let enclosing = if self.has(Agreed::Encryption) {
            SEALING_LEN
        } else {
            HEADER_LEN + 1
        };
        (enclosing + usize::from(self.has(Agreed::Repair)) * REPAIR_LEN) as u16
    }
}

/// When a connection has an envelope to send that holds no datagram.
pub(crate) type Errand = Gated<Pending, { HAS_LAYERS as usize }>;

#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Pending {
    pub(crate) alarm: Alarm,
    pub(crate) due: bool,
}

impl Errand {
    #[inline]
    pub(crate) fn is_due(&self) -> bool {
        self.get().is_some_and(|errand| errand.due)
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Alarm {
        self.get().map_or(Alarm::NEVER, |errand| errand.alarm)
    }

    #[inline]
    pub(crate) fn on_timer(&mut self, now: crate::Instant) {
        if let Some(errand) = self.get_mut() {
            errand.due |= errand.alarm.fire(now);
        }
    }
}
