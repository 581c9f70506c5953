//! The async host that hands out connections.

use std::marker::PhantomData;
use std::net::ToSocketAddrs;
use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, io};

use senet_proto::{Config, ConnectOptions, EnableError};

use super::dispatcher::Dispatcher;
use super::{Connection, Endpoint, Runtime, ServerAddress, driver};
use crate::{BindError, ConnectError, Socket, proto};

/// An async host whose connections are handles that can move to tasks of their own.
///
/// Dropping it refuses new connections and closes those not yet accepted. The others live on until
/// their handles are dropped. [`Endpoint`] has the rest of the operations, such as `shutdown`.
pub struct Host<R> {
    endpoint: Endpoint,
    runtime: PhantomData<fn() -> R>,
}

impl<R: Runtime> Host<R> {
    /// Makes a host that accepts and dials on `address`, and spawns its driver.
    ///
    /// `[::]:7777` serves IPv4 and IPv6, or IPv4 alone on a machine without IPv6.
    pub fn bind(address: impl ToSocketAddrs, config: Config) -> Result<Self, BindError> {
        Self::bind_with(address, config, |_| Ok(()))
    }

    /// Like [`bind`](Self::bind), but lends the core to `prepare` before the first datagram is read:
    /// for a filter, a compressor, encryption or error correction.
    pub fn bind_with(
        address: impl ToSocketAddrs,
        config: Config,
        prepare: impl FnOnce(&mut proto::Host<'static>) -> Result<(), EnableError>,
    ) -> Result<Self, BindError> {
        let (mut core, socket) = crate::server_parts(address, config)?;
        prepare(&mut core)?;
        Ok(Self::from_parts(core, socket)?)
    }

    /// Makes a host that only dials, over IPv4 or IPv6, from a port that the system picks.
    pub fn client(config: Config) -> Result<Self, BindError> {
        let (core, socket) = crate::client_parts(config)?;
        Ok(Self::from_parts(core, socket)?)
    }

    /// Joins a new core to a socket, for [`SocketOptions`](crate::SocketOptions) other than the
    /// defaults. The clock starts at zero.
    pub fn from_parts(core: proto::Host<'static>, socket: Socket) -> io::Result<Self> {
        let dispatcher = Dispatcher::new(core.config().peers);
        let endpoint = Endpoint(driver::start::<R>(core, socket, Some(dispatcher))?);
        Ok(Self {
            endpoint,
            runtime: PhantomData,
        })
    }

    /// Waits for the next incoming connection; `None` once the host has shut down. Safe to cancel.
    ///
    /// A connection is live, and collects messages, before it is accepted.
    pub async fn accept(&self) -> Option<Connection> {
        let shared = &self.endpoint.0;
        let connection = shared.when(&shared.arrival, |state| {
            let connection = state.dispatcher.as_mut().and_then(Dispatcher::accept);
            (connection.is_some() || state.is_stopped()).then_some(connection)
        });
        Some(Connection::new(Arc::clone(shared), connection.await?))
    }

    /// Connects, with `data` for the other end to see. Cancelling abandons the attempt.
    ///
    /// See [`Socket::connect`] for names with several addresses.
    pub async fn connect(
        &self,
        address: impl Into<ServerAddress>,
        data: u32,
    ) -> Result<Connection, ConnectError> {
        self.connect_with(address, ConnectOptions::new().with_data(data))
            .await
    }

    /// Like [`connect`](Self::connect), with options.
    pub async fn connect_with(
        &self,
        address: impl Into<ServerAddress>,
        options: ConnectOptions,
    ) -> Result<Connection, ConnectError> {
        let addresses = address.into().resolve::<R>().await?;
        let shared = &self.endpoint.0;
        let connection = {
            let mut state = shared.lock();
            let peer = state.dial(shared.clock.now(), addresses, options)?;
            state
                .dispatcher
                .as_mut()
                .expect("a host with connections has a dispatcher")
                .add(peer)
        };
        let connection = Connection::new(Arc::clone(shared), connection);
        connection
            .established()
            .await
            .map_err(ConnectError::Failed)?;
        Ok(connection)
    }
}

impl<R> Drop for Host<R> {
    fn drop(&mut self) {
        let state = &mut *self.endpoint.0.lock();
        state.closing = true;
        if let Some(dispatcher) = &mut state.dispatcher {
            dispatcher.stop_accepting(&mut state.core);
        }
    }
}

impl<R> Deref for Host<R> {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl<R> fmt::Debug for Host<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host").field(&self.endpoint).finish()
    }
}
