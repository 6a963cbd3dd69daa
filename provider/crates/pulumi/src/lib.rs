//! The Pulumi provider: a thin adapter that lets Pulumi's engine schedule the steps of a release.
//!
//! Construct plans a chart and registers one child per object and hook, with a Stage at the end of each of the plan's. The engine
//! then calls back for each child, in this same process, and the child carries out its step of the plan.

mod abridge;
mod caveats;
mod charts;
mod children;
mod command_line;
mod construct;
mod context;
mod delete_hooks;
mod destroys;
mod diff;
mod endpoint;
mod engine;
mod failure;
mod fresh;
mod home;
mod layout;
mod moves;
mod offline;
mod options;
mod outputs;
mod package;
mod previewed;
mod property;
mod proto;
mod provider;
mod register;
mod replacements;
mod resource;
mod server;
mod settings;
mod single;
mod stages;
mod state;
mod targets;
mod typed;
mod urn;

use std::sync::{Arc, OnceLock};

pub use server::Error;

/// Serves the engine at `engine_address` until it ends the process or dies.
pub async fn serve(engine_address: &str) -> Result<(), Error> {
    let shared = OnceLock::new();
    let make = |engine| provider::Provider(Arc::clone(shared.get_or_init(|| Arc::new(context::Context::new(engine)))));
    let on_exit = async {
        if let Some(context) = shared.get() {
            context.shut_down().await;
        }
    };
    server::serve(engine_address, make, on_exit).await
}
