//! Previews a Chart whose provider has settings that are not known yet.
//!
//! No cluster can be asked, so the chart is rendered as an install. That lacks children which a deployed release has,
//! such as upgrade hooks and kept objects. The stack's state tells which, and they are shown as they are stored.

use davit_marks::{Marked, Marks};
use davit_release::{BEGIN, Input, Level, ReleaseId, Report, Spec, text};
use futures::future::try_join_all;
use serde_json::Value;
use tonic::Status;

use crate::context::Context;
use crate::options::Inherits;
use crate::property::stored_secrets;
use crate::proto::ConstructRequest;
use crate::register::{Child, Registrar};
use crate::state;
use crate::urn::Urn;

const CAUSE: &str = "the provider's configuration is not known yet";

pub struct Offline {
    /// The chart's children as the state holds them.
    stored: Vec<Value>,
}

impl Offline {
    /// Reads the state, says what the preview cannot tell, and has `spec` allow for any cluster.
    pub async fn new(request: &ConstructRequest, chart_urn: &str, spec: &mut Spec, report: &Report) -> Self {
        let stored = state::resources(request).await.unwrap_or_else(|problem| {
            report.warning(format!(
                "davit cannot see the chart's existing children, as `pulumi stack export` {problem}. Some may show as \
                 deleted, which the update will not do for this reason"
            ));
            Vec::new()
        });
        let stored: Vec<_> =
            stored.into_iter().filter(|it| it["parent"] == chart_urn && it["delete"] != true).collect();
        report.warning(match stored.is_empty() {
            true => format!(
                "{CAUSE}, so this is an install from the chart alone. The update renders it again with the cluster's \
                 version, APIs and objects"
            ),
            false => format!(
                "{CAUSE}, so this compares the state with an install from the chart alone. It cannot show deletions, \
                 replacements or upgrade hooks. Generated values show as changed, but stay if the cluster does. For a \
                 full preview, first update what the configuration comes from, with `--target`"
            ),
        });
        // The default namespace is a part of the configuration, and a release cannot leave the one that it is in.
        let begin = stored.iter().find(|child| text(child, "/inputs/stage") == BEGIN);
        if let Some(release) = begin.and_then(|begin| ReleaseId::parse(text(begin, "/inputs/release"))) {
            spec.inputs.namespace.get_or_insert(release.namespace);
        }
        spec.unknown.insert(Input::Other);
        Self { stored }
    }

    /// `report` without the summary of an install, if the release may well exist.
    pub fn report(&self, report: &Report) -> Report {
        let (inner, is_new) = (report.clone(), self.stored.is_empty());
        Report::new(move |level, text| match level {
            Level::Status => inner.status(text),
            Level::Info => inner.info(text),
            Level::Summary if is_new => inner.summary(text),
            Level::Summary => {}
            Level::Warning => inner.warning(text),
        })
    }

    /// Registers the stored children that the render lacks, so that the engine shows no deletion of them.
    pub async fn hold_the_rest(&self, context: &Context, registrar: &Registrar<'_>) -> Result<(), Status> {
        let lacking = self.stored.iter().filter(|stored| !registrar.has_registered(text(stored, "/urn")));
        let registrations = lacking.filter_map(|stored| {
            let child = child(stored)?;
            context.registry().held.insert(registrar.urn_of(&child));
            Some(registrar.child(child, Vec::new()))
        });
        try_join_all(registrations.collect::<Vec<_>>()).await.map(drop)
    }
}

/// The inputs are only for the program's transforms, since Check answers with the stored ones.
fn child(stored: &Value) -> Option<Child> {
    let Urn { token, name } = Urn::parse(text(stored, "/urn")).ok()?;
    let mut inputs = Marked::from(stored["inputs"].clone());
    for place in stored_secrets(&inputs.value) {
        inputs.mark(place, Marks::SECRET | Marks::UNKNOWN);
    }
    let inherits = match (stored["protect"] == true, stored["retainOnDelete"] == true) {
        (true, _) => Inherits::Both,
        (_, true) => Inherits::Retention,
        _ => Inherits::Neither,
    };
    Some(Child { token: token.into(), name: name.into(), inputs, inherits, ..Child::default() })
}
