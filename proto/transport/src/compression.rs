//! A host's compressor, if it has one, and the room that it works in.

use crate::features::IfCompression;
use crate::storage::{Storage, Table};
use crate::wire::Compressor;

type AnyCompressor<'m> = Storage<'m, dyn Compressor + Send + 'm>;

pub(crate) struct Compression<'m>(IfCompression<Option<(AnyCompressor<'m>, Table<'m, u8>)>>);

impl<'m> Compression<'m> {
    pub(crate) fn none() -> Self {
        Self(IfCompression::new(None))
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn own(&mut self, compressor: impl Compressor + Send + 'm) {
        let scratch = alloc::vec![0; crate::wire::MAX_MTU].into();
        self.0 = IfCompression::new(Some((
            Storage::Owned(alloc::boxed::Box::new(compressor)),
            Storage::Owned(scratch),
        )));
    }

    pub(crate) fn borrow(
        &mut self,
        compressor: &'m mut (dyn Compressor + Send + 'm),
        scratch: &'m mut [u8],
    ) {
        self.0 = IfCompression::new(Some((Storage::Lent(compressor), Storage::Lent(scratch))));
    }

    pub(crate) fn is_on(&self) -> bool {
        self.0.get().is_some_and(Option::is_some)
    }

    /// The compressed form, if that is shorter.
    #[inline]
    pub(crate) fn pack(&mut self, commands: &[u8]) -> Option<&[u8]> {
        let (compressor, scratch) = self.0.get_mut()?.as_mut()?;
        let output = scratch.get_mut(..commands.len().checked_sub(1)?)?;
        let len = compressor.compress(commands, output)?;
        output.get(..len).filter(|packed| !packed.is_empty())
    }

    pub(crate) fn unpack(&mut self, packed: &[u8]) -> Option<&[u8]> {
        let (compressor, scratch) = self.0.get_mut()?.as_mut()?;
        let len = compressor.decompress(packed, scratch)?;
        scratch.get(..len).filter(|commands| !commands.is_empty())
    }
}
