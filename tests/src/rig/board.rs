//! The firmware, started through `run-qemu`.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

use crate::libenet::PATIENCE;
use serde_json::{Value, json};

use super::{Elf, script};

/// What cortex-m-rt fills the stack with at reset.
const PAINT: u8 = 0xCC;

/// A running board, which is stopped when dropped.
#[derive(Debug)]
pub struct Board {
    qemu: Child,
    port: u16,
    log: Receiver<String>,
    directory: PathBuf,
}

impl Board {
    /// Runs `run-qemu` with `arguments` on a free port, and waits until the firmware runs.
    pub fn start(arguments: &[&str]) -> Self {
        Self::start_with_key(arguments, &[])
    }

    /// As [`start`](Self::start), with these contents of a key file.
    pub fn start_with_key(arguments: &[&str], key: &[u8]) -> Self {
        let port = free_port();
        let directory = env::temp_dir().join(format!("senet-rig-{}-{port}", std::process::id()));
        fs::create_dir_all(&directory).expect("the temporary directory is writable");
        let monitor = directory.join("monitor");
        let mut command = Command::new(script("run-qemu"));
        if !key.is_empty() {
            fs::write(directory.join("key"), key).expect("the temporary directory is writable");
            command.arg("--key").arg(directory.join("key"));
        }
        let mut qemu = command
            .args(["--port", &port.to_string()])
            .args(arguments)
            .args([
                "--",
                "-qmp",
                &format!("unix:{},server=on,wait=off", monitor.display()),
            ])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .expect("run-qemu starts");

        let lines = BufReader::new(qemu.stdout.take().expect("stdout is piped")).lines();
        let (sender, log) = mpsc::channel();
        thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });

        let mut board = Self {
            qemu,
            port,
            log,
            directory,
        };
        while UnixStream::connect(&monitor).is_err() {
            assert_eq!(board.qemu.try_wait().ok(), Some(None), "run-qemu ended");
            thread::sleep(Duration::from_millis(50));
        }
        board.ask_qemu("query-status", json!({}));
        board
    }

    /// Its UDP port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Reads decoded log lines up to one that contains `text`, and returns that.
    pub fn log_line(&self, text: &str) -> String {
        std::iter::from_fn(|| self.log.recv_timeout(PATIENCE).ok())
            .find(|line| line.contains(text))
            .unwrap_or_else(|| panic!("the firmware never logged {text:?}"))
    }

    /// Whether `elf` is what the board was loaded with.
    pub fn runs(&self, elf: &Elf) -> bool {
        let loaded = self.ask_qemu("qom-get", json!({"path": "/machine", "property": "kernel"}));
        loaded.as_str().is_some_and(|path| elf.path() == path)
    }

    /// The most bytes of stack that `elf`, the running image, has used so far.
    pub fn stack_used(&self, elf: &Elf) -> usize {
        assert!(self.runs(elf), "the board runs another image");
        let (bottom, top) = (elf.address("_stack_end"), elf.address("_stack_start"));
        let stack = self.memory(bottom, top - bottom);
        let untouched = stack
            .chunks(4)
            .take_while(|word| *word == [PAINT; 4])
            .count()
            * 4;
        assert_ne!(untouched, 0, "the stack overflowed, or was never painted");
        stack.len() - untouched
    }

    /// What the board's store for updates holds.
    pub fn storage(&self) -> Vec<u8> {
        self.memory(0x2100_1000, 256 * 1024)
    }

    fn memory(&self, address: usize, len: usize) -> Vec<u8> {
        let file = self.directory.join("memory");
        self.ask_qemu(
            "pmemsave",
            json!({"val": address, "size": len, "filename": file}),
        );
        fs::read(file).expect("QEMU saved the memory")
    }

    fn ask_qemu(&self, command: &str, arguments: Value) -> Value {
        let monitor = UnixStream::connect(self.directory.join("monitor")).expect("QEMU runs");
        let hello = json!({"execute": "qmp_capabilities"});
        let request = json!({"execute": command, "arguments": arguments, "id": "request"});
        writeln!(&monitor, "{hello}\n{request}").expect("QEMU takes a command");
        let mut answer = serde_json::Deserializer::from_reader(&monitor)
            .into_iter::<Value>()
            .map_while(Result::ok)
            .find(|answer| answer["id"] == "request")
            .expect("QEMU answers");
        assert!(
            answer["error"].is_null(),
            "QEMU refused {request}: {answer}"
        );
        answer["return"].take()
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        // It may have ended already, which the test has then seen.
        let _ = self.qemu.kill();
        let _ = self.qemu.wait();
        let _ = fs::remove_dir_all(&self.directory);
    }
}

/// Free for TCP as well, which carries the UART.
fn free_port() -> u16 {
    loop {
        let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
        let address = tcp.local_addr().expect("the listener is bound");
        if UdpSocket::bind(address).is_ok() {
            return address.port();
        }
    }
}
