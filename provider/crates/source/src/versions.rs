//! Chooses a version as Helm does.

use davit_template::semver::{Constraint, Version};

use crate::Error;

/// Whether the text names one version. `1.2` does not: it is the range `1.2.x`.
pub(crate) fn is_exact(version: &str) -> bool {
    Version::parse_strict(version.strip_prefix('v').unwrap_or(version)).is_ok()
}

pub(crate) fn satisfies(version: &str, range: &str) -> bool {
    let is_in_range = || Some(Constraint::parse(range).ok()?.matches(&Version::parse(version).ok()?));
    range.is_empty() || version == range || is_in_range() == Some(true)
}

/// The position of the version that is spelled like `wanted`, or else of the newest one in that range.
pub(crate) fn choose(offered: &[&str], wanted: Option<&str>) -> Result<usize, Error> {
    if let Some(position) = offered.iter().position(|version| Some(*version) == wanted) {
        return Ok(position);
    }
    let range = wanted.unwrap_or("*");
    let constraint =
        Constraint::parse(range).map_err(|_| Error::Invalid(format!("{range:?} is neither a version nor a range")))?;
    let parsed = offered.iter().enumerate().filter_map(|(position, text)| Some((position, Version::parse(text).ok()?)));
    let mut newest_first: Vec<_> = parsed.collect();
    newest_first.sort_by(|(_, one), (_, other)| other.cmp(one));
    if let Some((position, _)) = newest_first.iter().find(|(_, version)| constraint.matches(version)) {
        return Ok(*position);
    }
    let newest: Vec<_> = newest_first.iter().take(5).map(|(position, _)| offered[*position]).collect();
    Err(Error::Unavailable(match wanted {
        _ if newest.is_empty() => "it has no versions".into(),
        Some(range) => format!("no version matches {range:?}; the newest are {}", newest.join(", ")),
        None => format!("it has only prereleases, so name one; the newest are {}", newest.join(", ")),
    }))
}
