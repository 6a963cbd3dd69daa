//! Pulumi's gRPC messages and services, generated from `proto/`.

tonic::include_proto!("pulumirpc");

/// gRPC's own error envelope.
pub mod rpc {
    tonic::include_proto!("google.rpc");
}
