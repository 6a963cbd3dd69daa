//! `davit template`: prints what `helm template` prints.

mod source;

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use davit_chart::{Capabilities, Chart, Generated, Release, Rendered, Request, Selection, SetKind, ValuesLayer};
use davit_source::ValuesFile;

#[derive(clap::Args)]
#[command(allow_missing_positional = true, args_override_self = true)]
pub struct Args {
    #[command(flatten)]
    render: RenderArgs,
    /// Print only what these templates give, such as templates/service.yaml
    #[arg(short, long, value_name = "PATTERN", conflicts_with = "output_dir")]
    show_only: Vec<String>,
    /// Write a file for each template into this folder
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
}

/// The arguments that `davit lint` takes too.
#[derive(clap::Args)]
pub struct RenderArgs {
    /// The release's name
    #[arg(default_value = "release-name")]
    name: String,
    #[command(flatten)]
    source: source::Args,
    /// The release's namespace [default: $HELM_NAMESPACE, or default]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    values: ValuesArgs,
    /// The Kubernetes version for .Capabilities.KubeVersion
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// Further APIs for .Capabilities.APIVersions
    #[arg(short, long, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// Set .Release.IsUpgrade instead of .Release.IsInstall
    #[arg(long)]
    is_upgrade: bool,
    /// Also print the files in crds/
    #[arg(long)]
    include_crds: bool,
    /// Do not check the values against the chart's values.schema.json
    #[arg(long)]
    skip_schema_validation: bool,
    /// Leave out all hooks
    #[arg(long)]
    no_hooks: bool,
    /// Leave out test hooks
    #[arg(long)]
    skip_tests: bool,
    /// A program to pass the objects and hooks through
    #[arg(long, value_name = "PROGRAM")]
    post_renderer: Option<String>,
    /// An argument for the post-renderer
    #[arg(long, value_name = "ARGUMENT", requires = "post_renderer", allow_hyphen_values = true)]
    post_renderer_args: Vec<String>,
}

#[derive(clap::Args)]
struct ValuesArgs {
    /// A YAML file of values: a path, a URL, chart://PATH for a file in the chart, or - for standard input
    #[arg(short = 'f', long = "values", value_name = "FILE", value_delimiter = ',')]
    files: Vec<String>,
    /// Set values, as in a.b=1,c[0]=x
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Set values that stay strings
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    /// Set values from JSON
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,
    /// Set values to the content of files
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,
    /// Set one value to a string, with no escapes
    #[arg(long, value_name = "KEY=TEXT")]
    set_literal: Vec<String>,
}

impl ValuesArgs {
    /// In Helm's order, whatever the order of the flags.
    fn layers(self, request: &davit_source::Request, chart: &Chart) -> Result<Vec<ValuesLayer>, Box<dyn Error>> {
        let mut layers = Vec::new();
        for name in self.files {
            let ValuesFile { name, bytes } = source::values_file(&name, request, chart)?;
            layers.push(ValuesLayer::File { name, bytes });
        }
        for (kind, texts) in [
            (SetKind::Json, self.set_json),
            (SetKind::Typed, self.set),
            (SetKind::String, self.set_string),
            (SetKind::File, self.set_file),
            (SetKind::Literal, self.set_literal),
        ] {
            layers.extend(texts.into_iter().map(|text| ValuesLayer::Set { kind, text }));
        }
        Ok(layers)
    }
}

impl RenderArgs {
    /// Renders the chart, and passes the result to `then` with all that it was made from.
    pub fn render<T>(self, then: impl FnOnce(&Chart, &Request, Rendered) -> T) -> Result<T, Box<dyn Error>> {
        let origin = self.source.request();
        let chart = source::chart(&origin)?;
        let namespace = self.namespace.or_else(|| std::env::var("HELM_NAMESPACE").ok()).filter(|name| !name.is_empty());
        let namespace = namespace.unwrap_or_else(|| "default".into());
        let mut capabilities = Capabilities::default();
        capabilities.kube_version = self.kube_version.unwrap_or(capabilities.kube_version);
        capabilities.api_versions.extend(self.api_versions);
        let now = jiff::Timestamp::now();
        let request = Request {
            release: &Release { name: self.name, namespace, revision: 1, is_install: !self.is_upgrade },
            values: &self.values.layers(&origin, &chart)?,
            capabilities: &capabilities,
            own_crds_are_served: false,
            skips_schema: self.skip_schema_validation,
            adds_subchart_notes: false,
            has_post_renderer: self.post_renderer.is_some(),
            now,
            clock: now,
            generated: &Generated::default(),
            lookup: None,
        };
        let mut rendered = chart.render(&request)?;
        if let Some(program) = self.post_renderer {
            rendered.post_render(&[vec![program], self.post_renderer_args].concat(), true)?;
        }
        Ok(then(&chart, &request, rendered))
    }

    fn selection(&self) -> Selection {
        Selection { crds: self.include_crds, hooks: !self.no_hooks, tests: !self.skip_tests }
    }
}

/// Runs the command. Manifests go to standard output and warnings to standard error.
pub fn run(args: Args) -> Result<(), Box<dyn Error>> {
    print(args, &mut BufWriter::with_capacity(64 << 10, io::stdout().lock()))
}

fn print(args: Args, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let selection = args.render.selection();
    let rendered = args.render.render(|_, _, rendered| rendered)?;
    for warning in &rendered.warnings {
        crate::tell(&format!("warning: {warning}"));
    }

    match &args.output_dir {
        Some(folder) => writeln!(out, "{}", write_files(&rendered, selection, folder)?)?,
        None if args.show_only.is_empty() => rendered.write_template(selection, out)?,
        None => out.write_all(&rendered.show_only(selection, &args.show_only)?)?,
    }
    Ok(out.flush()?)
}

/// Returns the lines to print, so that a closed pipe cannot keep a file from being written.
fn write_files(rendered: &Rendered, selection: Selection, folder: &Path) -> io::Result<String> {
    let (mut begun, mut report) = (BTreeSet::new(), String::new());
    for document in rendered.printed(selection) {
        let (path, is_first) = (folder.join(document.source), begun.insert(document.source));
        let write = || {
            // On Windows a chart's name such as `C:` or `..\up` is a path of its own.
            if !Path::new(document.source)
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            {
                return Err(io::Error::other("it would lie outside the output folder"));
            }
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            document.write_to(
                &mut fs::File::options().create(true).write(true).truncate(is_first).append(!is_first).open(&path)?,
            )
        };
        write().map_err(|error| io::Error::other(format!("{}: {error}", path.display())))?;
        report += &format!("wrote {}/{}\n", folder.display(), document.source);
    }
    Ok(report)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    /// Holds charts, and for each `CASE.args` what Helm prints, as `CASE.out`.
    const GOLDEN: &str = "crates/chart/tests/golden";

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: Args,
    }

    /// Takes one argument from each line.
    fn template(arguments: &str) -> Result<String, Box<dyn Error>> {
        let (arguments, mut out) = (arguments.replace("./", &format!("{GOLDEN}/")), Vec::new());
        print(Command::try_parse_from(["template"].into_iter().chain(arguments.lines()))?.args, &mut out)?;
        Ok(String::from_utf8(out)?)
    }

    #[test]
    fn prints_what_helm_prints() {
        let files = fs::read_dir(GOLDEN).unwrap().map(|entry| entry.unwrap().path());
        let cases: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "args")).collect();
        assert!(!cases.is_empty());
        for case in cases {
            let printed = template(&fs::read_to_string(&case).unwrap()).unwrap_or_else(|error| error.to_string());
            let expected = fs::read_to_string(case.with_extension("out")).unwrap();
            assert!(printed == expected, "{} gives:\n{printed}", case.display());
        }
    }

    #[test]
    fn a_second_run_replaces_the_files_of_the_first() {
        let folder = tempfile::tempdir().unwrap();
        let arguments = format!("./charts/layout\n--namespace=ns\n--output-dir={}", folder.path().display());
        let hooks = folder.path().join("layout/templates/hooks.yaml");
        assert!(template(&arguments).unwrap().contains(&format!("wrote {}\n", hooks.display())));
        let first = fs::read_to_string(&hooks).unwrap();
        assert_eq!(first.matches("# Source: layout/templates/hooks.yaml").count(), 3);
        template(&arguments).unwrap();
        assert_eq!(fs::read_to_string(&hooks).unwrap(), first);
    }

    #[test]
    fn an_unmatched_pattern_is_an_error() {
        let error = template("./charts/layout\n--show-only=templates/none.yaml").unwrap_err();
        assert_eq!(error.to_string(), "could not find template templates/none.yaml in chart");
    }
}
