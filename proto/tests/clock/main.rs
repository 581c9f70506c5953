//! Clock synchronisation and the tick timer, on virtual time.

mod accuracy;
mod messages;
mod pair;
mod ticks;

use senet_fixtures::outbox;
