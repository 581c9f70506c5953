//! No command destroys an input or a key, and a failed one keeps the old output.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};

use tempfile::TempDir;

use crate::support::{Senet, Signal, command, run, socket};

fn paths<const N: usize>(folder: &TempDir, names: [&str; N]) -> [String; N] {
    names.map(|name| folder.path().join(name).display().to_string())
}

/// `text` as editors and shells save it.
fn encodings(text: &str) -> [Vec<u8>; 5] {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    [
        text.into(),
        crlf.into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        marked.into(),
    ]
}

#[test]
fn a_key_opens_and_is_never_overwritten_however_it_was_saved() {
    let folder = TempDir::new().unwrap();
    let [key] = paths(&folder, ["key"]);
    let public = run(&format!("keygen {key}"), b"").success().stdout;
    let (_server, address) = Senet::listening("serve --echo");

    for saved in encodings(&fs::read_to_string(&key).unwrap()) {
        fs::write(&key, &saved).unwrap();

        assert_eq!(
            run(&format!("keygen --public {key}"), b"").success().stdout,
            public
        );
        run(&format!("connect {address} --output {key}"), b"").wrong_usage("holds a key");
        run(
            &format!("proxy --bind 127.0.0.1:0 --to {address} --pcap {key}"),
            b"",
        )
        .wrong_usage("not a capture");
        run(&format!("demo lockstep --headless --record {key}"), b"").failure("not a replay");
        assert_eq!(fs::read(&key).unwrap(), saved);
    }
}

#[test]
fn a_public_key_may_keep_the_byte_order_mark_of_its_file() {
    let folder = TempDir::new().unwrap();
    let [key] = paths(&folder, ["key"]);
    let public = run(&format!("keygen {key}"), b"").success();
    let (_server, address) = Senet::listening(&format!("serve --key {key}"));

    run(
        &format!("connect {address} --server-key \u{feff}{}", public.text()),
        b"",
    )
    .success();
}

#[test]
fn an_input_is_not_the_output_under_any_name() {
    let folder = TempDir::new().unwrap();
    let [file, soft, hard] = paths(&folder, ["file", "soft", "hard"]);
    fs::write(&file, "precious").unwrap();
    symlink(&file, &soft).unwrap();
    fs::hard_link(&file, &hard).unwrap();
    let (_server, address) = Senet::listening("serve --echo");

    for output in [&file, &soft, &hard] {
        for input in [&format!("--file {file}"), "--file -", ""] {
            let mut connect = command(&format!("connect {address} {input} --output {output}"));
            Senet::spawn(connect.stdin(File::open(&file).unwrap()))
                .finish()
                .wrong_usage("overwrite");
        }
    }
    assert_eq!(fs::read(&file).unwrap(), b"precious");
}

#[test]
fn an_old_output_is_replaced_only_by_a_run_that_succeeds() {
    let folder = TempDir::new().unwrap();
    let [file, link, new] = paths(&folder, ["file", "link", "new"]);
    fs::write(&file, "precious").unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    let ((_server, address), (_socket, silent)) = (Senet::listening("serve --echo"), socket());

    let client = Senet::start(&format!(
        "connect {address} --json --expect 2 --output {link}"
    ))
    .feed(b"one");
    client.event("connected");
    client.event("message");
    client.stop(Signal::INT).failure("1 of 2");
    run(
        &format!("connect {silent} --timeout 100ms --output {new}"),
        b"",
    )
    .failure("no answer");
    assert_eq!(fs::read(&file).unwrap(), b"precious");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);

    run(
        &format!("connect {address} --expect 1 --output {link}"),
        b"two",
    )
    .success();
    assert_eq!(fs::read(&file).unwrap(), b"two");
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o640
    );
}

#[test]
fn a_capture_replaces_an_earlier_one_once_the_proxy_runs() {
    let folder = TempDir::new().unwrap();
    let [file] = paths(&folder, ["link.pcap"]);
    let earlier = fs::read("tests/cli/captures/plain.pcap").unwrap();
    fs::write(&file, &earlier).unwrap();
    let ((_taken, taken), (_server, to)) = (socket(), socket());

    run(
        &format!("proxy --bind {taken} --to {to} --pcap {file}"),
        b"",
    )
    .failure("cannot listen");
    assert_eq!(fs::read(&file).unwrap(), earlier);

    let _proxy = Senet::listening(&format!("proxy --to {to} --pcap {file}"));
    run(&format!("dump {file}"), b"").failure("in the 0 frames");
}
