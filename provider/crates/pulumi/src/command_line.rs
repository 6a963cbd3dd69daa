//! The engine's command line, which tells what the protocol does not.

use std::sync::LazyLock;

/// The arguments of the process that started this one. There are none where the system does not show them.
pub fn engine_arguments() -> &'static [String] {
    static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(davit_os::parent_arguments);
    &ARGUMENTS
}
