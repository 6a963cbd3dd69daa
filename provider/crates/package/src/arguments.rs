//! The words after `pulumi package add davit`.

use clap::Parser;
use davit_chart::Chart;
use davit_source::{Auth, Progress, Request};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

/// Pulumi stores these in `Pulumi.yaml` and in the SDK, so they hold no credentials.
#[derive(Clone, Debug, Parser, Serialize, Deserialize)]
#[command(name = "pulumi package add davit --", no_binary_name = true, about = None, long_about = None)]
pub struct Arguments {
    /// A folder, an archive, a URL, an oci:// or git+https:// reference, repo/name, or a name in --repo
    pub(crate) chart: String,
    /// The chart's version, or a range [default: the latest]
    pub(crate) version: Option<String>,
    /// The same as VERSION
    #[arg(long = "version", value_name = "VERSION", conflicts_with = "version")]
    #[serde(skip)]
    version_flag: Option<String>,
    /// The URL of the repository that holds the chart
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The package's name [default: davit- and the chart's name]
    #[arg(long, value_parser = package_name)]
    pub(crate) name: Option<String>,
    /// A certificate authority to trust besides the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<String>,
    /// Reach an OCI registry over HTTP
    #[arg(long)]
    plain_http: bool,
}

impl Arguments {
    pub fn from_words(words: &[String]) -> Result<Self, String> {
        if words.iter().any(|word| has_password(word.strip_prefix("--repo=").unwrap_or(word))) {
            return Err(
                "the address holds a login, which Pulumi would store in Pulumi.yaml and in the SDK. Log in with \
                        `helm registry login` or `helm repo add` instead"
                    .into(),
            );
        }
        let mut arguments =
            Self::try_parse_from(words).map_err(|error| error.to_string().replacen("error: ", "", 1))?;
        arguments.version = arguments.version.or(arguments.version_flag.take());
        Ok(arguments)
    }

    /// Reads what a package's schema holds as its parameter.
    pub fn from_parameter(parameter: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(parameter)
            .map_err(|error| format!("this SDK's parameter is not one of davit's ({error}); run `pulumi install`"))
    }

    /// The inputs of a Chart that these arguments stand for.
    pub fn inputs(&self) -> Vec<(&'static str, Value)> {
        let auth = (self.plain_http || self.ca_file.is_some())
            .then(|| json!({"plainHttp": self.plain_http, "caCertificate": self.ca_file}));
        let texts =
            [("chart", Some(&self.chart)), ("version", self.version.as_ref()), ("repository", self.repo.as_ref())];
        let texts = texts.into_iter().filter_map(|(input, text)| Some((input, json!(text?))));
        texts.chain(auth.map(|auth| ("auth", auth))).collect()
    }

    /// Fetches the chart, and holds the arguments to the version that was found, so that it keeps fitting the types.
    pub async fn load(&mut self, warn: Progress) -> Result<Chart, String> {
        let request = Request {
            chart: self.chart.clone(),
            version: self.version.clone(),
            repository: self.repo.clone(),
            auth: Auth { ca_certificate: self.ca_file.clone(), plain_http: self.plain_http, ..Auth::default() },
            ..Request::default()
        };
        let chart = davit_source::load(&request, std::sync::Arc::new(|_| ()), warn).await;
        let chart = chart.map_err(|error| error.to_string())?;
        // A folder changes with the program, and a tag or a digest in the reference takes the place of a version.
        let has_tag =
            self.chart.starts_with("oci://") && self.chart.rsplit('/').next().is_some_and(|it| it.contains(':'));
        if !davit_source::is_on_disk(&request) && !has_tag {
            self.version = Some(chart.version().into());
        }
        Ok(chart)
    }
}

/// The user of an SSH address is no secret, while that of an HTTP address is often a token.
fn has_password(word: &str) -> bool {
    Url::parse(word)
        .is_ok_and(|url| url.password().is_some() || !(url.username().is_empty() || url.scheme().ends_with("ssh")))
}

fn package_name(name: &str) -> Result<String, &'static str> {
    let is_plain = name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-'));
    match name {
        "davit" | "pulumi" | "input" => Err("that name is taken"),
        _ if is_plain => Ok(name.into()),
        _ => Err("it must start with a small letter, and hold only small letters, digits and dashes"),
    }
}
