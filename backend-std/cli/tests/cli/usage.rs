//! Flags that are wrong exit with 2, and say what is right.

use crate::support::run;

#[test]
fn help_and_version_go_to_stdout() {
    assert!(run("--help", b"").success().text().contains("proxy"));
    assert!(run("--version", b"").success().text().starts_with("senet "));
}

#[test]
fn wrong_usage_names_the_fix() {
    for (args, words) in [
        ("", "Usage"),
        ("serve --echo --broadcast", "cannot be used with"),
        ("serve --peers 4096", "4095"),
        ("serve --mtu 99", "576"),
        ("serve --keep-alive 601s", "600s"),
        ("serve --channels 0", "255"),
        ("serve --max-message 2GiB", "--max-message is out of range"),
        ("serve --memory 1k", "--memory is too small"),
        ("connect 127.0.0.1 --delivery fast", "unsequenced"),
        ("connect 127.0.0.1 --channel 8", "--channels 9"),
        ("connect 127.0.0.1 --json --output -", "--json has stdout"),
        ("dump", "<FILE>"),
        ("proxy", "--to"),
        ("proxy --to 7777", "127.0.0.1:7777"),
        ("proxy --to 127.0.0.1:0", "port 0"),
        ("proxy --to 127.0.0.1:7778", "the proxy itself"),
        ("proxy --loss 0.1", "5%"),
        ("proxy --loss 120%", "100%"),
        ("proxy --delay 50", "250ms"),
        ("proxy --rate fast", "50mbit"),
        ("proxy --burst 100%", "below 100%"),
    ] {
        run(args, b"").wrong_usage(words);
    }
}
