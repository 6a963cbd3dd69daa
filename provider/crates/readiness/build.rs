//! Lists the files of `rules/`, so that a new rule needs no change to the Rust source.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=rules");
    let mut names = Vec::new();
    for entry in fs::read_dir("rules")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".yaml") && !name.ends_with(".cases.yaml") {
            names.push(name);
        }
    }
    names.sort();
    let entry = |name: &String| {
        format!(r#"({name:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/rules/", {name:?}))),"#)
    };
    let list = format!("&[{}]", names.iter().map(entry).collect::<String>());
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("rules.rs"), list)
}
