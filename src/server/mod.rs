//! The listeners through which mail servers, commands and Prometheus reach the engine.
//!
//! Each bounds its connections, the memory of messages in flight, and how long a client may be silent.

mod activation;
mod address;
mod admission;
mod caller;
mod connection;
mod control;
mod conversation;
mod guesses;
mod hosts;
mod http;
mod http_request;
mod intake;
mod listener;
mod listeners;
mod milter;
mod rspamd;
mod service;
mod settings;
mod smtp;
mod spamd;
mod symbols;
pub mod wire;
mod workers;

pub use activation::Inherited;
pub use address::Address;
pub use control::{Reply, Request};
pub use guesses::Attempt;
pub use listeners::{Listeners, try_to_bind};
pub use rspamd::text as header_text;
pub use service::Service;
pub use settings::{Protocol, Settings};
