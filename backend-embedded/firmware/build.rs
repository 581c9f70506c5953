//! Passes the linker scripts, in a way that adds to any flags that the target needs.

fn main() {
    println!("cargo::rerun-if-changed=memory.x");
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg=-Tlink.x");
    if cfg!(feature = "log") {
        println!("cargo::rustc-link-arg=-Tdefmt.x");
    }
}
