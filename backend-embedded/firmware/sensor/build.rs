//! Passes the linker script. The board's crate says where its `memory.x` is.

fn main() {
    println!("cargo::rustc-link-arg=-Tlink.x");
}
