//! Judges whether a Kubernetes object is ready.
