//! Turning on encryption and error correction.

use super::Host;
#[cfg(feature = "encryption")]
use crate::layers::{EncryptionMemory, Vault};
#[cfg(feature = "fec")]
use crate::layers::{FecMemory, Repairs};
#[cfg(feature = "encryption")]
use crate::secure::Encryption;
use crate::{Address, EnableError};

#[cfg(feature = "encryption")]
impl<'m, A: Address> Host<'m, A> {
    /// Encrypts every connection from now on, accepted or dialled, and refuses any other.
    /// The [module's page](crate::secure) has an example.
    #[cfg(feature = "alloc")]
    pub fn set_encryption(&mut self, encryption: Encryption) -> Result<(), EnableError> {
        self.check_unencrypted()?;
        self.engine.shared.layers.vault = Some(Vault::allocate(encryption, self.config())?);
        Ok(())
    }

    /// Encrypts every connection from now on, without an allocator.
    pub fn lend_encryption<const PEERS: usize, const TOKENS: usize>(
        &mut self,
        encryption: Encryption,
        memory: &'m mut EncryptionMemory<PEERS, TOKENS>,
    ) -> Result<(), EnableError> {
        self.check_unencrypted()?;
        self.engine.shared.layers.vault = Some(Vault::lent(encryption, self.config(), memory)?);
        Ok(())
    }

    /// New keys would come with an empty memory of spent tokens.
    fn check_unencrypted(&self) -> Result<(), EnableError> {
        match self.engine.shared.layers.encrypts() {
            true => Err(EnableError::InUse),
            false => self.check_unused(),
        }
    }

    /// The user that the peer's connect token named, if the host requires tokens.
    pub fn user(&self, peer: crate::PeerId) -> Option<u64> {
        let slot = self.engine.slot_of(peer).ok()?;
        self.engine.shared.layers.vault.as_ref()?.keys[usize::from(slot)]
            .user
            .get()
    }
}

#[cfg(feature = "fec")]
impl<'m, A: Address> Host<'m, A> {
    /// Uses forward error correction with every peer that has it on too. Each connection takes
    /// three MTUs of memory for each repair in a group.
    #[cfg(feature = "alloc")]
    pub fn set_fec(&mut self, fec: crate::Fec) -> Result<(), EnableError> {
        self.check_unused()?;
        self.engine.shared.layers.repairs = Some(Repairs::allocate(fec, self.config())?);
        Ok(())
    }

    /// Uses forward error correction, without an allocator.
    pub fn lend_fec<const PEERS: usize, const REPAIRS: usize, const MTU: usize>(
        &mut self,
        fec: crate::Fec,
        memory: &'m mut FecMemory<PEERS, REPAIRS, MTU>,
    ) -> Result<(), EnableError> {
        self.check_unused()?;
        self.engine.shared.layers.repairs = Some(Repairs::lent(fec, self.config(), memory)?);
        Ok(())
    }
}

impl<A: Address> Host<'_, A> {
    fn check_unused(&self) -> Result<(), EnableError> {
        if !self.config().offers_extensions() {
            return Err(EnableError::NoExtensions);
        }
        if self.engine.has_connections() {
            return Err(EnableError::InUse);
        }
        Ok(())
    }
}
