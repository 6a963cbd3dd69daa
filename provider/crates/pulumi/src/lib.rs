//! The Pulumi provider.
