//! A release's state at a glance, for a person without the engine's state.

use davit_cluster::Cluster;
use davit_readiness::Verdict;
use futures::{StreamExt, TryStreamExt, stream};

use crate::live::glance::glance;
use crate::live::read;
use crate::live::read::CONCURRENCY;
use crate::ops::observe::{DriftStatus, Observer};
use crate::storage::lease::Lease;
use davit_plan::model::error::Result;
use davit_plan::model::key::ReleaseId;
use davit_plan::model::object::Object;
use davit_plan::model::record::Status;
use davit_plan::model::report::Report;
use davit_plan::model::revision::scrubber;
use davit_plan::model::rules::Rules;

pub struct Summary {
    pub status: &'static str,
    /// The last revision that succeeded.
    pub deployed: Option<u32>,
    /// A later one that is under way or has failed.
    pub attempt: Option<u32>,
    pub chart: String,
    pub locked_by: Option<String>,
    /// Each object of the latest revision and how it is, and then each that is kept and why.
    pub objects: Vec<(String, String)>,
}

impl Summary {
    /// `None` if davit has no record of the release.
    pub async fn read(cluster: &Cluster, release: &ReleaseId) -> Result<Option<Self>> {
        let observer = Observer::read(cluster, release).await?;
        let Some(stored) = &observer.stored else { return Ok(None) };
        let (record, revisions) = (stored.record(), stored.revisions());
        // After a rollback the attempt is still stored, but none of it is live.
        let latest = if record.status == Status::Deployed { revisions.last() } else { revisions.first() };
        let objects: Vec<_> = latest.into_iter().flat_map(|revision| revision.sent_objects()).collect();
        let rules = Rules::parse(&record.settings.awaited.clone().unwrap_or_default()).unwrap_or_default();
        let scrubber = scrubber(&revisions, &[]);
        let silent = scrubber.report(&Report::silent());
        let conditions: Vec<_> =
            objects.iter().map(|object| condition(cluster, &observer, &rules, object, &silent)).collect();
        let conditions: Vec<String> = stream::iter(conditions).buffered(CONCURRENCY).try_collect().await?;
        let row = |(object, condition): (&Object, String)| {
            (object.public_key(&record.digest_key).title(), scrubber.text(&condition))
        };
        let kept = record.inventory.iter().filter(|(_, entry)| entry.kept.is_some());
        let live =
            read::read_keys(cluster, kept.clone().map(|(key, it)| (key, it.api_version.as_str())).collect()).await?;
        let kept = kept.filter(|(key, _)| live.contains_key(key)).filter_map(|(key, entry)| {
            Some((scrubber.text(&key.title()), scrubber.text(&format!("kept, as {}", entry.kept.as_ref()?))))
        });
        Ok(Some(Self {
            status: record.status.name(),
            deployed: stored.deployed.as_ref().map(|revision| revision.number),
            attempt: stored.attempt.as_ref().map(|revision| revision.number),
            chart: latest
                .map(|revision| format!("{} {}", revision.chart_name, revision.chart_version))
                .unwrap_or_default(),
            locked_by: Lease::holder(cluster, release).await?,
            objects: objects.iter().copied().zip(conditions).map(row).chain(kept).collect(),
        }))
    }
}

async fn condition(
    cluster: &Cluster,
    observer: &Observer,
    rules: &Rules,
    object: &Object,
    report: &Report,
) -> Result<String> {
    let drift = match observer.look_at(object).await? {
        DriftStatus::Gone => return Ok("missing".into()),
        DriftStatus::Unchanged => String::new(),
        DriftStatus::Drifted { paths, .. } => format!("; changed in the cluster: {}", paths.join(", ")),
    };
    let Some(live) = read::read(cluster, object).await? else { return Ok("finished and collected".into()) };
    let Some(rule) = rules.for_object(object)?.rule else { return Ok(format!("present{drift}")) };
    Ok(match glance(cluster, object, &live, rule, report).await? {
        Verdict::Ready { .. } => format!("ready{drift}"),
        Verdict::Waiting { status } => format!("not ready: {status}{drift}"),
        Verdict::Failed { reason } => format!("failed: {reason}{drift}"),
    })
}
