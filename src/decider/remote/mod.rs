//! Decides by asking a server: one that speaks `/v1/systemone`, or an engine's, which is sent
//! prompts and gives log-probabilities.

mod api;
mod client;
mod completions;
mod connection;
mod deployment;
mod key;
mod listing;
mod policy;
mod shape;
mod systemone;
mod wire;

pub(crate) use api::Api;
pub(crate) use client::{HttpClient, HttpReply, TransportError};
pub(crate) use completions::{Completions, Delivery};
pub(crate) use connection::fails_everything;
pub(crate) use deployment::Deployment;
pub use policy::Policy;
pub(crate) use shape::RequestShape;
pub(crate) use systemone::DEFAULT_MODEL;
pub use systemone::Remote;
