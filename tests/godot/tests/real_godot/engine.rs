//! A headless Godot, running one of the projects in `tests/godot`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{env, fs, thread};

use senet_std::godot::Version;

/// How long a test waits for what must happen. Generous, since the machine may be busy.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// The Godot under test, which `$GODOT` names.
#[derive(Debug)]
pub struct Engine {
    program: PathBuf,
    pub version: Version,
    /// Whether it uses the range coder unless told otherwise.
    pub compresses: bool,
}

impl Engine {
    pub fn get() -> &'static Self {
        static ENGINE: OnceLock<Engine> = OnceLock::new();
        ENGINE.get_or_init(|| {
            let program =
                PathBuf::from(env::var_os("GODOT").expect("$GODOT names a headless Godot"));
            let output = Command::new(&program)
                .arg("--version")
                .output()
                .expect("$GODOT runs");
            let text = String::from_utf8(output.stdout).unwrap();
            let numbers: Vec<u32> = text
                .split('.')
                .map_while(|part| part.parse().ok())
                .collect();
            let (version, compresses) = match numbers[..] {
                [3, minor, ..] => (Version::V3, minor >= 4),
                [4, ..] => (Version::V4, false),
                _ => panic!("$GODOT is version {text:?}"),
            };
            Self {
                program,
                version,
                compresses,
            }
        })
    }

    pub fn major(&self) -> &'static str {
        if self.version == Version::V3 {
            "3"
        } else {
            "4"
        }
    }

    /// Runs this version's project in `folder`, which is relative to the test crate.
    pub fn command(&self, folder: &str) -> Command {
        self.command_in(&format!("{folder}/godot{}", self.major()))
    }

    /// Runs the project that is `folder`.
    pub fn command_in(&self, folder: &str) -> Command {
        let project = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let mut command = Command::new(&self.program);
        command
            .arg("--path")
            .arg(project)
            .env("HOME", fresh_home())
            .env("LANG", "en_US.UTF-8");
        if self.version == Version::V4 {
            command.arg("--headless");
        }
        command
    }
}

/// Two Godots that start together fail to create the same settings folders, so each gets its own.
fn fresh_home() -> PathBuf {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    let number = STARTED.fetch_add(1, Ordering::Relaxed);
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("godot-{number}"));
    fs::create_dir_all(&home).unwrap();
    home
}

/// A child whose output comes as lines, and which ends with its test.
pub struct Process {
    child: Child,
    quit_file: PathBuf,
    sender: Sender<String>,
    pub lines: Receiver<String>,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let quit_file = fresh_home().join("quit");
        let _ = fs::remove_file(&quit_file);
        let spawned = command
            .env("QUIT_FILE", &quit_file)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        let process = Self {
            child,
            quit_file,
            sender,
            lines,
        };
        process.listen_to(stdout, "| ");
        process.listen_to(stderr, "| ");
        process
    }

    fn listen_to(&self, output: impl Read + Send + 'static, prefix: &'static str) {
        let sender = self.sender.clone();
        thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(format!("{prefix}{line}")))
        });
    }

    /// Has the game in `game/` leave in good order.
    pub fn quit(&self) {
        fs::write(&self.quit_file, "").unwrap();
    }

    /// Waits for each of these whole lines, in any order.
    #[track_caller]
    pub fn prints_without_errors(&self, lines: &[&str]) {
        let mut missing = lines.to_vec();
        while !missing.is_empty() {
            let line = self
                .lines
                .recv_timeout(TIMEOUT)
                .unwrap_or_else(|_| panic!("no {missing:?}"));
            println!("{line}");
            assert!(
                !line.contains("ERROR"),
                "{line} {:?}",
                self.lines.recv_timeout(TIMEOUT)
            );
            missing.retain(|&wanted| wanted != line);
        }
    }

    /// Waits for a line with `words` in it, and returns what follows them.
    pub fn prints(&self, words: &str) -> String {
        loop {
            let line = self
                .lines
                .recv_timeout(TIMEOUT)
                .unwrap_or_else(|_| panic!("no {words:?}"));
            println!("{line}");
            if let Some((_, rest)) = line.split_once(words) {
                return rest.into();
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A Godot that evaluates what it is sent. Its reports join its console's lines, which start with `|`.
pub struct Puppet {
    pub process: Process,
    control: TcpStream,
}

impl Puppet {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let process = Process::spawn(
            Engine::get()
                .command(".")
                .env("CONTROL_PORT", port.to_string()),
        );

        let (sender, accepted) = mpsc::channel();
        thread::spawn(move || sender.send(listener.accept().unwrap().0));
        let control = accepted.recv_timeout(TIMEOUT).unwrap_or_else(|_| {
            panic!(
                "Godot did not start: {:#?}",
                process.lines.try_iter().collect::<Vec<_>>()
            )
        });
        process.listen_to(control.try_clone().unwrap(), "");
        Self { process, control }
    }

    pub fn send(&mut self, expression: &str) {
        self.control
            .write_all(format!("{expression}\n").as_bytes())
            .unwrap();
    }
}
