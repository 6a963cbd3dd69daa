//! Which chart in a registry is meant: `oci://host/path/name`, with `:tag`, `@digest`, both or neither.

use davit_template::semver::Constraint;
use reqwest::Url;

use crate::cache::Digest;
use crate::logins::DOCKER_HUB;
use crate::{Error, address, versions};

pub(crate) struct Reference {
    pub host: String,
    pub repository: String,
    pub target: Target,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Target {
    Digest(Digest),
    /// As the registry spells it, with `_` for `+`.
    Tag(String),
    Range(Option<String>),
}

impl Reference {
    pub fn parse(url: &Url, version: Option<&str>) -> Result<Self, Error> {
        let path = address::decode(url.path());
        let (path, digest) = split(path.trim_matches('/'), '@');
        let (repository, tag) = split(path, ':');
        if !repository.split('/').all(is_name) {
            return Err(Error::Invalid("the reference must look like oci://host/path/name".into()));
        }
        let target = match (digest, tag, version) {
            (Some(digest), ..) => Target::Digest(
                Digest::parse(digest).ok_or_else(|| Error::Invalid("a digest is sha256: and 64 hex digits".into()))?,
            ),
            (None, Some(tag), Some(version))
                if !versions::satisfies(&tag.replace('_', "+"), version) && tag != version =>
            {
                return Err(Error::Invalid(format!("the tag {tag:?} contradicts the version {version:?}")));
            }
            (None, Some(tag), _) => Target::tag(tag)?,
            (None, None, Some(version)) if versions::is_exact(version) || Constraint::parse(version).is_err() => {
                Target::tag(version)?
            }
            (None, None, range) => Target::Range(range.map(str::to_owned)),
        };
        let host = Some(address::host(url)).filter(|host| host != "docker.io").unwrap_or_else(|| DOCKER_HUB.into());
        Ok(Self { host, repository: repository.into(), target })
    }

    /// The cache's key, unless the target is meant to move, as a range or `latest` is.
    pub fn pin(&self) -> Option<String> {
        let Self { host, repository, target } = self;
        match target {
            Target::Digest(digest) => Some(format!("oci://{host}/{repository}@{digest}")),
            Target::Tag(tag) if versions::is_exact(&tag.replace('_', "+")) => {
                Some(format!("oci://{host}/{repository}:{tag}"))
            }
            _ => None,
        }
    }
}

impl Target {
    fn tag(version: &str) -> Result<Self, Error> {
        let tag = Some(version.replace('+', "_")).filter(|tag| is_name(tag));
        tag.map(Self::Tag).ok_or_else(|| Error::Invalid(format!("{version:?} is not a version, a range or a tag")))
    }
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// Whether the text can be a tag or a step of a repository's path, and so is inert in a URL.
pub(crate) fn is_name(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('.')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-'))
}
