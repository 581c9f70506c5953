//! A progress bar on stderr, for transfers long enough to need one.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// A transfer shows once it has this much under way, for this long.
const LONG_SIZE: u64 = 64 << 10;
const LONG_TIME: Duration = Duration::from_millis(300);

const SENDING: &str = "sending {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} {eta}";
const RECEIVING: &str = "receiving {spinner} {bytes} {bytes_per_sec}";

/// What is under way, in bytes.
#[derive(Clone, Copy)]
pub struct Transfer {
    /// Handed to the host so far.
    pub offered: u64,
    /// The part of that which is not acked yet.
    pub queued: u64,
    /// Arrived since the last whole message.
    pub incoming: u64,
}

/// It draws only on a terminal, and leaves nothing behind.
pub struct Progress {
    bar: ProgressBar,
    busy_since: Option<Instant>,
    shown: Option<&'static str>,
}

impl Progress {
    pub fn new() -> Self {
        let bar = ProgressBar::hidden().with_finish(ProgressFinish::AndClear);
        Self {
            bar,
            busy_since: None,
            shown: None,
        }
    }

    /// A handle for whoever else writes to the terminal.
    pub fn bar(&self) -> ProgressBar {
        self.bar.clone()
    }

    pub fn update(
        &mut self,
        Transfer {
            offered,
            queued,
            incoming,
        }: Transfer,
    ) {
        let (template, position) =
            if queued >= LONG_SIZE || queued > 0 && self.shown == Some(SENDING) {
                (SENDING, offered.saturating_sub(queued))
            } else if incoming >= LONG_SIZE {
                (RECEIVING, incoming)
            } else {
                return self.hide();
            };
        if self.busy_since.get_or_insert_with(Instant::now).elapsed() < LONG_TIME {
            return;
        }
        if self.shown.replace(template) != Some(template) {
            self.bar.set_style(
                ProgressStyle::with_template(template).expect("the templates are valid"),
            );
            self.bar.set_length(offered);
            self.bar.reset();
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.update(|state| {
            state.set_len(offered);
            state.set_pos(position);
        });
    }

    pub fn hide(&mut self) {
        self.busy_since = None;
        if self.shown.take().is_some() {
            self.bar.finish_and_clear();
            self.bar.set_draw_target(ProgressDrawTarget::hidden());
        }
    }
}
