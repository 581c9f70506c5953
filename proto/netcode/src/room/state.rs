//! The state that an authority shares.

/// The newest copy known of the shared state.
#[derive(Debug, Default)]
pub(super) struct SharedState<const STATE: usize> {
    version: u32,
    bytes: heapless::Vec<u8, STATE>,
}

impl<const STATE: usize> SharedState<STATE> {
    pub fn version(&self) -> u32 {
        self.version
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_newer_than(&self, version: u32) -> bool {
        self.version.wrapping_sub(version).cast_signed() > 0
    }

    /// Takes `bytes` if they are newer and fit, and says whether it did.
    pub fn update(&mut self, version: u32, bytes: &[u8]) -> bool {
        version != self.version && !self.is_newer_than(version) && self.replace(version, bytes)
    }

    /// Takes `bytes` if they fit, and says whether it did.
    pub fn replace(&mut self, version: u32, bytes: &[u8]) -> bool {
        if bytes.len() > STATE {
            return false;
        }
        self.version = version;
        self.bytes.clear();
        self.bytes.extend_from_slice(bytes).is_ok()
    }
}
