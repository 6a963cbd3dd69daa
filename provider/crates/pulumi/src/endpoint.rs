//! Where the engine and its resource monitor listen.

use tonic::transport::Endpoint;

/// One of the engine's services, from the `host:port` that it gives out.
pub fn endpoint(address: &str) -> Result<Endpoint, tonic::transport::Error> {
    Ok(Endpoint::from_shared(format!("http://{address}"))?.tcp_nodelay(true))
}
