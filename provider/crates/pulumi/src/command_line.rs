//! The engine's command line, which tells what the protocol does not.

use std::sync::LazyLock;

/// The arguments of the process that started this one. There are none where the system does not show them.
pub fn engine_arguments() -> &'static [String] {
    static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(|| {
        #[cfg(target_os = "linux")]
        if let Ok(line) = std::fs::read(format!("/proc/{}/cmdline", std::os::unix::process::parent_id())) {
            return String::from_utf8_lossy(&line).split('\0').map(Into::into).collect();
        }
        Vec::new()
    });
    &ARGUMENTS
}
