//! The engine's command line, which tells what the protocol does not.

use std::sync::LazyLock;

use regex::Regex;

/// The arguments of the process that started this one. There are none where the system does not show them.
pub fn engine_arguments() -> &'static [String] {
    static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(davit_os::parent_arguments);
    &ARGUMENTS
}

/// The values that `arguments` give to any of `flags`, as in `--target X`, `--target=X` or `-tX`.
pub fn flag_values<'a>(arguments: &'a [String], flags: &[&str]) -> Vec<&'a str> {
    let separate = arguments.windows(2).filter(|pair| flags.contains(&&*pair[0])).map(|pair| &*pair[1]);
    let joined = |argument: &'a String| {
        let (flag, rest) = flags.iter().find_map(|flag| Some((flag, argument.strip_prefix(flag)?)))?;
        rest.strip_prefix('=').or((!flag.starts_with("--")).then_some(rest)).filter(|value| !value.is_empty())
    };
    separate.chain(arguments.iter().filter_map(joined)).collect()
}

/// A URN as the command line takes it, in which `*` stands for any text without a colon and `**` for any text.
pub fn urn_pattern(glob: &str) -> Option<Regex> {
    Regex::new(&format!("^{}$", regex::escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^:]*"))).ok()
}
