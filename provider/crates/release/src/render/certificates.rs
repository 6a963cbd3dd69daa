//! Tells whether a live certificate can stand in for one that a chart has just made.

use std::collections::BTreeSet;

use davit_chart::generated::Expiry;
use davit_plan::model::pin::decoded;
use jiff::Timestamp;
use serde_json::Value;
use x509_parser::pem::Pem;
use x509_parser::time::ASN1Time;

/// Whether `ours` is for a host name or an address that `live` is not for. Each may be in base64.
pub fn adds_a_name(ours: &Value, live: &Value) -> bool {
    !names(ours).is_subset(&names(live))
}

/// Whether a certificate in `field` is near enough to its end to be renewed.
pub fn is_due(field: &Value, now: Timestamp) -> bool {
    let time = |time: ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or_default();
    let lives = blocks(field).into_iter().filter_map(|pem| Some(pem.parse_x509().ok()?.validity().clone()));
    lives.into_iter().any(|life| Expiry { issued: time(life.not_before), expires: time(life.not_after) }.is_due(now))
}

fn blocks(field: &Value) -> Vec<Pem> {
    let text = field.as_str().unwrap_or_default();
    Pem::iter_from_buffer(decoded(text).as_deref().unwrap_or(text).as_bytes()).map_while(Result::ok).collect()
}

fn names(field: &Value) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for pem in blocks(field) {
        if let Ok(certificate) = pem.parse_x509()
            && let Ok(Some(extension)) = certificate.subject_alternative_name()
        {
            names.extend(extension.value.general_names.iter().map(|name| name.to_string().to_lowercase()));
        }
    }
    names
}
