//! Turning on compression, encryption and error correction.

use super::Host;
use crate::address::Address;
use crate::error::EnableError;

#[cfg(feature = "compression")]
impl<'m, A: Address> Host<'m, A> {
    /// Compresses datagrams with `compressor`. Every peer must use the same algorithm.
    #[cfg(feature = "alloc")]
    pub fn set_compressor(&mut self, compressor: impl crate::wire::Compressor + Send + 'm) {
        self.engine.layers.compression.own(compressor);
    }

    /// Compresses datagrams with `compressor`, without an allocator.
    pub fn lend_compressor(
        &mut self,
        compressor: &'m mut (dyn crate::wire::Compressor + Send + 'm),
        scratch: &'m mut [u8; crate::wire::MAX_MTU],
    ) {
        self.engine.layers.compression.borrow(compressor, scratch);
    }
}

#[cfg(feature = "encryption-core")]
impl<'m, A: Address> Host<'m, A> {
    /// Encrypts every connection from now on, accepted or dialled, and refuses any other.
    /// The [module's page](crate::secure) has an example.
    #[cfg(feature = "alloc")]
    pub fn set_encryption(
        &mut self,
        encryption: crate::secure::Encryption,
    ) -> Result<(), EnableError> {
        self.enable_encryption(|config| crate::layers::KeyStore::allocate(encryption, config))
    }

    /// Encrypts every connection from now on, without an allocator.
    pub fn lend_encryption<const PEERS: usize, const TOKENS: usize, const MTU: usize>(
        &mut self,
        encryption: crate::secure::Encryption,
        memory: &'m mut crate::EncryptionMemory<PEERS, TOKENS, MTU>,
    ) -> Result<(), EnableError> {
        self.enable_encryption(|config| crate::layers::KeyStore::lent(encryption, config, memory))
    }

    fn enable_encryption(
        &mut self,
        keys: impl FnOnce(&crate::Config) -> Result<crate::layers::KeyStore<'m>, EnableError>,
    ) -> Result<(), EnableError> {
        // New keys would come with an empty memory of spent tokens.
        if self.engine.layers.keys.is_some() {
            return Err(EnableError::InUse);
        }
        self.check_unused()?;
        self.engine.layers.keys = Some(keys(self.config())?);
        self.engine.resources.settings.requires_encryption = true;
        Ok(())
    }

    /// The user that the peer's connect token named, if the host requires tokens.
    pub fn user(&self, peer: crate::PeerId) -> Option<u64> {
        self.identity(peer).map(|identity| identity.user())
    }

    /// The host's keys, to replace them while it runs.
    pub fn encryption_mut(&mut self) -> Option<&mut crate::secure::Encryption> {
        Some(self.engine.layers.keys.as_mut()?.encryption_mut())
    }

    /// The user and the payload of the peer's connect token, if the host requires tokens.
    pub fn identity(&self, peer: crate::PeerId) -> Option<crate::Identity> {
        self.engine
            .layers
            .keys
            .as_ref()?
            .identity(self.engine.slots().slot_of(peer).ok()?)
    }
}

#[cfg(feature = "fec")]
impl<'m, A: Address> Host<'m, A> {
    /// Uses forward error correction with every peer that has it on too. Each connection takes
    /// three MTUs of memory for each repair in a group.
    #[cfg(feature = "alloc")]
    pub fn set_fec(&mut self, fec: crate::Fec) -> Result<(), EnableError> {
        self.check_unused()?;
        self.enable_repairs(crate::layers::Repairs::allocate(fec, self.config())?);
        Ok(())
    }

    /// Uses forward error correction, without an allocator.
    pub fn lend_fec<const PEERS: usize, const REPAIRS: usize, const MTU: usize>(
        &mut self,
        fec: crate::Fec,
        memory: &'m mut crate::FecMemory<PEERS, REPAIRS, MTU>,
    ) -> Result<(), EnableError> {
        self.check_unused()?;
        self.enable_repairs(crate::layers::Repairs::lent(fec, self.config(), memory)?);
        Ok(())
    }

    fn enable_repairs(&mut self, repairs: crate::layers::Repairs<'m>) {
        self.engine.resources.settings.most_repairs = Some(repairs.most());
        self.engine.layers.repairs = crate::features::IfFec::new(Some(repairs));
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
