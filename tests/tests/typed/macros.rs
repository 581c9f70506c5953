//! The macros in a user's crate: of an older edition, and with only a backend, renamed, to depend on.

use std::fs;
use std::path::Path;
use std::process::Command;

const FIXTURES: [(&str, &str); 3] = [
    ("correct", include_str!("fixtures/correct.rs")),
    ("bad_attributes", include_str!("fixtures/bad_attributes.rs")),
    ("bad_types", include_str!("fixtures/bad_types.rs")),
];

/// The compiler's messages for all the fixtures, one a line.
fn diagnostics() -> String {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("macro-user");
    fs::create_dir_all(package.join("src/bin")).unwrap();
    let manifest = format!(
        "[package]\nname = 'user'\nedition = '2021'\n[workspace]\n[dependencies]\n\
         net = {{ package = 'senet-embedded', path = {:?}, default-features = false, features = ['rpc'] }}\n",
        workspace.join("backend-embedded"),
    );
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::copy(workspace.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();
    for (name, source) in FIXTURES {
        fs::write(package.join(format!("src/bin/{name}.rs")), source).unwrap();
    }
    let output = Command::new(env!("CARGO"))
        .args([
            "check",
            "--offline",
            "--quiet",
            "--keep-going",
            "--color=never",
            "--message-format=short",
        ])
        .arg("--target-dir=target")
        .current_dir(&package)
        .output()
        .unwrap();
    String::from_utf8(output.stderr).unwrap()
}

/// A fixture's line that ends in `//~ text` must get a message with that text, and no other
/// may get an error or a warning.
#[test]
fn correct_use_compiles_silently_and_each_mistake_is_reported_on_its_own_line() {
    let diagnostics = diagnostics();
    for (name, source) in FIXTURES {
        for (number, line) in (1..).zip(source.lines()) {
            let place = format!("src/bin/{name}.rs:{number}:");
            let mut messages = diagnostics
                .lines()
                .filter(|message| message.starts_with(&place));
            let as_expected = match line.split_once("//~ ") {
                Some((_, text)) => messages.any(|message| message.contains(text)),
                None => messages.all(|message| message.contains(": note: ")),
            };
            assert!(as_expected, "{place} {line}\n\n{diagnostics}");
        }
    }
    assert!(!diagnostics.contains("\"correct\""), "{diagnostics}");
}
