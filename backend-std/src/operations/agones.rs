//! The three calls that a game server makes to Agones's SDK server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{env, io};

const PORT_VARIABLE: &str = "AGONES_SDK_HTTP_PORT";
/// Well within Agones's default period of 5 s.
const INTERVAL: Duration = Duration::from_secs(1);
const SHUTDOWN_ATTEMPTS: usize = 3;

/// Tells Agones that the server is ready after its first [`beat`](Self::beat), that it is healthy for
/// as long as it beats, and that it is done when this is dropped.
#[derive(Debug)]
pub struct Agones {
    has_beaten: Arc<AtomicBool>,
    reporter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Agones {
    /// The SDK server that Agones names in the environment, if this process runs under it.
    pub fn from_env() -> io::Result<Option<Self>> {
        let Some(port) = env::var_os(PORT_VARIABLE) else {
            return Ok(None);
        };
        let port = port.to_str().and_then(|port| port.parse().ok());
        let port =
            port.ok_or_else(|| io::Error::other(format!("{PORT_VARIABLE} is no port number")))?;
        Self::at(port).map(Some)
    }

    /// The SDK server on this port of this machine. It may start later than the game server.
    pub fn at(port: u16) -> io::Result<Self> {
        let ((stop, stopped), has_beaten) = (mpsc::channel(), Arc::new(AtomicBool::new(false)));
        let flag = Arc::clone(&has_beaten);
        let thread = thread::Builder::new().name("senet agones".into());
        let reporter = Some((stop, thread.spawn(move || report(port, &flag, &stopped))?));
        Ok(Self {
            has_beaten,
            reporter,
        })
    }

    /// Says that the server's loop is running. Call it at least once a second; it does not block.
    pub fn beat(&self) {
        self.has_beaten.store(true, Ordering::Relaxed);
    }
}

impl Drop for Agones {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.reporter.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

fn report(port: u16, has_beaten: &AtomicBool, stopped: &Receiver<()>) {
    let config = ureq::Agent::config_builder()
        .timeout_global(Some(INTERVAL))
        .proxy(None);
    let agent = config.build().new_agent();
    let post = |call: &str| {
        let request = agent.post(format!("http://127.0.0.1:{port}/{call}"));
        let outcome = request.content_type("application/json").send("{}");
        outcome
            .inspect_err(|reason| tracing::warn!(call, %reason, "Agones did not answer"))
            .is_ok()
    };
    let mut is_ready = false;
    while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
        if has_beaten.swap(false, Ordering::Relaxed) {
            is_ready = is_ready || post("ready");
            post("health");
        }
    }
    _ = (0..SHUTDOWN_ATTEMPTS).any(|_| post("shutdown"));
}
