//! A host's compressor, if it has one, and the room that it works in.

#[cfg(feature = "compression")]
pub(crate) use enabled::Compression;

#[cfg(feature = "compression")]
mod enabled {
    use crate::store::{Storage, Table};
    use crate::wire::Compressor;

    #[derive(Default)]
    pub(crate) struct Compression<'m>(
        Option<(Storage<'m, dyn Compressor + Send + 'm>, Table<'m, u8>)>,
    );

    impl<'m> Compression<'m> {
        pub(crate) fn new(
            compressor: Storage<'m, dyn Compressor + Send + 'm>,
            scratch: Table<'m, u8>,
        ) -> Self {
            Self(Some((compressor, scratch)))
        }

        #[inline]
        pub(crate) fn is_on(&self) -> bool {
            self.0.is_some()
        }

        /// The compressed form, if that is shorter.
        #[inline]
        pub(crate) fn pack(&mut self, commands: &[u8]) -> Option<&[u8]> {
            let (compressor, scratch) = self.0.as_mut()?;
            let output = scratch.get_mut(..commands.len().checked_sub(1)?)?;
            let len = compressor.compress(commands, output)?;
            output.get(..len).filter(|packed| !packed.is_empty())
        }

        pub(crate) fn unpack(&mut self, packed: &[u8]) -> Option<&[u8]> {
            let (compressor, scratch) = self.0.as_mut()?;
            let len = compressor.decompress(packed, scratch)?;
            scratch.get(..len).filter(|commands| !commands.is_empty())
        }
    }
}

#[cfg(not(feature = "compression"))]
#[derive(Default)]
pub(crate) struct Compression<'m>(core::marker::PhantomData<&'m ()>);

#[cfg(not(feature = "compression"))]
impl Compression<'_> {
    pub(crate) fn is_on(&self) -> bool {
        false
    }

    pub(crate) fn pack(&mut self, _commands: &[u8]) -> Option<&[u8]> {
        None
    }

    pub(crate) fn unpack(&mut self, _packed: &[u8]) -> Option<&[u8]> {
        None
    }
}
