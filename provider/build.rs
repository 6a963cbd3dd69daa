//! Link options for the released binary.

fn main() {
    let is = |name: &str, value: &str| std::env::var(name).is_ok_and(|found| found == value);
    // A position-independent binary has some 50,000 relocations to apply at each start, which takes a good part of the
    // time that a typical chart takes to render. The heap, the stack and the libraries are still placed at random.
    if is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    // Windows gives the main thread 1 MiB, and a deeply nested chart is loaded on it. Linux and macOS give 8.
    if is("CARGO_CFG_TARGET_OS", "windows") {
        let flag = if is("CARGO_CFG_TARGET_ENV", "msvc") { "/STACK:" } else { "-Wl,--stack," };
        println!("cargo::rustc-link-arg-bins={flag}{}", 8 << 20);
    }
    println!("cargo::rerun-if-changed=build.rs");
}
