//! An object that davit did not make.
//!
//! An import writes nothing, so the object bears no token and there is no apply to compare it with. It stays so for as
//! long as it agrees with the program. The first write makes it an object like any other.

use davit_cluster::Cluster;
use davit_marks::{Marked, child};
use serde_json::{Value, json};

use super::variables::Variables;
use super::{ADOPT, Receipt, StandaloneObject, authored, secret_copies};
use crate::live::address::Addressed;
use crate::live::during::During;
use crate::live::read::{self};
use davit_plan::model::digest;
use davit_plan::model::drift::{Baseline, differences};
use davit_plan::model::error::{Error, ErrorKind, Result};
use davit_plan::model::key::{Key, is_kept, uid};
use davit_plan::model::ownership::{Holder, OWNER};
use davit_plan::model::spec::DEFAULT_TIMEOUT;
use davit_plan::plan::change::{Change, LastApply};

/// How often the field managers are rewritten when a controller's own writes get in between.
const ATTEMPTS: usize = 5;

impl StandaloneObject {
    /// A manifest that only names the object with the id `APIVERSION:KIND:NAMESPACE/NAME` or `APIVERSION:KIND:NAME`.
    pub fn identity(id: &str) -> Option<Value> {
        let [api_version, kind, path] = id.splitn(3, ':').collect::<Vec<_>>()[..] else { return None };
        let parts: Vec<_> = path.split('/').collect();
        let metadata = match parts[..] {
            _ if parts.iter().chain([&api_version, &kind]).any(|part| part.is_empty()) => return None,
            [name] => json!({"name": name}),
            [namespace, name] => json!({"namespace": namespace, "name": name}),
            _ => return None,
        };
        Some(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
    }

    /// Reads the object that `identity` names. Returns it with the manifest that its authors wrote, and as it is.
    ///
    /// The manifest lacks a Secret's data and containers' variables, since an engine prints imported inputs as code,
    /// secret or not.
    pub async fn find(cluster: &Cluster, identity: Value, owner: &str) -> Result<Option<(Self, Value)>> {
        let asked = Key::of(&identity);
        let named = Self::new(cluster, identity.into(), Receipt::new(owner), DEFAULT_TIMEOUT).await?;
        if !asked.namespace.is_empty() && named.key().namespace.is_empty() {
            return Err(ErrorKind::Input.error(format_args!("a {} has no namespace; give its name alone", asked.kind)));
        }
        let Some(live) = read::read(cluster, &named.object).await? else { return Ok(None) };
        let namespace = named.key().namespace.clone();
        let receipt = Receipt { namespace, imported: Some(uid(&live).into()), ..Receipt::new(owner) };
        let mut manifest = Marked::from(authored::manifest(&live));
        if named.key().is("", "Secret") {
            manifest.remove("data");
        }
        Variables::all_in(&manifest.value).iter().for_each(|variables| manifest.remove_at(&variables.place()));
        secret_copies::places(&live).iter().for_each(|place| manifest.remove_at(place));
        if manifest.value["metadata"]["annotations"] == json!({}) {
            manifest.remove_at("/metadata/annotations");
        }
        Ok(Some((Self::new(cluster, manifest, receipt, DEFAULT_TIMEOUT).await?, live)))
    }

    /// The warning for an import whose `manifest` lacks variables that the authors of `live` wrote.
    pub fn undeclared_variables(live: &Value, manifest: &Value) -> Option<String> {
        let lacking =
            Variables::all_in(&authored::manifest(live)).into_iter().filter(|it| !it.are_declared_in(manifest));
        let containers: Vec<_> = lacking.map(|variables| variables.container).collect();
        (!containers.is_empty()).then(|| {
            format!(
                "the `env` of container {} is not among the imported inputs, as it may hold a password and would be \
                 printed. It stays in the cluster as it is. To have it repaired, or restored when the object is made \
                 anew, declare it",
                containers.join(", ")
            )
        })
    }

    /// Why `live` cannot be had without adopting it, if a release or another resource holds it.
    pub fn refusal(&self, live: &Value) -> Option<Error> {
        let holder = self.claimant.holder(live);
        matches!(holder, Holder::Other(_)).then(|| holder.refusal(self.key()))
    }

    /// Stands in for the apply that never was. A dry run tells which differences are only the server's spelling.
    pub(super) async fn assumed_apply(&self, live: &Value) -> LastApply {
        let (manifest, owner) = (&self.object.manifest.value, &self.receipt.owner);
        // The wish to adopt is no reason to write.
        let mut wanted = manifest.clone();
        davit_marks::remove(&mut wanted, &child("/metadata/annotations", ADOPT));
        let mut applied = live.clone();
        if !differences(&wanted, live).is_empty() {
            // If the server refuses it, every difference counts, and the check of the change says why.
            let tried = self.cluster.apply(&wanted, true).await.unwrap_or(wanted);
            if content(&tried) != content(live) {
                applied = tried;
            }
        }
        let baseline = Baseline::of(manifest, &applied, owner);
        LastApply { digest: digest::keyed(owner, manifest), baseline, ..LastApply::default() }
    }

    /// Whether all that `change` would do to an imported object is to put the token on it.
    pub(super) fn can_stay_as_imported(&self, live: &Value, change: &Change) -> bool {
        // Taking it from its holder needs a write. That waits for the next run: Pulumi 3.125 imports nothing that differs.
        let is_due = |previous: &Value| drops(previous, &self.object.manifest.value) || self.refusal(live).is_some();
        self.receipt.is_imported()
            && matches!(change, Change::Update { drift } if drift.is_empty())
            && !self.previous.as_ref().is_some_and(is_due)
    }

    /// Makes davit the only manager of the fields that the program has declared, so that an apply can drop them.
    pub(super) async fn take_declared_fields(&self, mut live: Value) -> Result<()> {
        let declared = self.previous.as_ref().unwrap_or(&self.object.manifest.value);
        let mut attempt = 1;
        while let Some(entries) = authored::handed_over(&live, declared) {
            let metadata = json!({"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": entries});
            match self.cluster.merge_patch(&self.object.reference(), &json!({"metadata": metadata})).await {
                Err(error) if error.is_conflict() && attempt < ATTEMPTS => attempt += 1,
                patched => return patched.map(drop).during(|| format!("take over {}", self.key().title())),
            }
            live = read::read(&self.cluster, &self.object).await?.unwrap_or_default();
        }
        Ok(())
    }

    /// Puts the token on the very object that was imported, which a delete demands.
    pub(super) async fn claim_imported(&self) -> Result<()> {
        let Some(imported) = &self.receipt.imported else { return Ok(()) };
        let Some(live) = read::read(&self.cluster, &self.object).await? else { return Ok(()) };
        if uid(&live) != imported || self.claimant.holder(&live) != Holder::Nobody || is_kept(&live) {
            return Ok(());
        }
        let patch = json!({"metadata": {"uid": imported, "annotations": {OWNER: self.receipt.owner}}});
        match self.cluster.merge_patch(&self.object.reference(), &patch).await {
            Err(error) if error.is_not_found() => Ok(()),
            claimed => claimed.map(drop).during(|| format!("claim {}", self.key().title())),
        }
    }
}

/// The object without what changes by itself or with every write.
fn content(object: &Value) -> Value {
    let mut content = object.clone();
    for pointer in ["/status", "/metadata/managedFields", "/metadata/resourceVersion", "/metadata/generation"] {
        davit_marks::remove(&mut content, pointer);
    }
    content
}

/// Whether `new` lacks a field or a list item that `old` has.
fn drops(old: &Value, new: &Value) -> bool {
    match old {
        Value::Null => false,
        _ if new.is_null() => true,
        Value::Object(fields) => fields.iter().any(|(name, field)| drops(field, &new[name])),
        Value::Array(items) => items.iter().enumerate().any(|(index, item)| drops(item, &new[index])),
        _ => false,
    }
}
