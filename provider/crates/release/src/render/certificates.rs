//! Tells whether a live certificate can stand in for one that a chart has just made.

use std::collections::BTreeSet;

use davit_plan::model::pin::decoded;
use serde_json::Value;
use x509_parser::pem::Pem;

/// Whether `ours` is for a host name or an address that `live` is not for. Each may be in base64.
pub fn adds_a_name(ours: &Value, live: &Value) -> bool {
    !names(ours).is_subset(&names(live))
}

fn names(field: &Value) -> BTreeSet<String> {
    let text = field.as_str().unwrap_or_default();
    let text = decoded(text).unwrap_or_else(|| text.into());
    let mut names = BTreeSet::new();
    for pem in Pem::iter_from_buffer(text.as_bytes()).map_while(Result::ok) {
        if let Ok(certificate) = pem.parse_x509()
            && let Ok(Some(extension)) = certificate.subject_alternative_name()
        {
            names.extend(extension.value.general_names.iter().map(|name| name.to_string().to_lowercase()));
        }
    }
    names
}
