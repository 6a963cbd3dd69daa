//! What the adapters and the command line call, besides a run.

pub mod expand;
pub mod home;
pub mod list;
pub mod moving_in;
pub mod observe;
pub mod pins;
pub mod removal;
pub mod replacement;
pub mod standalone;
pub mod status;
