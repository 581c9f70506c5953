//! The sensor on embassy, with the `senet` command as its server and its operators.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use senet_tests::libenet::PATIENCE;
use senet_tests::rig::{Board, workout};
use serde_json::Value;

fn senet(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("SENET").expect("$SENET names the senet command"));
    command
        .args(arguments.split(' '))
        .current_dir(env!("CARGO_TARGET_TMPDIR"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// Killed when dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The messages that pass through the server.
struct Lines(Receiver<String>);

impl Lines {
    fn of(server: &mut Child) -> Self {
        let events = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let mut lines = events.filter_map(|line| {
            let event: Value = serde_json::from_str(&line).unwrap();
            String::from_utf8(hex::decode(event["hex"].as_str()?).unwrap()).ok()
        });
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Self(receiver)
    }

    /// Skips to the next one that starts with `start`.
    fn next(&self, start: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        std::iter::from_fn(|| {
            self.0
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
                .ok()
        })
        .find(|line| line.starts_with(start))
        .unwrap_or_else(|| panic!("the sensor never said {start:?}"))
    }

    /// The seconds and the wake-ups of the next report.
    fn report(&self) -> [u32; 2] {
        let line = self.next("report:");
        let mut numbers = line.split(' ').filter_map(|word| word.parse().ok());
        [(); 2].map(|()| numbers.next().unwrap())
    }
}

#[test]
fn it_sleeps_between_reports_answers_during_an_update_and_returns_after_a_reboot() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let _ = fs::remove_file(directory.join("sensor.key"));
    let public_key =
        String::from_utf8(senet("keygen sensor.key").output().unwrap().stdout).unwrap();
    let board = Board::start_with_key(&["--sensor"], public_key.as_bytes());
    let address = format!("127.0.0.1:{}", board.port());
    let serve =
        format!("serve --broadcast --key sensor.key --keep-alive 600s --json --bind {address}");
    let mut server = Running(senet(&serve).spawn().unwrap());
    let lines = Lines::of(&mut server.0);
    lines.next("online");

    // Its timer and the ack, and a repeat or two if this machine is busy.
    let [first, second] = [(); 2].map(|()| lines.report());
    assert!(
        second[0] - first[0] >= 4 && second[1] - first[1] <= 12,
        "{first:?}, {second:?}"
    );

    let connect = format!("connect {address} --server-key {}", public_key.trim());
    let mut operator = Running(senet(&format!("{connect} --channels 1")).spawn().unwrap());
    let mut command =
        |words: &str| writeln!(operator.0.stdin.as_mut().unwrap(), "{words}").unwrap();
    command("status");
    assert_eq!(lines.next("status:"), "status: ready, 0 bytes stored");

    let image = workout::payload(0, 256 * 1024);
    fs::write(directory.join("sensor.image"), &image).unwrap();
    assert!(
        senet(&format!("{connect} --channel 1 --file sensor.image"))
            .output()
            .unwrap()
            .status
            .success()
    );
    let mut answers_while_erasing = 0;
    let deadline = Instant::now() + PATIENCE;
    loop {
        command("status");
        let status = lines.next("status:");
        answers_while_erasing += usize::from(status.contains("erasing"));
        if status.contains("262144 bytes") {
            break;
        }
        assert!(Instant::now() < deadline, "the update stands at {status:?}");
        thread::sleep(Duration::from_millis(100));
    }
    assert!(answers_while_erasing >= 6, "{answers_while_erasing}");
    assert!(board.storage() == image, "the stored image differs");

    command("reboot");
    lines.next("online");
    let [seconds, _] = lines.report();
    assert!(seconds < second[0] + 6, "it has been up for {seconds} s");
    command("status");
    assert_eq!(lines.next("status:"), "status: ready, 0 bytes stored");
}
