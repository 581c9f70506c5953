//! Serving the process's metrics.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;
use std::{io, thread};

use metrics_exporter_prometheus::PrometheusBuilder;
use tiny_http::{Header, Response, Server};

/// From a tenth of a millisecond to a second, which suits ticks, round trips and shares of loss.
const BUCKETS: [f64; 13] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0,
];
/// Samples pile up until they are folded into the buckets.
const UPKEEP: Duration = Duration::from_secs(5);

/// Becomes the `metrics` crate's recorder, and serves it over HTTP at `address`, on any path, from a
/// thread of its own. Returns the address that it is bound to. Whoever can reach that can read it.
pub fn serve_metrics(address: SocketAddr) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind(address)?;
    let address = listener.local_addr()?;
    let server = Server::from_listener(listener, None).map_err(io::Error::other)?;
    let builder = PrometheusBuilder::new().set_buckets(&BUCKETS);
    let recorder = builder
        .and_then(PrometheusBuilder::install_recorder)
        .map_err(io::Error::other)?;
    let format: Header = "Content-Type: text/plain; version=0.0.4"
        .parse()
        .expect("it is a header");
    thread::Builder::new()
        .name("senet metrics".into())
        .spawn(move || {
            while let Ok(request) = server.recv_timeout(UPKEEP) {
                recorder.run_upkeep();
                if let Some(request) = request {
                    let response =
                        Response::from_string(recorder.render()).with_header(format.clone());
                    // A scraper that has hung up asks again.
                    request.respond(response).ok();
                }
            }
        })?;
    Ok(address)
}
