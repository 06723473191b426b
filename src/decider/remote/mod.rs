//! Decides by asking a `/v1/systemone` server.

mod client;
mod policy;
mod wire;

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub(crate) use client::{Client, Reply, Silence};
pub use policy::Policy;

use super::{Cost, Decider, Outcome};
use crate::decision::Request;
use crate::{Error, Failure, Result};

/// The model that a server is asked for when the user names none.
pub(crate) const DEFAULT_MODEL: &str = "jev-latest";

/// Sends each request whole to a server, with the key in `TYPESAFE_API_KEY` if there is one.
///
/// A request that stays unanswered is an [`Error::Failed`], and a server that cannot be used an [`Error::Endpoint`].
/// [`Cost::branches`] is the wall time of the attempt that was answered.
pub struct Remote {
    client: Client,
    model: String,
    policy: Policy,
    answered_by: Mutex<BTreeSet<String>>,
}

impl Remote {
    /// A decider that asks the server at `base_url` for `model`, or else for `jev-latest`. It sends nothing yet.
    pub fn new(base_url: &str, model: Option<&str>, policy: Policy) -> Result<Self> {
        let (client, model) = (Client::new(base_url, policy.timeout)?, model.unwrap_or(DEFAULT_MODEL).to_owned());
        Ok(Self { client, model, policy, answered_by: Mutex::default() })
    }

    /// The server's address, without `/v1/systemone`.
    pub fn base_url(&self) -> &str {
        self.client.base_url()
    }

    /// The models that the replies have named so far, which need not be the one that was asked for.
    pub fn answered_by(&self) -> Vec<String> {
        self.models().iter().cloned().collect()
    }

    fn models(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.answered_by.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The first attempt that is not worth repeating, or else the last that the policy allows.
    fn send(&self, body: &str) -> Result<Reply, Silence> {
        let (clock, mut retries) = (Instant::now(), 0);
        loop {
            let attempt = self.client.post(body);
            let asked = match &attempt {
                Ok(Reply { status: 408 | 429 | 500..=599, retry_after, .. }) => *retry_after,
                Ok(_) => return attempt,
                Err(_) => None,
            };
            match self.policy.wait(retries, asked, clock.elapsed()) {
                Some(wait) => std::thread::sleep(wait),
                None => return attempt,
            }
            retries += 1;
        }
    }
}

impl Decider for Remote {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        let reply = match self.send(&wire::body(request, &self.model).to_string()) {
            Ok(reply) => reply,
            Err(Silence::Unreachable(why)) => return Err(Error::Endpoint(why)),
            Err(Silence::Lost(why)) => return Err(Error::Failed(why.into())),
        };
        if let Some(why) = self.client.refusal(&reply) {
            return Err(Error::Endpoint(why));
        }
        if !(200..300).contains(&reply.status) {
            return Err(Error::Failed(reply.complaint()));
        }
        let body = reply.object().map_err(|why| Error::Failed(why.into()))?;
        let redacted = |why: Failure| Failure { quote: why.quote.map(|quote| self.client.redact(&quote)), ..why };
        let decisions = wire::decisions(request, body).map_err(|why| Error::Failed(redacted(why)))?;
        self.models().extend(body["model"].as_str().and_then(client::quote));
        let tokens = body["usage"]["input_tokens"].as_u64().unwrap_or(0) as usize;
        Ok(Outcome::new(decisions, Cost { tokens, branches: reply.took, ..Cost::default() }))
    }
}
