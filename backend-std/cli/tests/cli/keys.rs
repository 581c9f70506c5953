//! `senet keygen`, `--key` and `--server-key`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use crate::support::{Senet, run};

/// The secret key's path, and the public key.
fn keygen(folder: &TempDir, name: &str) -> (String, String) {
    let path = folder.path().join(name).display().to_string();
    let made = run(&format!("keygen {path}"), b"").success();
    (path, made.text().strip_suffix('\n').unwrap().into())
}

#[test]
fn a_key_is_new_private_and_never_written_over() {
    let folder = TempDir::new().unwrap();
    let (path, public) = keygen(&folder, "key");
    let secret = fs::read_to_string(&path).unwrap();

    assert!(public.starts_with("senet-public-1:") && !public.contains('\n'));
    assert_ne!(keygen(&folder, "other").1, public);
    assert_eq!(
        fs::metadata(&path).unwrap().permissions().mode() & 0o777,
        0o600
    );
    run(&format!("keygen {path}"), b"").failure("exists");
    assert_eq!(fs::read_to_string(&path).unwrap(), secret);
    assert_eq!(
        run(&format!("keygen --public {path}"), b"")
            .success()
            .text()
            .trim(),
        public
    );
}

#[test]
fn a_server_with_a_key_serves_only_those_who_know_it() {
    let folder = TempDir::new().unwrap();
    let ((path, public), (_, other)) = (keygen(&folder, "key"), keygen(&folder, "other"));
    let (_server, address) = Senet::listening(&format!("serve --echo --key {path}"));

    let echoed = run(
        &format!("connect {address} --server-key {public} --expect 1"),
        b"hello\n",
    );
    assert_eq!(echoed.success().text(), "hello\n");
    run(
        &format!("ping {address} --server-key {public} --count 1"),
        b"",
    )
    .success();
    run(&format!("connect {address}"), b"").failure("--server-key");
    run(&format!("connect {address} --server-key {other}"), b"").failure("keys do not match");
}

#[test]
fn a_client_with_a_key_never_falls_back_to_plain() {
    let (_, public) = keygen(&TempDir::new().unwrap(), "key");
    let (_server, address) = Senet::listening("serve --echo");
    run(
        &format!("connect {address} --server-key {public}"),
        b"secret\n",
    )
    .failure("only one end");
    run(
        &format!("connect {address} --server-key {public} --classic"),
        b"",
    )
    .wrong_usage("--classic");
}

#[test]
fn a_key_in_the_wrong_place_is_refused_and_not_shown() {
    let folder = TempDir::new().unwrap();
    let (path, public) = keygen(&folder, "key");
    let secret = fs::read_to_string(&path).unwrap();
    let (_server, address) = Senet::listening("serve");

    let refused = run(
        &format!("connect {address} --server-key {}", secret.trim()),
        b"",
    );
    assert!(
        !refused
            .stderr
            .contains(secret.trim().rsplit(':').next().unwrap())
    );
    refused.wrong_usage("senet-public-1:");

    fs::write(&path, public).unwrap();
    run(&format!("serve --bind 127.0.0.1:0 --key {path}"), b"").failure("senet-secret-1:");
    run(
        &format!("serve --bind 127.0.0.1:0 --key {path}.missing"),
        b"",
    )
    .failure("senet keygen");
}
