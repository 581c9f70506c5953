//! Running one test on every runtime.

use std::pin::pin;
use std::time::Duration;

use futures_lite::future;
use senet_tokio::asynchronous::Host;
pub use senet_tokio::asynchronous::Runtime;
use senet_tokio::{Config, Connection};

/// How long a test may take, though it should need milliseconds, so that it holds on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub const LOOPBACK: &str = "127.0.0.1:0";

/// Makes a test for each runtime out of each generic async function.
macro_rules! on_every_runtime {
    ($($(#[$attribute:meta])* $test:ident),* $(,)?) => {$(
        mod $test {
            use $crate::support::limited;

            #[tokio::test]
            $(#[$attribute])*
            async fn tokio_one_thread() {
                limited(super::$test::<senet_tokio::Tokio>()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            $(#[$attribute])*
            async fn tokio_many_threads() {
                limited(super::$test::<senet_tokio::Tokio>()).await;
            }

            #[test]
            $(#[$attribute])*
            fn async_std() {
                async_std::task::block_on(limited(super::$test::<senet_std::async_std::AsyncStd>()));
            }
        }
    )*};
}
pub(crate) use on_every_runtime;

/// Fails `test` when it hangs. The limit is looked at first, so that it cannot make up for a lost wake-up.
pub async fn limited(test: impl Future<Output = ()>) {
    let limit = async {
        async_std::task::sleep(PATIENCE).await;
        panic!("the test hung");
    };
    future::or(limit, test).await;
}

/// Polls `work` once and cancels it, as the losing branch of a `select!` is.
pub async fn poll_once<T>(work: impl Future<Output = T>) -> Option<T> {
    future::poll_once(pin!(work)).await
}

/// A few hundred kibibytes fill a peer's queues.
pub fn small() -> Config {
    Config::new()
        .with_max_message(64 << 10)
        .with_peer_memory(128 << 10)
}

pub fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

pub fn numbered(number: u32) -> Vec<u8> {
    number.to_be_bytes().repeat(250)
}

pub fn host<R: Runtime>(config: Config) -> Host<R> {
    Host::bind(LOOPBACK, config).unwrap()
}

/// A new client's connection to `server`, and the server's end of it.
pub async fn join<R: Runtime>(server: &Host<R>) -> (Connection, Connection) {
    let config = server.with_core(|core| *core.config());
    let dialled = host::<R>(config)
        .connect(server.local_addr(), 0)
        .await
        .unwrap();
    (dialled, server.accept().await.unwrap())
}
