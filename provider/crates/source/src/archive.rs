//! Loads a packaged chart, whether it was downloaded or is on disk.

use std::path::Path;

use davit_chart::Chart;

use crate::cache::Package;
use crate::{Error, provenance};

/// Loads a package. With a keyring, its provenance must verify, and the signer is returned too.
pub(crate) fn open(origin: &str, package: &Package, keyring: Option<&Path>) -> Result<(Chart, Option<String>), Error> {
    let chart = Chart::from_archive(origin, &package.archive);
    let Some(keyring) = keyring else { return Ok((chart?, None)) };
    let failed = |problem: String| Error::Verification(format!("{origin} fails verification: {problem}"));
    let signed = package.provenance.as_ref().ok_or_else(|| failed("it has no provenance file".into()))?;
    let usual_name = || chart.as_ref().ok().map(|chart| format!("{}-{}.tgz", chart.name(), chart.version()));
    let signer = match package.file_name.clone().or_else(usual_name) {
        Some(file_name) => provenance::verify(&package.archive, &file_name, signed, keyring).map_err(failed)?,
        None => return Err(failed("it is not a chart's archive".into())),
    };
    Ok((chart?, Some(signer)))
}
