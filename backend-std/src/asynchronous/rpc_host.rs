//! The async host whose remote calls can be awaited.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_lite::future;
use senet_proto::codec::{self, Decode};
use senet_proto::rpc::{
    self, Arguments, Call, CallError, Dispatch, NoReply, Party, RequestError, RequestId, Returns,
};
use senet_proto::{ConnectOptions, Event, PeerId};

use super::outcomes::Outcomes;
use super::{Disconnected, Endpoint, EventHost, Runtime, ServerAddress};
use crate::ConnectError;

/// An async host that runs an [`rpc::Endpoint`]: a task of its own serves incoming calls on the
/// handler `H`, and any task can await a request.
///
/// Dropping it closes each connection once its queued messages are acknowledged.
pub struct RpcHost<
    R,
    S,
    H,
    const PEERS: usize = 64,
    const REQUESTS: usize = 32,
    const BUFFER: usize = 4096,
>(Arc<Inner<R, rpc::Endpoint<PeerId, S, PEERS, REQUESTS, BUFFER>, H>>);

struct Inner<R, E, H> {
    host: EventHost<R>,
    /// Held from sending a request or a dial until it is awaited, so that its outcome cannot come first.
    calls: Mutex<(E, H)>,
    dials: Outcomes<PeerId, Result<(), Disconnected>>,
    replies: Outcomes<RequestId, Result<Vec<u8>, RequestError>>,
}

impl<R, E, H> Inner<R, E, H> {
    fn lock(&self) -> MutexGuard<'_, (E, H)> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What an [`RpcHost`] tells the program, beside the calls that it runs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Notice<'a> {
    /// An event that is not RPC's: a connection, its end, or a message on another channel.
    Host(Event<'a>),
    /// What became of an RPC message, such as a refused call or a mismatch of interfaces.
    Rpc(rpc::Event<'a, PeerId>),
}

/// Why an awaited request has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RpcError {
    /// It was not sent.
    #[error(transparent)]
    NotSent(#[from] CallError),
    /// It was sent, and failed.
    #[error(transparent)]
    Failed(#[from] RequestError),
}

impl<R, S, H, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize>
    RpcHost<R, S, H, PEERS, REQUESTS, BUFFER>
where
    R: Runtime,
    S: Dispatch<H, PeerId> + Send + 'static,
    H: Send + 'static,
{
    /// Takes over `host`, whose events must not have been taken, and spawns the serving task.
    ///
    /// The handler's methods and `notify` run in that task, one at a time. They should be brief, and
    /// must not use this host: a method makes further calls through its [`rpc::Context`]. If one
    /// panics, the host shuts down.
    pub fn new(
        host: EventHost<R>,
        endpoint: rpc::Endpoint<PeerId, S, PEERS, REQUESTS, BUFFER>,
        handler: H,
        mut notify: impl FnMut(&mut H, Notice<'_>) + Send + 'static,
    ) -> Self {
        let calls = Mutex::new((endpoint, handler));
        let inner = Arc::new(Inner {
            host,
            calls,
            dials: Outcomes::new(),
            replies: Outcomes::new(),
        });
        let server = Self(Arc::clone(&inner));
        R::spawn(async move {
            let _stop = OnDrop(|| {
                let _calls = server.0.lock();
                server.begin_shutdown(server.now());
                server.0.dials.close();
                server.0.replies.close();
            });
            let mut inbox = Vec::new();
            while let Some(event) = server.0.host.next_event(&mut inbox).await {
                server.handle_event(event, &mut notify);
            }
        });
        Self(inner)
    }

    /// Connects, and makes that peer the endpoint's server. Cancelling abandons the attempt.
    pub async fn connect(
        &self,
        address: impl Into<ServerAddress>,
        data: u32,
    ) -> Result<PeerId, ConnectError> {
        self.connect_with(address, ConnectOptions::new().with_data(data))
            .await
    }

    /// Like [`connect`](Self::connect), with options.
    pub async fn connect_with(
        &self,
        address: impl Into<ServerAddress>,
        options: ConnectOptions,
    ) -> Result<PeerId, ConnectError> {
        let addresses = address.into().resolve::<R>().await?;
        let (peer, outcome) = {
            let _calls = self.0.lock();
            let peer = self.0.host.dial(addresses, options)?;
            (peer, self.0.dials.expect(peer))
        };
        let abandon = OnDrop(|| _ = self.with_core(|core| core.disconnect_now(peer, 0)));
        outcome
            .wait()
            .await
            .ok_or(ConnectError::ShutDown)?
            .map_err(ConnectError::Failed)?;
        std::mem::forget(abandon);
        Ok(peer)
    }

    /// Sends a request and waits for its value, for at most `timeout`. The value must own its data.
    ///
    /// Cancelling stops the wait; the peer may still run the method.
    pub async fn request<T: for<'a> Decode<'a>>(
        &self,
        peer: PeerId,
        timeout: Duration,
        call: Call<impl Arguments, Returns<T>>,
    ) -> Result<T, RpcError> {
        let (id, outcome) = {
            let (endpoint, _) = &mut *self.0.lock();
            let id = endpoint
                .request(self.now(), &mut &**self, peer, timeout, call)?
                .id();
            (id, self.0.replies.expect(id))
        };
        let _cancel = OnDrop(|| self.0.lock().0.cancel(id));
        let replied = async {
            outcome
                .wait()
                .await
                .unwrap_or(Err(RequestError::Disconnected))
        };
        let timed_out = async {
            R::sleep(timeout).await;
            Err(RequestError::TimedOut)
        };
        let bytes = future::or(replied, timed_out).await?;
        Ok(codec::decode(&bytes).map_err(RequestError::from)?)
    }

    /// Sends a one-way call. See [`rpc::Endpoint::call_with`] for when it also runs here.
    pub fn call(
        &self,
        target: rpc::Target<PeerId>,
        call: Call<impl Arguments, impl NoReply>,
    ) -> Result<(), CallError> {
        let (endpoint, handler) = &mut *self.0.lock();
        endpoint.call_with(&mut &**self, handler, target, call)
    }

    /// Lends the handler to `action`, between two calls. It must not use this host.
    pub fn with_handler<T>(&self, action: impl FnOnce(&mut H) -> T) -> T {
        action(&mut self.0.lock().1)
    }

    fn handle_event(&self, event: Event<'_>, notify: &mut impl FnMut(&mut H, Notice<'_>)) {
        let (endpoint, handler) = &mut *self.0.lock();
        match event {
            Event::Connected { peer, .. } if self.0.dials.settle(peer, Ok(())) => {
                endpoint.set_server(Party::Peer(peer))
            }
            Event::Disconnected {
                peer, reason, data, ..
            } => {
                _ = self
                    .0
                    .dials
                    .settle(peer, Err(Disconnected { reason, data }))
            }
            _ => {}
        }
        let handled = endpoint.handle_event(&mut &**self, handler, event);
        if handled.is_none() || matches!(event, Event::Connected { .. }) {
            notify(handler, Notice::Host(event));
        }
        for event in handled
            .into_iter()
            .chain(std::iter::from_fn(|| endpoint.poll_event()))
        {
            match event {
                rpc::Event::Reply(reply) => {
                    _ = self
                        .0
                        .replies
                        .settle(reply.request, reply.outcome.map(<[u8]>::to_vec))
                }
                other => notify(handler, Notice::Rpc(other)),
            }
        }
    }
}

impl<R, S, H, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize> Drop
    for RpcHost<R, S, H, PEERS, REQUESTS, BUFFER>
{
    fn drop(&mut self) {
        self.0.host.close_all();
    }
}

impl<R, S, H, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize> Deref
    for RpcHost<R, S, H, PEERS, REQUESTS, BUFFER>
{
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.0.host
    }
}

impl<R, S, H, const PEERS: usize, const REQUESTS: usize, const BUFFER: usize> fmt::Debug
    for RpcHost<R, S, H, PEERS, REQUESTS, BUFFER>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RpcHost").field(&**self).finish()
    }
}

/// Runs however its scope ends, which includes the cancelling of a future.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
