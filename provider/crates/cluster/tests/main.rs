//! The client against a scripted API server on loopback.

#[path = "main/connection.rs"]
mod connection;
#[path = "main/errors.rs"]
mod errors;
#[path = "main/requests.rs"]
mod requests;
#[path = "main/server.rs"]
mod server;
#[path = "main/tracking.rs"]
mod tracking;
