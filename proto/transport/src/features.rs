//! The features that change the engine's inside. Here alone are they looked up.
//!
//! A part that a feature adds is wrapped in that feature's `If` type. Without the feature it takes
//! no room, and the code that uses it folds away.

pub(crate) const ADAPTIVE: bool = cfg!(feature = "adaptive");
pub(crate) const BATCHING: bool = cfg!(feature = "batching");
pub(crate) const CHECKSUM: bool = cfg!(feature = "checksum");
/// Whether there is netcode to share a host.
pub(crate) const CLAIMS: bool = cfg!(feature = "claims");
pub(crate) const COMPRESSION: bool = cfg!(feature = "compression");
pub(crate) const EXTENSIONS: bool = cfg!(any(feature = "extensions", feature = "encryption-core"));
pub(crate) const FEC: bool = cfg!(feature = "fec");
pub(crate) const PACING: bool = cfg!(feature = "pacing");
pub(crate) const SCALE: bool = cfg!(feature = "scale");
pub(crate) const STATS: bool = cfg!(feature = "stats");
pub(crate) const STREAMING: bool = cfg!(feature = "streaming");
/// Whether a server can check connect tokens.
pub(crate) const TOKENS: bool = cfg!(feature = "encryption");

/// Whether there are second ways of doing things that only save time. A chip has none by default.
pub(crate) const FAST_PATHS: bool = cfg!(any(feature = "alloc", feature = "batching"));
/// Whether a stock sender is kept alive and lent room when the pool is short. Likewise.
pub(crate) const HOLDING: bool = FAST_PATHS && ADAPTIVE;

pub(crate) type IfAdaptive<T> = Gated<T, { ADAPTIVE as usize }>;
pub(crate) type IfBatching<T> = Gated<T, { BATCHING as usize }>;
pub(crate) type IfClaims<T> = Gated<T, { CLAIMS as usize }>;
pub(crate) type IfCompression<T> = Gated<T, { COMPRESSION as usize }>;
pub(crate) type IfExtensions<T> = Gated<T, { EXTENSIONS as usize }>;
pub(crate) type IfFastPaths<T> = Gated<T, { FAST_PATHS as usize }>;
pub(crate) type IfFec<T> = Gated<T, { FEC as usize }>;
pub(crate) type IfHolding<T> = Gated<T, { HOLDING as usize }>;
pub(crate) type IfPacing<T> = Gated<T, { PACING as usize }>;
pub(crate) type IfScale<T> = Gated<T, { SCALE as usize }>;
pub(crate) type IfStats<T> = Gated<T, { STATS as usize }>;
pub(crate) type IfStreaming<T> = Gated<T, { STREAMING as usize }>;
pub(crate) type IfTokens<T> = Gated<T, { TOKENS as usize }>;

/// A `T` when `ON` is 1, and nothing when it is 0.
#[derive(Clone, Copy, Debug, bytemuck::Zeroable)]
pub(crate) struct Gated<T, const ON: usize>([T; ON]);

impl<T, const ON: usize> Gated<T, ON> {
    pub(crate) fn new(value: T) -> Self {
        let mut value = Some(value);
        Self(core::array::from_fn(|_| {
            value.take().expect("`ON` is at most 1")
        }))
    }

    pub(crate) fn get(&self) -> Option<&T> {
        self.0.first()
    }

    pub(crate) fn get_mut(&mut self) -> Option<&mut T> {
        self.0.first_mut()
    }
}
