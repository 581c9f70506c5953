//! Results that one task awaits and another supplies.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard, PoisonError};

use event_listener::Event as Signal;

use super::shared::EVERYONE;

pub(super) struct Outcomes<K, V> {
    table: Mutex<Table<K, V>>,
    changed: Signal,
}

struct Table<K, V> {
    /// An entry lives as long as its [`Expected`].
    awaited: HashMap<K, Option<V>>,
    closed: bool,
}

pub(super) struct Expected<'a, K: Eq + Hash, V> {
    outcomes: &'a Outcomes<K, V>,
    key: K,
}

impl<K: Eq + Hash, V> Outcomes<K, V> {
    pub fn new() -> Self {
        Self {
            table: Mutex::new(Table {
                awaited: HashMap::new(),
                closed: false,
            }),
            changed: Signal::new(),
        }
    }

    pub fn expect(&self, key: K) -> Expected<'_, K, V>
    where
        K: Copy,
    {
        self.lock().awaited.insert(key, None);
        Expected {
            outcomes: self,
            key,
        }
    }

    /// Returns whether somebody was waiting for it.
    pub fn settle(&self, key: K, value: V) -> bool {
        match self.lock().awaited.get_mut(&key) {
            Some(outcome @ None) => *outcome = Some(value),
            _ => return false,
        }
        self.changed.notify(EVERYONE);
        true
    }

    /// No more outcomes will come.
    pub fn close(&self) {
        self.lock().closed = true;
        self.changed.notify(EVERYONE);
    }

    fn lock(&self) -> MutexGuard<'_, Table<K, V>> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<K: Eq + Hash, V> Expected<'_, K, V> {
    /// The outcome, or `None` if it will never come.
    pub async fn wait(self) -> Option<V> {
        loop {
            let listener = {
                let mut table = self.outcomes.lock();
                let outcome = table.awaited.get_mut(&self.key).and_then(Option::take);
                if outcome.is_some() || table.closed {
                    return outcome;
                }
                self.outcomes.changed.listen()
            };
            listener.await;
        }
    }
}

impl<K: Eq + Hash, V> Drop for Expected<'_, K, V> {
    fn drop(&mut self) {
        self.outcomes.lock().awaited.remove(&self.key);
    }
}
