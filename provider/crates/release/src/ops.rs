//! What the adapters and the command line call.

mod cleanup;
pub mod deploy;
pub mod destroy;
pub mod expand;
pub mod going_back;
pub mod history;
pub mod home;
pub mod list;
pub mod moving_in;
pub mod observe;
pub mod replacement;
mod rollback;
pub mod saved_plan;
pub mod standalone;
pub mod status;
