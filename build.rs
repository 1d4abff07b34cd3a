//! Has a release build link the code that runs at start-up together.
//!
//! The kernel maps 64 KiB around each page that is touched, so scattered start-up code would bring
//! most of the binary into memory. `bench/startup.py` writes the list; a stale one only costs memory.

use std::env::var;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=startup.ld");
    if setting("PROFILE") == "release" && links_with_rusts_lld() {
        println!("cargo::rustc-link-arg-bins=-T{}/startup.ld", setting("CARGO_MANIFEST_DIR"));
    }
}

fn setting(name: &str) -> String {
    var(name).unwrap_or_default()
}

/// It is the default on this target where the toolchain has it. GNU ld takes minutes over the script,
/// and mold refuses it.
fn links_with_rusts_lld() -> bool {
    let has_lld = || {
        let asked = Command::new(setting("RUSTC")).args(["--print", "target-libdir"]).output().ok()?;
        Some(Path::new(str::from_utf8(&asked.stdout).ok()?.trim()).join("../bin/gcc-ld").exists())
    };
    setting("TARGET") == "x86_64-unknown-linux-gnu"
        && setting("RUSTC_LINKER").is_empty()
        && !setting("CARGO_ENCODED_RUSTFLAGS").contains("link")
        && has_lld() == Some(true)
}
