//! `senet` on a pseudo-terminal, with just enough of an emulator to read its screen.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::support::{Outcome, PATIENCE, Senet, command};

const SIZE: Winsize = Winsize {
    ws_row: 30,
    ws_col: 100,
    ws_xpixel: 0,
    ws_ypixel: 0,
};

pub struct Terminal {
    senet: Option<Senet>,
    keyboard: File,
    output: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub fn start(args: &str) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        pty::grantpt(&master).and(pty::unlockpt(&master)).unwrap();
        let name = pty::ptsname(&master, []).unwrap().into_string().unwrap();
        let tty = File::options().read(true).write(true).open(name).unwrap();
        tcsetwinsize(&tty, SIZE).unwrap();
        let senet = Senet::spawn(command(args).stdin(tty.try_clone().unwrap()).stdout(tty));

        let (keyboard, output) = (File::from(master), Arc::<Mutex<Vec<u8>>>::default());
        let (mut screen, written) = (keyboard.try_clone().unwrap(), Arc::clone(&output));
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(len @ 1..) = screen.read(&mut buffer) {
                written.lock().unwrap().extend(&buffer[..len]);
            }
        });
        Self {
            senet: Some(senet),
            keyboard,
            output,
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until the screen shows `words`, and returns the word that follows them.
    #[track_caller]
    pub fn wait_for(&self, words: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let screen = self.screen();
            if let Some((_, rest)) = screen.split_once(words) {
                return rest.split_whitespace().next().unwrap_or("").into();
            }
            assert!(Instant::now() < deadline, "no {words:?} in {screen}");
            thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    pub fn finish(&mut self) -> Outcome {
        self.senet.take().unwrap().finish()
    }

    /// The words on the screen, a space apart. Of the control codes, it knows moving the cursor.
    fn screen(&self) -> String {
        let output = String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned();
        let (mut cells, mut cursor) = (std::collections::BTreeMap::new(), (1, 1));
        for piece in output.split("\x1b[").skip(1) {
            let Some((code, text)) = piece.split_once(|c: char| c.is_ascii_alphabetic()) else {
                continue;
            };
            if let (Some((row, column)), b'H') =
                (code.split_once(';'), piece.as_bytes()[code.len()])
            {
                cursor = (row.parse::<u16>().unwrap(), column.parse::<u16>().unwrap());
            }
            for character in text.chars() {
                cells.insert(cursor, character);
                cursor.1 += 1;
            }
        }
        let mut text = String::new();
        for (&(row, column), &character) in &cells {
            if !cells.contains_key(&(row, column - 1)) {
                text.push(' ');
            }
            text.push(character);
        }
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
