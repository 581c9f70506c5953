//! Taking a socket from its owner, as iOS does while an app is suspended.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;

/// Closes this process's socket on `address`, of 127.0.0.1, behind its descriptors, so that every read and
/// send on them fails.
#[allow(unsafe_code)]
pub fn reclaim(address: SocketAddr) {
    let table = fs::read_to_string("/proc/thread-self/net/udp").unwrap();
    let local = format!("0100007F:{:04X}", address.port());
    let mut rows = table
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>());
    let inode = rows.find(|row| row[1] == local).unwrap()[9];
    let name = format!("socket:[{inode}]");

    let null = File::open("/dev/null").unwrap();
    for entry in fs::read_dir("/proc/self/fd").unwrap().flatten() {
        if fs::read_link(entry.path()).is_ok_and(|target| target.as_os_str() == name.as_str()) {
            let descriptor = entry.file_name().to_str().unwrap().parse().unwrap();
            // SAFETY: the call takes no pointers, and leaves the descriptor open for its owner.
            assert_eq!(
                unsafe { libc::dup2(null.as_raw_fd(), descriptor) },
                descriptor
            );
        }
    }
}
