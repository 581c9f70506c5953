//! A chat server: each line goes to everybody else. Takes the address to listen on.
//!
//! Join with `senet connect 127.0.0.1:7777`. Ctrl-C delivers what is queued, then closes.

use std::sync::Arc;
use std::time::Duration;

use senet_tokio::{Config, Connection, Delivery, Host, PeerId};
use tokio::sync::broadcast;

const LONGEST_LINE: usize = 1024;
const LINES_BEHIND: usize = 256;

/// Each line, with its author.
type Lines = broadcast::Sender<(PeerId, Arc<str>)>;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7777".into());
    let host = Host::bind(address, Config::new().with_max_message(2 * LONGEST_LINE))?;
    println!("listening on {}", host.local_addr());
    let lines = Lines::new(LINES_BEHIND);
    let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
    loop {
        tokio::select! {
            Some(member) = host.accept() => tokio::spawn(serve(member, lines.clone())),
            _ = &mut interrupt => break,
        };
    }
    if !host.shutdown(Duration::from_secs(5)).await {
        eprintln!("some members were cut off");
    }
    Ok(())
}

async fn serve(member: Connection, lines: Lines) {
    let mut heard = lines.subscribe();
    let name = member.remote_addr();
    let say = |line: String| _ = lines.send((member.id(), line.into()));
    say(format!("{name} joined"));
    loop {
        tokio::select! {
            message = member.recv() => {
                let Ok(message) = message else { break };
                let text = String::from_utf8_lossy(&message.payload).replace(char::is_control, " ");
                say(format!("{name}: {}", &text[..text.floor_char_boundary(LONGEST_LINE)]));
            }
            line = heard.recv() => {
                // A member who cannot keep up is dropped, and delays nobody.
                let Ok((author, line)) = line else { break member.disconnect_now(0) };
                if author != member.id() && member.send(0, Delivery::Reliable, line.as_bytes()).await.is_err() {
                    break;
                }
            }
        }
    }
    say(format!("{name} left"));
}
