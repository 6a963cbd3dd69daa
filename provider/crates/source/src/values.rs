//! Reads a values file from where its name says: a path, an HTTP URL, or the chart itself.

use std::io::ErrorKind;

use davit_chart::Chart;

use crate::address::{self, shown};
use crate::fetch::Fetcher;
use crate::http::{Call, Http, MAX_ARCHIVE_BYTES};
use crate::logins::Login;
use crate::settings::Settings;
use crate::{Error, Progress, Request};

const IN_CHART: &str = "chart://";

pub struct ValuesFile {
    /// For messages. A URL is without its user, password and query.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl ValuesFile {
    /// Whether `name` is for a file of the chart.
    pub fn is_in_chart(name: &str) -> bool {
        name.starts_with(IN_CHART)
    }

    /// Reads any values file for the chart that `request` names, which is `chart` if that is at hand.
    pub async fn read(name: &str, request: &Request, chart: Option<&Chart>, progress: Progress) -> Result<Self, Error> {
        if !is_url(name) {
            let (name, held) = (name.to_owned(), chart.cloned());
            return crate::blocking(move || Self::at_hand(&name, held.as_ref())).await?;
        }
        Self::download(name, request, Settings::from_environment(), progress).await
    }

    pub(crate) async fn download(
        url: &str,
        request: &Request,
        settings: Settings,
        progress: Progress,
    ) -> Result<Self, Error> {
        let (url, login) = address::parse(url)?;
        let fetcher = Fetcher::new(settings, progress.clone(), progress.clone());
        let auth = login.or(&fetcher.auth_at(&url, request).await);
        let authorization = Login::from_auth(&auth).and_then(|login| login.header());
        let call = Call { limit: MAX_ARCHIVE_BYTES, ..Call::get(url.clone(), authorization) };
        let bytes = Http::new(&url, &auth, progress).await?.download(&call).await?;
        Ok(Self { name: shown(&url), bytes })
    }

    /// Reads a values file without a runtime. `None` if it needs [`Self::read`].
    pub fn read_local(name: &str, chart: &Chart) -> Option<Result<Self, Error>> {
        (!is_url(name)).then(|| Self::at_hand(name, Some(chart)))
    }

    fn at_hand(name: &str, chart: Option<&Chart>) -> Result<Self, Error> {
        let in_chart = |path: &str| chart?.file(path.trim_start_matches("./"));
        // The rest of the name is not shown, as it may hold a password.
        if let Some((scheme, _)) = name.split_once("://").filter(|_| !Self::is_in_chart(name)) {
            let problem = format!("a values file cannot be at {scheme}://, only at https://, http:// or {IN_CHART}");
            return Err(Error::Invalid(problem));
        }
        let bytes = match name.strip_prefix(IN_CHART) {
            Some(path) => in_chart(path)
                .map(<[u8]>::to_vec)
                .ok_or_else(|| "the chart holds no such file, or its .helmignore lists it".to_owned()),
            None => std::fs::read(name).map_err(|cause| {
                let path = name.replace('\\', "/");
                let mut ends = std::iter::successors(Some(&*path), |path| Some(path.split_once('/')?.1));
                match ends.find(|end| cause.kind() == ErrorKind::NotFound && in_chart(end).is_some()) {
                    Some(end) => {
                        format!("{cause}. For the chart's own file, write {IN_CHART}{}", end.trim_start_matches("./"))
                    }
                    None => cause.to_string(),
                }
            }),
        };
        let bytes = bytes.map_err(|problem| Error::Unavailable(format!("cannot read {name}: {problem}")))?;
        Ok(Self { name: name.into(), bytes })
    }
}

fn is_url(name: &str) -> bool {
    name.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it)))
}
