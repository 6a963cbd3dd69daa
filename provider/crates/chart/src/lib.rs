//! Loads a Helm chart and renders it to manifests.
