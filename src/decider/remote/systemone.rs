//! Decides by asking a `/v1/systemone` server.

use super::connection::{Connection, Retries};
use super::{HttpClient, Policy, wire};
use crate::decider::{Cost, Decider, Outcome};
use crate::decision::Request;
use crate::prompt::LOCAL_ONLY;
use crate::{Error, Failure, Result};

/// The model that a server is asked for when the user names none.
pub const DEFAULT_MODEL: &str = "jev-latest";

/// Sends each request whole to a server.
///
/// The key in `TYPESAFE_API_KEY` goes only to the address in `TYPESAFE_BASE_URL`, or else only to
/// TypeSafe's own.
///
/// A request that stays unanswered while the server answers another is an [`Error::Failed`]. A
/// server that cannot be used is an [`Error::Endpoint`]. [`Cost::branches`] is the wall time of the
/// attempt that was answered.
pub struct Remote {
    connection: Connection,
    model: String,
}

impl Remote {
    /// A decider that asks the server at `base_url` for `model`, or else for `jev-latest`. It sends
    /// nothing yet.
    pub fn new(base_url: &str, model: Option<&str>, policy: Policy) -> Result<Self> {
        Ok(Self {
            connection: Connection::new(HttpClient::new(base_url, policy.timeout)?, policy),
            model: model.unwrap_or(DEFAULT_MODEL).to_owned(),
        })
    }

    /// Says whether the server's own words, which may repeat a request, may stand in an error.
    pub(crate) fn quoting(mut self, quotes: bool) -> Self {
        self.connection.client.quotes = quotes;
        self
    }

    /// The server's address, without `/v1/systemone`.
    pub fn base_url(&self) -> &str {
        self.connection.client.base_url()
    }

    pub(crate) fn model(&self) -> &str {
        &self.model
    }

    /// The models that the replies have named so far, which need not be the one that was asked for.
    pub fn answered_by(&self) -> Vec<String> {
        self.connection.answered_by()
    }

    /// Refuses what cannot be sent.
    pub(crate) fn check(request: &Request) -> Result<()> {
        match request.state().pictures() {
            [] => Ok(()),
            _ => Err(Error::Request(format!(
                "the state has a picture, and {LOCAL_ONLY}"
            ))),
        }
    }

    fn ask(&self, request: &Request) -> Result<Outcome> {
        Self::check(request)?;
        let reply = self.connection.post(&wire::body(request, &self.model))?;
        let client = &self.connection.client;
        let redacted = |why: Failure| Failure {
            quote: why.quote.map(|quote| client.redact(&quote)),
            ..why
        };
        let failed = |why| Error::Failed(client.passed_on(redacted(why)));
        let decisions = wire::decisions(request, &reply.body).map_err(failed)?;
        self.connection.note_model(&reply.body);
        let cost = Cost {
            tokens: reply.body["usage"]["input_tokens"].as_u64().unwrap_or(0) as usize,
            branches: reply.took,
            retried: reply.retries == Retries::Begun,
            ..Cost::default()
        };
        Ok(Outcome::new(decisions, cost))
    }
}

impl Decider for Remote {
    fn decide(&self, request: &Request) -> Result<Outcome> {
        self.connection
            .with_controls(request, |request| self.ask(request))
    }
}
