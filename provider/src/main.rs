//! The `davit` binary: a Pulumi plugin, a Terraform plugin or a command line, depending on how it is called.

mod health;
mod history;
mod install;
mod lint;
mod list;
mod release;
mod report;
mod status;
mod table;
mod template;

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Deeply nested objects are decoded and compared by recursion.
const STACK_BYTES: usize = 16 << 20;

/// A Pulumi and Terraform provider for Helm charts.
///
/// Pulumi, Terraform and OpenTofu start this program themselves, once `davit install-plugins`
/// has put it where they look. The other commands need none of them.
#[derive(Parser)]
#[command(name = "davit", bin_name = "davit", version, verbatim_doc_comment)]
enum Command {
    /// Copy this binary to where Pulumi, Terraform and OpenTofu find it
    ///
    /// Pulumi's copy goes in $PULUMI_HOME or ~/.pulumi. The other goes in a filesystem mirror
    /// that both CLIs search unasked, usually ~/.terraform.d/plugins. No configuration is changed.
    /// Run it again after each upgrade.
    #[command(verbatim_doc_comment)]
    InstallPlugins,
    /// Render a chart and print what `helm template` prints
    #[command(after_help = "Example:\n  davit template web ./chart --namespace shop --set replicas=2")]
    Template(Box<template::Args>),
    /// Find values that a chart does not use, and other mistakes, without a cluster
    ///
    /// It takes the arguments of `davit template`, and prints a line for each finding.
    #[command(
        verbatim_doc_comment,
        after_help = "Example:\n  davit lint web ./chart --values production.yaml --exit-code"
    )]
    Lint(Box<lint::Args>),
    /// Write a plan or a preview as one Markdown comment for a pull request
    ///
    /// It reads what `tofu show -json PLAN`, `terraform show -json PLAN` or `pulumi preview --json`
    /// prints, and needs no cluster. The comment shows no secret, and fits GitHub's limit.
    #[command(verbatim_doc_comment, after_help = "Example:\n  tofu show -json plan | davit report - > comment.md")]
    Report(report::Args),
    /// List the releases that davit has installed
    #[command(visible_alias = "ls")]
    List(list::Args),
    /// Show a release's revision, its hooks, and the readiness and drift of its objects
    ///
    /// Without a name it shows every release, each with what needs attention. It only reads the
    /// cluster, and needs no Pulumi or Terraform state.
    #[command(verbatim_doc_comment, after_help = "Example, beside a Terraform apply:\n  davit status -n shop --watch")]
    Status(status::Args),
    /// List a release's revisions and failed attempts, with the error of the last failure
    History(history::History),
    /// Bring an earlier revision of a release back, and wait until it is ready
    ///
    /// It needs no chart and no Pulumi or Terraform state. It deletes no data, and leaves generated
    /// passwords as they are. The next run of the pipeline undoes it, and its preview says so.
    #[command(verbatim_doc_comment, after_help = "Example:\n  davit rollback web -n shop --dry-run")]
    Rollback(history::GoBack),
    /// Judge whether the objects in a file are ready, without a cluster
    ///
    /// Each is judged as at the end of every grace, by its annotations or the tests given here.
    /// A CustomResourceDefinition in the input is used for the objects of its kind.
    #[command(verbatim_doc_comment, after_help = "Example:\n  kubectl get kafka -o yaml | davit health -f -")]
    Health(health::Args),
    /// Remove a release, with its delete hooks, whoever owns it
    ///
    /// This is for a release that no state knows, as after a failed first install with Terraform.
    /// It asks for no confirmation. Remove any other release with the engine that installed it.
    #[command(verbatim_doc_comment)]
    Uninstall(release::Uninstall),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(davit completions bash)")]
    Completions {
        /// The shell that is to read the script
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn main() -> ExitCode {
    match run() {
        Ok(code) => code,
        // A reader such as `head` has seen enough.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            tell(&format!("Error: {error}"));
            ExitCode::FAILURE
        }
    }
}

/// Prints a line on standard error. Unlike `eprintln!`, it does not panic when nobody reads it.
fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

fn run() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    if Path::new(&program).file_stem().is_some_and(|name| name == "pulumi-resource-davit") {
        // The engine puts its logging flags first and its address last.
        let address =
            arguments.next_back().map(|last| last.to_string_lossy().into_owned()).filter(|last| !last.starts_with('-'));
        block_on(davit_pulumi::serve(&address.unwrap_or_default()))??;
        return Ok(ExitCode::SUCCESS);
    }
    if arguments.len() == 0 && std::env::var_os("TF_PLUGIN_MAGIC_COOKIE").is_some() {
        block_on(davit_terraform::serve())??;
        return Ok(ExitCode::SUCCESS);
    }
    let outcome = match Command::parse() {
        Command::InstallPlugins => install::run(),
        Command::Completions { shell } => Ok(print_completions(shell)?),
        Command::Health(arguments) => health::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::List(arguments) => block_on(list::run(arguments))?,
        Command::Status(arguments) => return block_on(status::run(arguments))?,
        Command::History(arguments) => block_on(history::show(arguments))?,
        Command::Rollback(arguments) => block_on(history::roll_back(arguments))?,
        Command::Uninstall(arguments) => block_on(release::uninstall(arguments))?,
        Command::Lint(arguments) => return lint::run(*arguments),
        Command::Template(arguments) => template::run(*arguments),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> io::Result<()> {
    // The generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "davit", &mut script);
    io::stdout().write_all(&script)
}

fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    davit_os::raise_open_file_limit();
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    let result = runtime.block_on(work);
    // A render that is still going must not keep a plugin alive after its engine has gone.
    runtime.shutdown_background();
    Ok(result)
}
