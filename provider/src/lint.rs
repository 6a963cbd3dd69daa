//! `davit lint`: lists what is wrong with a chart and its values, as far as that shows without a cluster.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use davit_chart::{Chart, Rendered, Request};
use serde_json::json;

use crate::{Format, template};

/// The exit code for findings. An error gives 1, and a wrong argument 2.
const FOUND: u8 = 3;

#[derive(clap::Args)]
#[command(allow_missing_positional = true, args_override_self = true)]
pub struct Args {
    #[command(flatten)]
    render: template::RenderArgs,
    /// `json` prints one line of JSON for each finding
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Exit with 3 if there is a finding
    #[arg(long)]
    exit_code: bool,
}

struct Finding {
    check: &'static str,
    message: String,
    /// The key in the values that it is about.
    path: Option<Vec<String>>,
}

impl Finding {
    fn line(&self, format: Format) -> String {
        let Self { check, message, path } = self;
        match (format, path) {
            (Format::Text, _) => format!("? {message}"),
            (Format::Json, Some(path)) => json!({"check": check, "path": path, "message": message}).to_string(),
            (Format::Json, None) => json!({"check": check, "message": message}).to_string(),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode, Box<dyn Error>> {
    let findings = args.render.render(findings)?;
    let mut out = io::stdout().lock();
    match findings.iter().try_for_each(|finding| writeln!(out, "{}", finding.line(args.output))) {
        // A reader that stops early must not turn findings into a success.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        written => written?,
    }
    Ok(if args.exit_code && !findings.is_empty() { FOUND.into() } else { ExitCode::SUCCESS })
}

fn findings(chart: &Chart, request: &Request, rendered: Rendered) -> Vec<Finding> {
    let mut findings = Vec::new();
    if rendered.has_undeclared_values {
        for unused in chart.unused_values(&Request { generated: &rendered.generated, ..*request }) {
            findings.push(Finding { check: "unused-value", message: unused.to_string(), path: Some(unused.path) });
        }
    }
    findings.extend(rendered.warnings.into_iter().map(|message| Finding { check: "render", message, path: None }));
    findings
}
