//! What a CRD says of its kind's status: whether there is one, and which fields its authors look at.

use serde_json::Value;

use super::purpose::Purpose;
use super::states::STATE_NAMES;
use super::words::{READY, is_among, words};
use super::{Reading, Scope, flag};
use crate::Basis;
use crate::fields::{count, is_blank, items, text};
use crate::jsonpath::Path;

/// One version of a CustomResourceDefinition, as far as readiness goes.
#[derive(Clone, Debug, Default)]
pub struct Definition {
    /// Whether the version has a `status` subresource.
    pub has_status_subresource: bool,
    /// Whether the schema lets a status hold anything.
    pub(crate) admits_status: bool,
    /// Whether the schema names a field of the status that tells of readiness. `None` if it leaves the fields open.
    pub(crate) names_readiness: Option<bool>,
    columns: Vec<Column>,
}

/// A printer column that shows readiness or a state.
#[derive(Clone, Debug)]
struct Column {
    name: String,
    field: String,
    path: Path,
    is_count: bool,
    /// Whether the name is such as `Ready`, where that of the others is such as `Phase`.
    is_flag: bool,
    /// Whether `kubectl get` shows it without `-o wide`.
    is_prominent: bool,
}

impl Column {
    fn new(column: &Value) -> Option<Self> {
        let (name, field) = (text(&column["name"]), text(&column["jsonPath"]).trim_start_matches('.'));
        let last = words(name).pop()?;
        let is_flag = is_among(&last, READY) || is_among(&last, "succeeded complete completed");
        let is_telling = field.starts_with("status") && (is_flag || is_among(&last, STATE_NAMES));
        let is_count = matches!(text(&column["type"]), "integer" | "number");
        let (path, is_prominent) = (Path::parse(field).ok().filter(|_| is_telling)?, count(&column["priority"]) == 0);
        Some(Self { name: name.into(), field: field.into(), path, is_count, is_flag, is_prominent })
    }

    /// A message may be empty while all is well, and may hold any word.
    fn shows_message(&self) -> bool {
        words(&self.field).last().is_some_and(|last| is_among(last, "message reason description error"))
    }
}

impl Definition {
    /// Reads the version of `crd` that `api_version` names.
    pub fn of(crd: &Value, api_version: &str) -> Option<Self> {
        let name = api_version.rsplit('/').next()?;
        let version = items(&crd["spec"]["versions"]).iter().find(|version| version["name"] == name)?;
        let root = &version["schema"]["openAPIV3Schema"];
        let status = root["properties"].get("status");
        let is_open = |schema: &Value| schema["x-kubernetes-preserve-unknown-fields"] == true;
        let is_closed_and_empty = |status: &Value| {
            status["type"] == "object"
                && !is_open(status)
                && is_blank(&status["properties"])
                && status["additionalProperties"].is_null()
        };
        let tells = |name: &String| {
            words(name).iter().any(|it| [STATE_NAMES, READY, "conditions"].iter().any(|list| is_among(it, list)))
        };
        Some(Self {
            names_readiness: status.and_then(|it| it["properties"].as_object()).map(|it| it.keys().any(tells)),
            has_status_subresource: version["subresources"].get("status").is_some(),
            admits_status: crd["spec"]["preserveUnknownFields"] == true
                || status.map_or(is_open(root) || root.is_null(), |status| !is_closed_and_empty(status)),
            columns: items(&version["additionalPrinterColumns"]).iter().filter_map(Column::new).collect(),
        })
    }

    /// Whether a controller can be expected to say when an object with this purpose is ready.
    pub(super) fn may_report_on(&self, purpose: Purpose) -> bool {
        self.names_readiness.unwrap_or(self.has_status_subresource && purpose.is_in_spec())
    }

    /// The name and field of a column that a controller is expected to fill.
    pub(crate) fn awaited_column(&self) -> Option<(&str, &str)> {
        let column = self.columns.iter().find(|column| column.is_prominent && !column.shows_message())?;
        Some((&column.name, &column.field))
    }
}

impl Reading {
    pub(super) fn read_columns(&mut self, definition: &Definition, object: &Value) {
        let (mut empty, mut is_any_filled) = (Vec::new(), false);
        for column in definition.columns.iter().filter(|column| !column.shows_message()) {
            let Column { name, field, .. } = column;
            let Some(value) = column.path.select(object).into_iter().find(|value| !is_blank(value)) else {
                // The API leaves out a count of zero, which is right for an object that is scaled to zero.
                let is_due = column.is_prominent && (!column.is_count || count(&object["spec"]["replicas"]) > 0);
                empty.extend(is_due.then_some(column));
                continue;
            };
            is_any_filled = true;
            match (flag(value), value.as_str()) {
                (Some(is_set), _) if column.is_flag => self.read_flag(field, name, is_set, Scope::Part),
                (_, Some(value)) => {
                    self.read_ratio(field, value, Scope::Part);
                    self.read_state(field, value, Scope::Part);
                }
                _ => {}
            }
        }
        for Column { name, field, .. } in empty {
            // Of several columns some may not apply to this object, but one that is called Ready always does.
            let is_ready = name.eq_ignore_ascii_case("ready");
            if is_ready || !is_any_filled {
                let text = format!("waiting for its controller to fill in the {name} column");
                self.object_to(if is_ready { Scope::Part } else { Scope::Past }, text, Basis::field(field));
            }
        }
    }
}
