//! The twin of `encryption` for a build without it. No host has one, so every call folds away.

use core::convert::Infallible;
use core::marker::PhantomData;

use super::outcome::Outcome;
use crate::address::PackedRoute;
use crate::connection::Peer;
use crate::framing::Opened;
use crate::options::ConnectOptions;
use crate::wire::envelope::Content;

pub(crate) struct KeyStore<'m>(Infallible, PhantomData<&'m ()>);

impl KeyStore<'_> {
    pub(super) fn suits(_: Option<&Self>, _: &ConnectOptions) -> bool {
        true
    }

    pub(super) fn on_dial(&mut self, _: u16, _: &ConnectOptions) {
        match self.0 {}
    }

    pub(super) fn clear(&mut self, _: u16) {
        match self.0 {}
    }

    pub(super) fn remote_slot(&self, _: u16) -> Option<u16> {
        match self.0 {}
    }

    pub(super) fn vouches_for(&mut self, _: &mut Peer<'_, '_>) -> bool {
        match self.0 {}
    }

    pub(super) fn read_unsealed(&mut self, _: &mut Peer<'_, '_>, _: &Opened<'_>) {
        match self.0 {}
    }

    pub(super) fn read_sealed(
        &mut self,
        _: &mut Peer<'_, '_>,
        _: &PackedRoute,
        _: &[u8],
        _: impl FnOnce(&mut Peer<'_, '_>, Option<Content<'_>>),
    ) -> Outcome {
        match self.0 {}
    }

    pub(super) fn admit_by(_: &mut Peer<'_, '_>, _: &Opened<'_>) -> bool {
        false
    }

    pub(super) fn write_admission(&mut self, _: &mut Peer<'_, '_>, _: &mut [u8]) -> Option<usize> {
        match self.0 {}
    }

    pub(super) fn take_challenge(&mut self, _: u16) -> Option<[u8; 8]> {
        match self.0 {}
    }

    pub(super) fn seal(&mut self, _: u16, _: &mut [u8], _: usize) -> usize {
        match self.0 {}
    }
}
