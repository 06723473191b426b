//! Decides by asking a `/v1/systemone` server.

mod client;
mod key;
mod policy;
mod shape;
mod wire;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

pub(crate) use client::{HttpClient, HttpReply, TransportError};
pub use policy::Policy;

use super::{Cost, Decider, Outcome};
use crate::decision::Request;
use crate::{Error, Failure, Result};

pub(crate) use shape::RequestShape;

/// The model that a server is asked for when the user names none.
pub(crate) const DEFAULT_MODEL: &str = "jev-latest";

/// Sends each request whole to a server.
///
/// The key in `TYPESAFE_API_KEY` goes only to the address in `TYPESAFE_BASE_URL`, or else only to
/// TypeSafe's own.
///
/// A request that stays unanswered while the server answers another is an [`Error::Failed`]. A
/// server that cannot be used is an [`Error::Endpoint`]. [`Cost::branches`] is the wall time of the
/// attempt that was answered.
pub struct Remote {
    client: HttpClient,
    model: String,
    policy: Policy,
    answered_by: Mutex<BTreeSet<String>>,
    /// Of each shape.
    last_answered: Mutex<HashMap<RequestShape, Request>>,
}

impl Remote {
    /// A decider that asks the server at `base_url` for `model`, or else for `jev-latest`. It sends
    /// nothing yet.
    pub fn new(base_url: &str, model: Option<&str>, policy: Policy) -> Result<Self> {
        let (client, model) = (
            HttpClient::new(base_url, policy.timeout)?,
            model.unwrap_or(DEFAULT_MODEL).to_owned(),
        );
        Ok(Self {
            client,
            model,
            policy,
            answered_by: Mutex::default(),
            last_answered: Mutex::default(),
        })
    }

    /// Keeps the server's own words, which may repeat a request, out of every error.
    pub(crate) fn without_quotes(mut self) -> Self {
        self.client.quotes = false;
        self
    }

    /// The server's address, without `/v1/systemone`.
    pub fn base_url(&self) -> &str {
        self.client.base_url()
    }

    pub(crate) fn model(&self) -> &str {
        &self.model
    }

    /// The models that the replies have named so far, which need not be the one that was asked for.
    pub fn answered_by(&self) -> Vec<String> {
        locked(&self.answered_by).iter().cloned().collect()
    }

    /// The first attempt that is not worth repeating, or else the last that the policy allows.
    /// With it comes whether the server may have worked on an earlier one.
    fn send(&self, body: &str) -> (Result<HttpReply, TransportError>, bool) {
        let (clock, mut retries, mut was_begun) = (Instant::now(), 0, false);
        loop {
            let attempt = self.client.post(body);
            let asked = match &attempt {
                Ok(HttpReply {
                    status: 408 | 429 | 500 | 502..=599,
                    retry_after,
                    ..
                }) => *retry_after,
                Ok(_) => return (attempt, was_begun),
                Err(_) => None,
            };
            let Some(wait) = self.policy.wait(retries, asked, clock.elapsed()) else {
                return (attempt, was_begun);
            };
            was_begun |= !matches!(
                attempt,
                Ok(HttpReply {
                    status: 429 | 503 | 529,
                    ..
                }) | Err(TransportError::Unreachable(_))
            );
            std::thread::sleep(wait);
            retries += 1;
        }
    }

    fn ask(&self, request: &Request) -> Result<Outcome> {
        let (reply, retried) = self.send(&wire::body(request, &self.model).to_string());
        let reply = reply.map_err(|error| match error {
            TransportError::Unreachable(why) => Error::Endpoint(why),
            TransportError::Lost(why) => Error::Failed(why.into()),
        })?;
        if let Some(why) = self.client.refusal(&reply) {
            return Err(Error::Endpoint(why));
        }
        if !(200..300).contains(&reply.status) {
            return Err(Error::Failed(self.client.complaint(&reply)));
        }
        let body = reply.object().map_err(|why| Error::Failed(why.into()))?;
        let redacted = |why: Failure| Failure {
            quote: why.quote.map(|quote| self.client.redact(&quote)),
            ..why
        };
        let failed = |why| Error::Failed(self.client.passed_on(redacted(why)));
        let decisions = wire::decisions(request, body).map_err(failed)?;
        locked(&self.answered_by).extend(body["model"].as_str().and_then(client::quote));
        let tokens = body["usage"]["input_tokens"].as_u64().unwrap_or(0) as usize;
        Ok(Outcome::new(
            decisions,
            Cost {
                tokens,
                branches: reply.took,
                retried,
                ..Cost::default()
            },
        ))
    }
}

impl Decider for Remote {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        let failure = match self.ask(request) {
            Ok(outcome) => {
                locked(&self.last_answered).insert(RequestShape::of(request), request.clone());
                return Ok(outcome);
            }
            Err(Error::Failed(failure)) => failure,
            Err(error) => return Err(error),
        };
        // No status tells an unknown model from a state that is too long. Another request does.
        let control = RequestShape::of(request).control()?;
        // A server may take only questions or requests that it knows, so those get a say too.
        let same_questions = Request::new(control.state().clone(), request.questions().clone())?;
        let answered = locked(&self.last_answered)
            .get(&RequestShape::of(request))
            .cloned();
        for control in [control, same_questions].into_iter().chain(answered) {
            match self.ask(&control) {
                Ok(_) => return Err(Error::Failed(failure)),
                Err(Error::Failed(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Error::Endpoint(fails_everything(self.base_url(), &failure)))
    }
}

pub(crate) fn fails_everything(base_url: &str, why: &dyn std::fmt::Display) -> String {
    format!(
        "{base_url} gave no answer ({why}), and none to a control request either; check the \
         server, the model's name and the time-out, and the same command goes on from here"
    )
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
