//! Tells Kubernetes' own APIs from those of custom resources, by their names.

pub(crate) fn is_custom(api_version: &str) -> bool {
    api_version.split_once('/').is_some_and(|(group, _)| group.contains('.') && !group.ends_with(".k8s.io"))
}
