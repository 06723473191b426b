//! One HTTP exchange with a server. Whatever leaves this file has had the key redacted.

use std::io::Read;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Url, blocking, redirect};
use serde_json::Value;

use super::key::{self, ApiKey};
use crate::http::{LONGEST_TIMEOUT, USER_AGENT, cause, retry_after};
use crate::{Error, Failure, Result};

const LONGEST_CONNECTING: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 64 << 20;
/// How much of a server's complaint is repeated.
const MAX_QUOTED_CHARS: usize = 200;

pub(crate) struct HttpClient {
    http: blocking::Client,
    base_url: String,
    /// What is added to `base_url`.
    route: &'static str,
    key: ApiKey,
    timeout: Duration,
    /// Whether a server's own words, which may repeat a request, are passed on.
    pub(super) quotes: bool,
}

/// Whatever a server sent back.
pub(crate) struct HttpReply {
    pub status: u16,
    /// A body that is not JSON is held as a string.
    pub body: Value,
    pub retry_after: Option<Duration>,
    pub took: Duration,
}

/// Why there is no reply.
pub(crate) enum TransportError {
    /// No connection was made, so the server never saw the request.
    Unreachable(String),
    Lost(String),
}

impl HttpClient {
    /// A client that keeps its connection open between requests.
    pub fn new(base_url: &str, timeout: Duration) -> Result<Self> {
        Self::with(base_url, timeout, blocking::Client::builder())
    }

    /// A client that connects afresh for each request.
    pub fn unpooled(base_url: &str, timeout: Duration) -> Result<Self> {
        Self::with(
            base_url,
            timeout,
            blocking::Client::builder().pool_max_idle_per_host(0),
        )
    }

    fn with(base_url: &str, timeout: Duration, http: blocking::ClientBuilder) -> Result<Self> {
        let base_url = key::base_url(base_url)
            .map_err(|why| Error::Endpoint(format!("the endpoint {why}")))?;
        let (key, timeout) = (
            ApiKey::from_environment(&base_url)?,
            timeout.min(LONGEST_TIMEOUT),
        );
        // A redirect would send the user's text to a server that they did not name.
        let http = http
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none());
        // Connecting gives up first, so that a host which drops packets is not taken for a slow
        // model.
        let http = http.connect_timeout(timeout.mul_f64(0.8).min(LONGEST_CONNECTING));
        let http = if is_loopback(&base_url) {
            http.no_proxy()
        } else {
            http
        };
        let http = http
            .build()
            .map_err(|error| Error::Endpoint(format!("no HTTP client: {}", cause(&error))))?;
        Ok(Self {
            http,
            base_url,
            route: "/v1/systemone",
            key,
            timeout,
            quotes: true,
        })
    }

    /// The same client for another route than `/v1/systemone`.
    pub(super) fn at(self, route: &'static str) -> Self {
        Self { route, ..self }
    }

    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// One attempt, which the time-out covers from connecting to the body's last byte.
    pub fn post(&self, body: &str) -> Result<HttpReply, TransportError> {
        let request = self
            .http
            .post(format!("{}{}", self.base_url, self.route))
            .timeout(self.timeout);
        let mut request = request
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json");
        if let Some(key) = self.key.to_send() {
            request = request.bearer_auth(key);
        }
        let clock = Instant::now();
        let lost = |error: &dyn std::error::Error| {
            TransportError::Lost(match clock.elapsed() >= self.timeout {
                true => format!("no reply within {} s", self.timeout.as_secs_f64()),
                false => format!("the connection broke ({})", cause(error)),
            })
        };
        let response =
            request
                .body(body.to_owned())
                .send()
                .map_err(|error| match error.is_connect() {
                    true => TransportError::Unreachable(format!(
                        "cannot connect to {} ({}); check the address and that the server is up",
                        self.base_url,
                        cause(&error)
                    )),
                    false => lost(&error),
                })?;
        let retry_after = retry_after(response.headers());
        let (status, mut bytes) = (response.status().as_u16(), Vec::new());
        response
            .take(MAX_REPLY_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| lost(&error))?;
        if bytes.len() as u64 > MAX_REPLY_BYTES {
            return Err(TransportError::Lost(format!(
                "the reply is over {} MiB",
                MAX_REPLY_BYTES >> 20
            )));
        }
        let mut body = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        self.redact_all(&mut body);
        Ok(HttpReply {
            status,
            body,
            retry_after,
            took: clock.elapsed(),
        })
    }

    /// Why the server cannot be used now, if the status of `reply` shows that, whatever the request
    /// was.
    pub fn refusal(&self, reply: &HttpReply) -> Option<String> {
        let cure = match reply.status {
            401 | 403 => self.key.cure(&self.base_url),
            402 => "see to the account's credit".to_owned(),
            404 | 405 | 410 | 501 => format!(
                "check the model's name and the api, and that it serves POST {} under this address",
                self.route
            ),
            407 => "check the proxy's settings".to_owned(),
            429 | 503 | 529 => match reply.retry_after {
                Some(wait) => format!(
                    "it is busy, and asks for a wait of {} s",
                    wait.as_secs_f64().ceil()
                ),
                None => "it is busy, so try again later".to_owned(),
            },
            300..=399 => {
                "redirects are not followed, so give the address that it redirects to".to_owned()
            }
            _ => return None,
        };
        Some(format!(
            "{} answered {}; {cure}",
            self.base_url,
            self.complaint(reply)
        ))
    }

    /// The status, and the server's own words from wherever the SDK would look for them.
    pub fn complaint(&self, reply: &HttpReply) -> Failure {
        let places = [
            "/error",
            "/error/message",
            "/message",
            "/detail",
            "/detail/message",
            "/detail/0/msg",
        ];
        let words = places
            .into_iter()
            .chain(["/detail/error_type", ""])
            .find_map(|at| reply.body.pointer(at)?.as_str());
        self.passed_on(Failure {
            reason: format!("status {}", reply.status),
            quote: words.and_then(quote),
        })
    }

    /// `failure` with as much of the server's words as may leave.
    pub fn passed_on(&self, failure: Failure) -> Failure {
        Failure {
            quote: failure.quote.filter(|_| self.quotes),
            ..failure
        }
    }

    /// Some servers repeat the key that they refuse.
    pub fn redact(&self, text: &str) -> String {
        self.key
            .to_send()
            .map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"))
    }

    fn redact_all(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_all(item)),
            Value::Object(fields) => {
                // These are only compared with our own words, which a stand-in key such as "none"
                // can be part of.
                let is_free = |name: &str, value: &Value| {
                    !(value.is_string() && ["type", "choice", "token"].contains(&name))
                };
                let free = fields
                    .iter_mut()
                    .filter(|(name, value)| is_free(name, value));
                free.for_each(|(_, value)| self.redact_all(value));
            }
            _ => {}
        }
    }
}

impl HttpReply {
    /// The body, which an answer must have as a JSON object.
    pub fn object(&self) -> Result<&Value, String> {
        self.body
            .is_object()
            .then_some(&self.body)
            .ok_or_else(|| "the reply is not a valid JSON object".to_owned())
    }
}

/// A server's words as one short line, unless they are blank.
pub fn quote(words: &str) -> Option<String> {
    let words: String = words.chars().take(MAX_QUOTED_CHARS).collect();
    Some(words.replace(char::is_control, " ").trim().to_owned()).filter(|line| !line.is_empty())
}

/// A proxy's loopback is not this machine's.
fn is_loopback(base_url: &str) -> bool {
    let Ok(url) = Url::parse(base_url) else {
        return false;
    };
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}
