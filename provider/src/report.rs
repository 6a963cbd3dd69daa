//! `davit report`: a plan or a preview as one Markdown comment for a pull request.
//!
//! `terraform` and `pulumi` read an engine's JSON into the `model`, which holds no secret. `entry` decides what is said
//! of each release, and `markdown` lays that out within the size of a comment.

mod destroy;
mod entry;
mod escape;
mod images;
mod input;
mod lines;
mod markdown;
mod masking;
mod model;
mod pulumi;
mod summary;
mod terraform;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::io::Write;

use self::input::Document;
use self::model::Preview;

#[derive(clap::Args)]
pub struct Args {
    /// The engine's JSON, or that of several runs in a row; `-` is standard input.
    #[arg(value_name = "FILE")]
    file: String,
}

pub fn run(arguments: &Args) -> Result<(), Box<dyn Error>> {
    let name = if arguments.file == "-" { "standard input" } else { &arguments.file };
    let report = input::read(&arguments.file).and_then(|bytes| report(&bytes));
    let report = report.map_err(|problem| format!("{name}: {problem}"))?;
    Ok(std::io::stdout().write_all(report.as_bytes())?)
}

fn report(bytes: &[u8]) -> Result<String, String> {
    let mut preview = Preview::default();
    for document in input::documents(bytes)? {
        match document {
            Document::Terraform(plan) => terraform::read(&plan, &mut preview),
            Document::Pulumi(digest) => pulumi::read(&digest, &mut preview),
        }
    }
    Ok(markdown::comment(&preview.failures, &entry::all(&preview.subjects), preview.other_changes))
}
