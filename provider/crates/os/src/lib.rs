//! What differs between Linux, macOS and Windows: signals, the parent process, file modes and the user's account.
//!
//! No other crate has code that is compiled for one system only. So `make lint` type-checks this one for each system,
//! and need not check the whole program three times.

mod files;
mod machine;
mod parent;
mod signals;

pub use files::{copy_owner, file_url_path, is_executable, permissions, program};
pub use machine::{account_home, host_name, raise_open_file_limit};
pub use parent::{parent_arguments, parent_gone, parent_identity, parent_program};
pub use signals::take_over_signals;
