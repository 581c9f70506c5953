//! The full-screen terminal that the playable demos share.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Color;
use ratatui::{DefaultTerminal, Frame};

use crate::interrupt::Interrupt;

const LOST: &str = "cannot use the terminal; add --headless to run without one";

/// What the player asks for. A terminal reports presses and repeats, but no releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// Up arrow or W.
    Up,
    /// Down arrow or S.
    Down,
    /// Left arrow or A.
    Left,
    /// Right arrow or D.
    Right,
    /// Any other character, in lower case.
    Char(char),
    /// Q, Escape, Ctrl-C, or a signal to end.
    Quit,
}

impl Key {
    fn from_event(event: KeyEvent) -> Option<Self> {
        let control = event.modifiers.contains(KeyModifiers::CONTROL);
        Some(match event.code {
            KeyCode::Up => Self::Up,
            KeyCode::Down => Self::Down,
            KeyCode::Left => Self::Left,
            KeyCode::Right => Self::Right,
            KeyCode::Esc => Self::Quit,
            KeyCode::Char(letter) => match (control, letter.to_ascii_lowercase()) {
                // In raw mode Ctrl-C is a key and no signal.
                (true, 'c') | (false, 'q') => Self::Quit,
                (true, _) => return None,
                (false, 'w') => Self::Up,
                (false, 's') => Self::Down,
                (false, 'a') => Self::Left,
                (false, 'd') => Self::Right,
                (false, other) => Self::Char(other),
            },
            _ => return None,
        })
    }
}

/// The terminal in raw mode on its alternate screen. Dropping it, or a panic, puts it back.
pub struct Screen {
    terminal: DefaultTerminal,
    interrupt: Interrupt,
}

impl Screen {
    /// Takes over the terminal, and the signals that would leave it in raw mode.
    pub fn open() -> Result<Self> {
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "playing needs a terminal; add --headless to let bots play without one"
        );
        // No wait outlasts a frame, so there is nothing to wake.
        let interrupt = Interrupt::on_signal(|| {})?;
        let terminal = ratatui::try_init()
            .inspect_err(|_| restore())
            .context(LOST)?;
        Ok(Self {
            terminal,
            interrupt,
        })
    }

    /// Draws one frame, at the terminal's present size.
    pub fn draw(&mut self, render: impl FnOnce(&mut Frame<'_>)) -> Result<()> {
        self.terminal.draw(render).context(LOST)?;
        Ok(())
    }

    /// The next key, or `None` once `deadline` has come and no key is waiting.
    pub fn poll_key(&mut self, deadline: Instant) -> Result<Option<Key>> {
        while !self.interrupt.is_requested() {
            if !event::poll(deadline.saturating_duration_since(Instant::now())).context(LOST)? {
                return Ok(None);
            }
            if let Event::Key(event) = event::read().context(LOST)?
                && !event.is_release()
                && let Some(key) = Key::from_event(event)
            {
                return Ok(Some(key));
            }
        }
        Ok(Some(Key::Quit))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // ratatui's panic hook has done it, and doing it again would overwrite the message.
        if !thread::panicking() {
            restore();
        }
    }
}

fn restore() {
    // It fails only when the terminal is gone.
    let _ = ratatui::try_restore();
}

/// The colour of the player with this index, from those that every terminal has.
pub fn player_colour(index: usize) -> Color {
    const COLOURS: [Color; 8] = [
        Color::LightGreen,
        Color::LightRed,
        Color::LightBlue,
        Color::LightYellow,
        Color::LightMagenta,
        Color::LightCyan,
        Color::White,
        Color::Yellow,
    ];
    COLOURS[index % COLOURS.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caps_lock_does_not_matter_and_control_does() {
        let key = |letter, held| Key::from_event(KeyEvent::new(KeyCode::Char(letter), held));
        assert_eq!(key('W', KeyModifiers::SHIFT), Some(Key::Up));
        assert_eq!(key('C', KeyModifiers::SHIFT), Some(Key::Char('c')));
        assert_eq!(key('c', KeyModifiers::CONTROL), Some(Key::Quit));
        assert_eq!(key('w', KeyModifiers::CONTROL), None);
    }
}
