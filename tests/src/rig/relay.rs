//! A lossy path to the board.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use senet_proto::sim::Rng;

/// Passes datagrams between one client at a time and the board, until it is dropped.
#[derive(Debug)]
pub struct Relay {
    port: u16,
    losses: Arc<Mutex<Losses>>,
}

#[derive(Debug)]
struct Losses {
    share: f64,
    /// Toward the board, and from it.
    counts: [usize; 2],
    dice: [Rng; 2],
}

impl Losses {
    fn roll(&mut self, from_board: bool) -> bool {
        let direction = usize::from(from_board);
        let lost = self.dice[direction].chance(self.share);
        self.counts[direction] += usize::from(lost);
        lost
    }
}

impl Relay {
    /// Loses this `share` of datagrams in each direction.
    pub fn start(board_port: u16, share: f64) -> Self {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
        socket
            .set_read_timeout(Some(Duration::from_millis(100)))
            .expect("the timeout is not zero");
        let port = socket.local_addr().expect("the socket is bound").port();
        let dice = [Rng::new(1), Rng::new(2)];
        let losses = Arc::new(Mutex::new(Losses {
            share,
            counts: [0; 2],
            dice,
        }));

        let shared = Arc::downgrade(&losses);
        let board = SocketAddr::from((Ipv4Addr::LOCALHOST, board_port));
        thread::spawn(move || {
            let mut client = None;
            let mut buffer = [0; 4096];
            while let Some(losses) = shared.upgrade() {
                let Ok((len, from)) = socket.recv_from(&mut buffer) else {
                    continue;
                };
                let to = if from == board {
                    client
                } else {
                    client = Some(from);
                    Some(board)
                };
                let lost = losses.lock().expect("no holder panics").roll(from == board);
                if !lost && let Some(to) = to {
                    // A failed send is one more loss.
                    let _ = socket.send_to(&buffer[..len], to);
                }
            }
        });
        Self { port, losses }
    }

    /// The port on 127.0.0.1 that clients dial.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Passes everything from now on. Panics unless it has lost datagrams in both directions.
    pub fn stop_losing(&self) {
        let mut losses = self.losses.lock().expect("no holder panics");
        assert!(
            !losses.counts.contains(&0),
            "too little was lost: {losses:?}"
        );
        losses.share = 0.0;
    }
}
