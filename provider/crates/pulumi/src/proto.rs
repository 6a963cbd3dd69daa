//! Pulumi's gRPC messages and services, generated from `proto/`.

// The enum values bear the names that the protocol gives them.
#![allow(clippy::enum_variant_names)]

tonic::include_proto!("pulumirpc");

/// gRPC's own error envelope.
pub mod rpc {
    tonic::include_proto!("google.rpc");
}
