//! The gRPC messages and services of plugin protocol 6, generated from `proto/`.

tonic::include_proto!("tfplugin6");

/// go-plugin's own service.
pub mod plugin {
    tonic::include_proto!("plugin");
}
