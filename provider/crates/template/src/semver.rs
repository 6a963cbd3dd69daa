//! Semantic versions and ranges in Helm's dialect, that of Masterminds/semver 3.5.
//!
//! ```
//! use davit_template::semver::{Constraint, Version};
//!
//! let range = Constraint::parse(">= 1.21-0, < 2")?;
//! assert!(range.matches(&Version::parse("v1.30.2-gke.100")?));
//! # Ok::<(), davit_template::semver::Error>(())
//! ```

mod constraint;

use std::cmp::Ordering;
use std::fmt;

pub use constraint::Constraint;

/// Why a text is not a version or a range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("invalid semantic version")]
    Version,
    #[error("version segment starts with 0")]
    LeadingZero,
    #[error("invalid prerelease or metadata string")]
    Label,
    #[error("improper constraint: {0:?}")]
    Constraint(String),
}

/// A version. Equality and order ignore the metadata and the spelling.
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    /// What follows the `-`, or nothing.
    pub prerelease: String,
    /// What follows the `+`, or nothing.
    pub metadata: String,
    /// The text that was parsed.
    pub original: String,
}

impl Version {
    /// Reads a version leniently, as Helm does: `v1`, `1.2` and `01.2.3` are versions.
    pub fn parse(text: &str) -> Result<Self, Error> {
        const LONGEST: usize = 256;
        let parts = Parts::split(text).filter(|_| text.len() <= LONGEST).ok_or(Error::Version)?;
        let [major, minor, patch] = parts.numbers.map(|number| number.map_or(Ok(0), str::parse));
        let (Ok(major), Ok(minor), Ok(patch)) = (major, minor, patch) else { return Err(Error::Version) };
        check_prerelease(parts.prerelease)?;
        let (prerelease, metadata) = (parts.prerelease.to_owned(), parts.metadata.to_owned());
        Ok(Self { major, minor, patch, prerelease, metadata, original: text.to_owned() })
    }

    /// Reads a version that follows SemVer 2 to the letter: three numbers, no `v` and no leading zeros.
    pub fn parse_strict(text: &str) -> Result<Self, Error> {
        Some(Self::parse(text)?).filter(|version| version.to_string() == text).ok_or(Error::Version)
    }

    fn numbers(&self) -> [u64; 3] {
        [self.major, self.minor, self.patch]
    }
}

/// The pieces of a version or of a range's bound. The numbers are not yet checked.
struct Parts<'a> {
    numbers: [Option<&'a str>; 3],
    prerelease: &'a str,
    metadata: &'a str,
}

impl<'a> Parts<'a> {
    fn split(text: &'a str) -> Option<Self> {
        let cut_label = |text: &'a str, sign| match text.split_once(sign) {
            Some((rest, label)) => is_label(label).then_some((rest, label)),
            None => Some((text, "")),
        };
        let (rest, metadata) = cut_label(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (rest, prerelease) = cut_label(rest, '-')?;
        let mut pieces = rest.split('.');
        let numbers = std::array::from_fn(|_| pieces.next());
        pieces.next().is_none().then_some(Self { numbers, prerelease, metadata })
    }
}

/// Whether `text` can be a prerelease or metadata: words of letters, digits and hyphens, joined by dots.
pub(crate) fn is_label(text: &str) -> bool {
    text.split('.')
        .all(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'))
}

pub(crate) fn check_prerelease(text: &str) -> Result<(), Error> {
    let is_padded =
        |word: &str| word.len() > 1 && word.starts_with('0') && word.bytes().all(|byte| byte.is_ascii_digit());
    if text.split('.').any(is_padded) { Err(Error::LeadingZero) } else { Ok(()) }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        /// Numbers compare by value and come before words.
        fn words(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|word| word.parse().map_err(|_| word))
        }
        let rank = |version: &Self| (version.numbers(), version.prerelease.is_empty());
        rank(self).cmp(&rank(other)).then_with(|| words(self).cmp(words(other)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)?;
        [('-', &self.prerelease), ('+', &self.metadata)]
            .iter()
            .filter(|(_, label)| !label.is_empty())
            .try_for_each(|(sign, label)| write!(f, "{sign}{label}"))
    }
}
