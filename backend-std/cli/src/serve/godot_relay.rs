//! `serve --godot-relay`.

use anyhow::Result;
use senet_std::godot::{Relay, RelayEvent};
use senet_std::{Config, Event, Host};

use super::Mode;
use crate::output;

impl Mode for Relay {
    fn defaults(&self, config: Config) -> Config {
        config.with_channels(u8::MAX)
    }

    fn handle_event(&mut self, host: &mut Host, event: Event<'_>) -> Result<()> {
        // A room's name is all that keeps strangers out, so it is not printed.
        if let Some(RelayEvent::Refused(peer, reason)) = Relay::handle_event(self, host, event) {
            output::note(format_args!(
                "warning: turned away peer {}: {reason}",
                peer.index()
            ));
        }
        Ok(())
    }
}
