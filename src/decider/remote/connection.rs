//! The rules that hold for every API: retries, and telling a failed request from a failed server.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::client::quote;
use super::{HttpClient, HttpReply, Policy, RequestShape, TransportError};
use crate::decider::Outcome;
use crate::decision::Request;
use crate::{Error, Result};

pub struct Connection {
    pub client: HttpClient,
    policy: Policy,
    answered_by: Mutex<BTreeSet<String>>,
    /// Of each shape.
    last_answered: Mutex<HashMap<RequestShape, Request>>,
}

/// A reply that is a success and a JSON object.
pub struct Answered {
    pub body: Value,
    /// By the attempt that was answered.
    pub took: Duration,
    pub retries: Retries,
}

/// What came before the last attempt.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Retries {
    None,
    /// Attempts that the server turned away or never saw.
    Refused,
    /// One that it may have worked on.
    Begun,
}

impl Connection {
    pub fn new(client: HttpClient, policy: Policy) -> Self {
        Self {
            client,
            policy,
            answered_by: Mutex::default(),
            last_answered: Mutex::default(),
        }
    }

    /// The models that the replies have named so far.
    pub fn answered_by(&self) -> Vec<String> {
        locked(&self.answered_by).iter().cloned().collect()
    }

    /// Notes the model that a usable reply names, and gives it.
    pub fn note_model(&self, reply: &Value) -> Option<String> {
        let named = reply["model"].as_str().and_then(quote);
        locked(&self.answered_by).extend(named.clone());
        named
    }

    pub fn post(&self, body: &Value) -> Result<Answered> {
        let (reply, retries) = self.send(&body.to_string());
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
        reply.object().map_err(|why| Error::Failed(why.into()))?;
        Ok(Answered {
            body: reply.body,
            took: reply.took,
            retries,
        })
    }

    /// The first attempt that is not worth repeating, or else the last that the policy allows.
    fn send(&self, body: &str) -> (Result<HttpReply, TransportError>, Retries) {
        let (clock, mut count, mut retries) = (Instant::now(), 0, Retries::None);
        loop {
            let attempt = self.client.post(body);
            let asked = match &attempt {
                Ok(HttpReply {
                    status: 408 | 429 | 500 | 502..=599,
                    retry_after,
                    ..
                }) => *retry_after,
                Ok(_) => return (attempt, retries),
                Err(_) => None,
            };
            let Some(wait) = self.policy.wait(count, asked, clock.elapsed()) else {
                return (attempt, retries);
            };
            retries = retries.max(match attempt {
                Ok(HttpReply {
                    status: 429 | 503 | 529,
                    ..
                })
                | Err(TransportError::Unreachable(_)) => Retries::Refused,
                _ => Retries::Begun,
            });
            std::thread::sleep(wait);
            count += 1;
        }
    }

    /// What `ask` makes of `request`. If that fails and so do the control requests, the server is
    /// at fault and the error is an [`Error::Endpoint`].
    pub fn with_controls(
        &self,
        request: &Request,
        ask: impl Fn(&Request) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let failure = match ask(request) {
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
            match ask(&control) {
                Ok(_) => return Err(Error::Failed(failure)),
                Err(Error::Failed(_) | Error::Request(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let base_url = self.client.base_url();
        Err(Error::Endpoint(fails_everything(base_url, &failure)))
    }
}

pub fn fails_everything(base_url: &str, why: &dyn std::fmt::Display) -> String {
    format!(
        "{base_url} gave no answer ({why}), and none to a control request either; check the \
         server, the model's name and the time-out, and the same command goes on from here"
    )
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
