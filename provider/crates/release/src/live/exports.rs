//! Reads the exported fields.

use std::collections::BTreeMap;
use std::time::Duration;

use davit_cluster::Cluster;
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::exports::Export;
use tokio::time::{Instant, sleep};

use crate::live::read::read_keys;

const POLL: Duration = Duration::from_millis(500);

/// How long a field of one of the chart's objects may take to appear once that is ready. Most such waits are for a typo.
const FIELD_PATIENCE: Duration = Duration::from_secs(10);

/// The fields that can be read now, and for each other why not.
pub async fn read_exports<'a>(
    cluster: &Cluster,
    exports: &'a [Export],
) -> Result<(BTreeMap<String, String>, Vec<(&'a Export, Error)>)> {
    let keys: BTreeMap<_, _> = exports.iter().map(|export| (&export.key, export.api_version.as_str())).collect();
    let live = read_keys(cluster, keys.into_iter().collect()).await?;
    let (mut values, mut lacking) = (BTreeMap::new(), Vec::new());
    for export in exports {
        let Export { name, key, path, .. } = export;
        match live.get(key).ok_or("it does not exist").and_then(|live| export.read(live)) {
            Ok(value) => drop(values.insert(name.clone(), value)),
            Err(why) => lacking.push((
                export,
                ErrorKind::Input.error(format_args!("exports: {name}: cannot read {path} of {}: {why}", key.title())),
            )),
        }
    }
    Ok((values, lacking))
}

/// All the fields. An object outside the chart has until `timeout` to appear.
pub async fn await_exports(
    cluster: &Cluster,
    exports: &[Export],
    timeout: Duration,
) -> Result<BTreeMap<String, String>> {
    let started = Instant::now();
    loop {
        let (values, lacking) = read_exports(cluster, exports).await?;
        let patience = |export: &Export| if export.is_in_chart { timeout.min(FIELD_PATIENCE) } else { timeout };
        match lacking.iter().find(|(export, _)| started.elapsed() >= patience(export)) {
            Some((_, error)) => return Err(error.clone()),
            None if lacking.is_empty() => return Ok(values),
            None => sleep(POLL).await,
        }
    }
}
