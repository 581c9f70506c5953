//! A network of a test's own.

use std::process::Command;

/// Moves this thread, and the threads and programs that it starts, to a new network with only loopback.
#[allow(unsafe_code)]
pub fn enter() {
    // SAFETY: the call takes no pointers, and this flag changes only which network new sockets join.
    let result = unsafe { libc::unshare(libc::CLONE_NEWNET) };
    assert_eq!(
        result, 0,
        "cannot make a network namespace: run the test under `unshare -r`"
    );
    run("ip link set lo up");
}

pub fn run(command: &str) {
    let mut words = command.split(' ');
    let status = Command::new(words.next().unwrap()).args(words).status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "`{command}` failed"
    );
}

/// Slows loopback down behind a deep queue, in which datagrams count against their send buffer.
pub fn throttle() {
    run("tc qdisc add dev lo root tbf rate 20mbit burst 64kb limit 16mb");
}

/// Adds a link from `near`, which is fe80::2, to `far`, which is fe80::1.
pub fn add_link() {
    run("ip link add near type veth peer name far");
    for (name, address) in [("near", "fe80::2"), ("far", "fe80::1")] {
        run(&format!("ip link set {name} up"));
        run(&format!("ip address add {address}/64 dev {name} nodad"));
    }
}
