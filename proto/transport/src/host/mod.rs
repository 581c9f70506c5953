//! The public face of the engine. Only this thin shell is generic over the address type.

mod connections;
mod inspect;
mod layers;
mod messages;
#[cfg(all(test, feature = "encryption", feature = "sim", feature = "stats"))]
mod tests;

use core::fmt;
use core::net::SocketAddr;

pub use inspect::{MemoryUse, PeerInfo, PeerState};

use crate::address::{Address, PackedRoute, Received, Route, Transmit};
use crate::claims::{Claims, Listener};
use crate::config::Config;
use crate::engine::{Engine, Memory, Tables};
use crate::error::{ConfigError, InboxTooSmall};
use crate::event::Event;
use crate::features::IfClaims;
use crate::memory::Budget;
use crate::receive::{Offered, Take};
use crate::storage::Storage;
use crate::time::Instant;

type Filter<'m, A> = dyn FnMut(A, u32) -> Result<(), u32> + Send + 'm;

/// One ENet endpoint that both accepts and dials. It does no I/O and reads no clock.
///
/// Feed it with [`handle_datagram`](Self::handle_datagram) and
/// [`handle_timeout`](Self::handle_timeout), drain it with [`poll_event`](Self::poll_event) and
/// [`poll_transmit`](Self::poll_transmit), and sleep until [`poll_timeout`](Self::poll_timeout).
/// Any order of calls is sound, and the same calls with the same seed give the same bytes.
///
/// A time up to a second before the latest counts as the latest. After a longer step back, as at the
/// wrap of a counter, the timers go on from the new time as if none had passed.
///
/// ```
/// # extern crate senet_transport as senet_proto;
/// use senet_proto::{Config, Delivery, Event, Host, Instant, Memory};
///
/// let config = Config::new().with_max_message(1024);
/// let (mut ours, mut theirs) = (Memory::<1, 2, 8192>::new(), Memory::<1, 2, 8192>::new());
/// // The hosts' addresses are their places in this array.
/// let mut hosts: [Host<u32>; 2] =
///     [Host::with_memory(&mut ours, config, 1)?, Host::with_memory(&mut theirs, config, 2)?];
/// let (now, mut inbox, mut outbox, mut heard) = (Instant::ZERO, [0; 1024], [0; 1200], Vec::new());
///
/// hosts[0].connect(now, 1, 0)?;
/// for turn in [0, 1, 0, 1] {
///     while let Some(event) = hosts[turn].poll_event(&mut inbox)? {
///         match event {
///             Event::Connected { peer, dialled: true, .. } => {
///                 hosts[turn].send(peer, 0, Delivery::Reliable, b"hello")?;
///             }
///             Event::Message { payload, .. } => heard.push(payload.to_vec()),
///             _ => {}
///         }
///     }
///     while let Some(transmit) = hosts[turn].poll_transmit(now, &mut outbox) {
///         hosts[transmit.route.remote as usize].handle_datagram(now, turn as u32, transmit.bytes);
///     }
/// }
/// assert_eq!(heard, [b"hello"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Host<'m, A = SocketAddr> {
    engine: Engine<'m>,
    filter: Option<Storage<'m, Filter<'m, A>>>,
    claims: IfClaims<Claims>,
    listener: IfClaims<Listener>,
}

#[cfg(feature = "alloc")]
impl<A: Address> Host<'_, A> {
    /// A host that allocates all its memory now, and touches only what it comes to use.
    ///
    /// On a public port `seed` must be unpredictable: it makes handshakes hard to forge.
    pub fn new(config: Config, seed: u64) -> Result<Self, ConfigError> {
        let mut budget = Budget::new(&config)?;
        loop {
            if let Some(tables) = Tables::allocate(&config, budget.bytes) {
                return Ok(Self::assemble(config, budget, tables, seed));
            }
            // A pool of default size is generous, and can do with less on a small machine.
            let smaller = config
                .memory
                .is_none()
                .then(|| config.with_memory(Some(budget.bytes as usize / 2)));
            budget = smaller
                .and_then(|config| Budget::new(&config).ok())
                .ok_or(ConfigError::OutOfMemory)?;
        }
    }

    /// A buffer for [`poll_event`](Self::poll_event) that fits any message. The system backs its
    /// pages only as messages reach them.
    pub fn inbox(&self) -> alloc::boxed::Box<[u8]> {
        alloc::vec![0; self.config().max_message.max(self.config().mtu)].into()
    }
}

impl<'m, A: Address> Host<'m, A> {
    /// A host in `memory`, whose sizes override `config`'s `peers`, `channels`, `memory` and
    /// `handshakes`. The pool must hold `max_message` twice, so lower that from its default.
    ///
    /// On a public port `seed` must be unpredictable: it makes handshakes hard to forge.
    #[inline(always)]
    pub fn with_memory<
        const PEERS: usize,
        const CHANNELS: usize,
        const POOL: usize,
        const HANDSHAKES: usize,
    >(
        memory: &'m mut Memory<PEERS, CHANNELS, POOL, HANDSHAKES>,
        config: Config,
        seed: u64,
    ) -> Result<Self, ConfigError> {
        let config = Config {
            peers: PEERS,
            channels: CHANNELS as u8,
            memory: Some(POOL),
            handshakes: HANDSHAKES,
            ..config
        };
        Ok(Self::assemble(
            config,
            Budget::new(&config)?,
            memory.lend(),
            seed,
        ))
    }

    #[inline(always)]
    fn assemble(config: Config, budget: Budget, tables: Tables<'m>, seed: u64) -> Self {
        Self {
            engine: Engine::new(config, budget, tables, seed),
            filter: None,
            claims: IfClaims::new(Claims::default()),
            listener: IfClaims::new(Listener::None),
        }
    }

    /// For rooms, which hold no host and so cannot otherwise know of one another.
    #[doc(hidden)]
    pub fn listener_mut(&mut self) -> Option<&mut Listener> {
        self.listener.get_mut()
    }

    /// The settings in force.
    pub fn config(&self) -> &Config {
        &self.engine.resources.settings.config
    }

    /// Takes in one datagram. This cannot fail: what is bad is counted and dropped.
    pub fn handle_datagram(
        &mut self,
        now: Instant,
        route: impl Into<Route<A>>,
        datagram: &[u8],
    ) -> Received {
        self.take_in(now, route.into(), datagram, None)
    }

    /// As [`handle_datagram`](Self::handle_datagram), but offers messages to `take` as they arrive, which
    /// saves queueing and copying them. `take` gets only [`Event::Message`], and says whether it has
    /// taken it.
    ///
    /// A message is offered only if it is its peer's next and that peer is not paused. So one that is
    /// declined waits for [`poll_event`](Self::poll_event), with all that come after it. Go on calling
    /// that, for those and for every other event. Without `alloc` or `batching`, none is offered.
    #[inline]
    pub fn handle_datagram_with(
        &mut self,
        now: Instant,
        route: impl Into<Route<A>>,
        datagram: &[u8],
        mut take: impl FnMut(Event<'_, A>) -> bool,
    ) -> Received {
        let mut take = |&Offered {
                            peer,
                            channel,
                            delivery,
                            payload,
                            arrived,
                        }: &Offered<'_>| {
            take(Event::Message {
                peer,
                channel,
                delivery,
                payload,
                arrived,
            })
        };
        self.take_in(now, route.into(), datagram, Some(&mut take))
    }

    #[inline]
    fn take_in(
        &mut self,
        now: Instant,
        route: Route<A>,
        datagram: &[u8],
        take: Option<Take<'_>>,
    ) -> Received {
        let mut filter = |address, data| {
            self.filter
                .as_mut()
                .map_or(Ok(()), |filter| filter(A::unpack(address), data))
        };
        self.engine
            .handle_datagram(now, &PackedRoute::new(route), datagram, &mut filter, take)
    }

    /// Acts on every deadline up to `now`. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.engine.handle_timeout(now);
    }

    /// Takes the next event. A message is copied into `inbox`, so the host is free to answer it.
    ///
    /// An inbox of [`Config::max_message`] bytes, or [`Config::mtu`] if streaming needs more,
    /// is never too small.
    pub fn poll_event<'b>(
        &mut self,
        inbox: &'b mut [u8],
    ) -> Result<Option<Event<'b, A>>, InboxTooSmall> {
        match self.engine.next_eventful() {
            Some(slot) => self.engine.take_event(slot, inbox),
            None => Ok(None),
        }
    }

    /// Whether [`poll_event`](Self::poll_event) has something.
    pub fn has_event(&mut self) -> bool {
        self.engine.next_eventful().is_some()
    }

    /// Writes the next datagrams to send. Call it until it gives `None`.
    ///
    /// An outbox shorter than twice [`Config::mtu`] gets one datagram at a time. A longer one may get
    /// up to 64, and 65,000 bytes, for segmentation offload or [`Transmit::datagrams`].
    ///
    /// # Panics
    ///
    /// If `outbox` is shorter than [`Config::mtu`].
    #[inline]
    pub fn poll_transmit<'b>(
        &mut self,
        now: Instant,
        outbox: &'b mut [u8],
    ) -> Option<Transmit<'b, A>> {
        assert!(
            outbox.len() >= self.config().mtu,
            "the outbox is shorter than the MTU"
        );
        let batch = self.engine.poll_transmit(now, outbox)?;
        Some(Transmit {
            route: batch.route.unpack(),
            bytes: &outbox[..batch.len],
            segment_size: batch.segment_size,
        })
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) and poll again, if no datagram comes
    /// first. It is not after the latest time given while a datagram or a new event is waiting.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.engine.poll_timeout()
    }

    /// When the next timer runs out, whatever is waiting. This is the deadline for a program that
    /// cannot send for now, which [`poll_timeout`](Self::poll_timeout) would keep awake.
    pub fn next_timer(&self) -> Option<Instant> {
        self.engine.next_timer()
    }
}

impl<A> fmt::Debug for Host<'_, A> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Host")
            .field("connections", &self.engine.slots().live())
            .field("config", &self.engine.resources.settings.config)
            .finish_non_exhaustive()
    }
}
