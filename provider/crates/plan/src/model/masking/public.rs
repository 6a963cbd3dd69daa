//! The fields to which Kubernetes gives a public meaning: names, labels, images, hosts, ports, quantities, counts and
//! enumerations.

use serde_json::Value;

use crate::model::key::{group_of, text};
use crate::model::kinds::is_built_in;

/// Below these is text that only an application understands, whatever its keys are called.
const FREE_TEXT: &str = "annotations args binaryData command data httpHeaders options parameters stringData \
    volumeAttributes";
/// All that is below these is public, in a custom resource too.
const PUBLIC_PARTS: &str = "affinity matchExpressions podSecurityContext rollingUpdate securityContext tolerations \
    topologySpreadConstraints";
/// The entries of these maps are public, whatever their keys.
const PUBLIC_MAPS: &str = "labels limits matchLabels nodeSelector requests";
/// All that is below these is public in Kubernetes' own kinds.
const BUILT_IN_PARTS: &str = "behavior capacity default defaultRequest dnsConfig egress hard hostAliases ingress items limits \
    max metrics min overhead paths resources roleRef selector sysctls volumeMounts";
/// The last words of the names of public fields, in the singular.
const LAST_WORDS: &str = "action affinity available class cidr count cpu day digest domain driver effect family \
    finalizer format group host hostname image instance interval ip kind label level limit medium memory mode name namespace node \
    operation operator period policy port priority protocol provider provisioner range region registry replica repository revision \
    scheduler schedule scheme scope second shard size storage strategy surge tag threshold timeout type unavailable \
    utilization verb version weight zone";
/// These are public in Kubernetes' own kinds, and may hold a credential in another.
const BUILT_IN_LAST_WORDS: &str = "account key path resource dir server controller";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The last word of a camelCase name in lower case, such as `ips` of `externalIPs`. `DB_HOST` is no field of an API.
fn last_word(field: &str) -> Option<String> {
    let bytes = field.as_bytes();
    let is_camel_case = bytes.first()?.is_ascii_lowercase() && bytes.iter().all(u8::is_ascii_alphanumeric);
    let starts_word = |at: &usize| bytes[*at].is_ascii_uppercase() && !bytes[at - 1].is_ascii_uppercase();
    is_camel_case.then(|| field[(1..bytes.len()).rfind(starts_word).unwrap_or(0)..].to_ascii_lowercase())
}

fn ends_in(list: &str, field: &str) -> bool {
    last_word(field).is_some_and(|word| {
        let singulars = [("", ""), ("s", ""), ("es", ""), ("ies", "y")];
        singulars
            .iter()
            .any(|(plural, own)| word.strip_suffix(plural).is_some_and(|it| is_in(list, &format!("{it}{own}"))))
    })
}

/// Decides for the fields of one object.
#[derive(Clone, Copy)]
pub struct PublicFields {
    pub is_built_in: bool,
}

impl PublicFields {
    pub fn of(object: &Value) -> Self {
        Self { is_built_in: is_built_in(group_of(text(object, "/apiVersion"))) }
    }

    /// Whether `value` may show at `path`, which holds the keys that lead to it and no indices.
    pub fn contains(self, path: &[&str], value: &Value) -> bool {
        let Some((field, parents)) = path.split_last() else { return false };
        let is_part = |step: &&str| {
            is_in(PUBLIC_PARTS, step)
                || (is_in(PUBLIC_MAPS, step) && parents.last() == Some(step))
                || (self.is_built_in && is_in(BUILT_IN_PARTS, step))
        };
        // The first of these decides, so that a label may be called `command`, and a ConfigMap's key `labels`.
        let outer = path.iter().find(|step| is_part(step) || is_in(FREE_TEXT, step));
        match value {
            Value::Bool(_) | Value::Null => return true,
            _ if outer.is_some_and(|step| !is_part(step)) => return false,
            _ if matches!(path, ["metadata", "name" | "namespace"]) => return true,
            // An address in a field for a name or a host may have a user's password in it.
            Value::String(text)
                if text.contains("://")
                    || (text.contains('@') && !text.contains("@sha256:") && !text.contains("@sha512:")) =>
            {
                return false;
            }
            _ => {}
        }
        let is_reference = *field == "key" && parents.last().is_some_and(|parent| ends_in("ref", parent));
        outer.is_some()
            || is_reference
            || ends_in(LAST_WORDS, field)
            || (self.is_built_in
                && (value.is_number() || (ends_in(BUILT_IN_LAST_WORDS, field) && !text(value, "").contains('?'))))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_public_by_its_meaning() {
        // The path, the value, and whether it is public in a built-in kind and in a custom one.
        for (path, value, expected) in [
            ("metadata.name", json!("a"), [true, true]),
            ("metadata.labels.command", json!("a"), [true, true]),
            ("metadata.annotations.name", json!("a"), [false, false]),
            ("data.labels", json!("a"), [false, false]),
            ("data.port", json!(1), [false, false]),
            ("spec.containers.image", json!("a/b@sha256:0f"), [true, true]),
            ("spec.containers.env.name", json!("A"), [true, true]),
            ("spec.containers.env.value", json!("a"), [false, false]),
            ("spec.containers.env.valueFrom.secretKeyRef.key", json!("a"), [true, true]),
            ("spec.containers.args", json!("a"), [false, false]),
            ("spec.containers.resources.limits.hugepages-2Mi", json!("1"), [true, true]),
            ("spec.containers.livenessProbe.httpGet.path", json!("/up"), [true, false]),
            ("spec.containers.livenessProbe.httpGet.path", json!("/up?token=a"), [false, false]),
            ("spec.externalIPs", json!("10.0.0.1"), [true, true]),
            ("spec.accessModes", json!("ReadWriteOnce"), [true, true]),
            ("spec.ipFamilies", json!("IPv4"), [true, true]),
            ("spec.minReplicas", json!(3), [true, true]),
            ("spec.parallelism", json!(3), [true, false]),
            ("spec.apiKey", json!("a"), [true, false]),
            ("spec.password", json!("a"), [false, false]),
            ("spec.env.DB_HOST", json!("a"), [false, false]),
            ("spec.host", json!("app:marlin@shard0"), [false, false]),
            ("spec.requests.headers.Authorization", json!("a"), [false, false]),
        ] {
            let steps: Vec<_> = path.split('.').collect();
            let found = ["v1", "example.com/v1"]
                .map(|it| PublicFields::of(&json!({"apiVersion": it})).contains(&steps, &value));
            assert_eq!(found, expected, "{path}");
        }
    }
}
