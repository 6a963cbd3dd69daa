//! The `davit` binary: a Pulumi plugin, a Terraform plugin or a command line, depending on how it is called.

mod release;
mod template;

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Deeply nested objects are decoded and compared by recursion.
const STACK_BYTES: usize = 16 << 20;

/// A Pulumi and Terraform provider for Helm charts.
#[derive(Parser)]
#[command(name = "davit", version)]
enum Command {
    /// Render a chart and print what `helm template` prints.
    Template(Box<template::Args>),
    /// Show a release's revision, and the readiness and drift of its objects.
    Status(release::Target),
    /// Remove a release, with its delete hooks, whoever owns it.
    Uninstall(release::Uninstall),
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    if Path::new(&program).file_stem().is_some_and(|name| name == "pulumi-resource-davit") {
        // The engine puts its logging flags first and its address last.
        let address =
            arguments.next_back().map(|last| last.to_string_lossy().into_owned()).filter(|last| !last.starts_with('-'));
        return Ok(block_on(davit_pulumi::serve(&address.unwrap_or_default()))??);
    }
    if arguments.len() == 0 && std::env::var_os("TF_PLUGIN_MAGIC_COOKIE").is_some() {
        return Ok(block_on(davit_terraform::serve())??);
    }
    match Command::parse() {
        Command::Status(target) => block_on(release::status(target))?,
        Command::Uninstall(arguments) => block_on(release::uninstall(arguments))?,
        Command::Template(arguments) => template::run(*arguments),
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let result = runtime.block_on(work);
    // A render that is still going must not keep a plugin alive after its engine has gone.
    runtime.shutdown_background();
    Ok(result)
}
