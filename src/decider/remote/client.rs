//! One HTTP exchange with a server. The key stays in this file: whatever leaves it has been redacted.

use std::io::Read;
use std::net::IpAddr;
use std::time::{Duration, Instant, SystemTime};

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Url, blocking, redirect};
use serde_json::Value;

use super::policy::retry_after;
use crate::{Error, Failure, Result};

const KEY_VARIABLE: &str = "TYPESAFE_API_KEY";
const MAX_REPLY_BYTES: u64 = 64 << 20;
/// How much of a server's complaint is repeated.
const MAX_QUOTED_CHARS: usize = 200;

pub(crate) struct Client {
    http: blocking::Client,
    base_url: String,
    key: Option<String>,
    timeout: Duration,
}

/// Whatever a server sent back.
pub(crate) struct Reply {
    pub status: u16,
    /// A body that is not JSON is held as a string.
    pub body: Value,
    pub retry_after: Option<Duration>,
    pub took: Duration,
}

/// Why there is no reply.
pub(crate) enum Silence {
    /// No connection was made, so the server never saw the request.
    Unreachable(String),
    Lost(String),
}

impl Client {
    /// A client that keeps its connection open between requests.
    pub fn new(base_url: &str, timeout: Duration) -> Result<Self> {
        Self::with(base_url, timeout, blocking::Client::builder())
    }

    /// A client that connects afresh for each request.
    pub fn unpooled(base_url: &str, timeout: Duration) -> Result<Self> {
        Self::with(base_url, timeout, blocking::Client::builder().pool_max_idle_per_host(0))
    }

    fn with(base_url: &str, timeout: Duration, http: blocking::ClientBuilder) -> Result<Self> {
        let url = parse(base_url).map_err(|why| Error::Endpoint(format!("the endpoint {why}")))?;
        let key = std::env::var_os(KEY_VARIABLE).map(|key| key.to_string_lossy().trim().to_owned());
        let key = key.filter(|key| !key.is_empty());
        if key.as_ref().is_some_and(|key| !key.chars().all(|c| c.is_ascii_graphic())) {
            return Err(Error::Endpoint(format!("{KEY_VARIABLE} holds a space or a non-ASCII character; fix it")));
        }
        // A redirect would send the user's text to a server that they did not name.
        let http = http.user_agent(concat!("isolab/", env!("CARGO_PKG_VERSION"))).redirect(redirect::Policy::none());
        let http = if is_loopback(&url) { http.no_proxy() } else { http };
        let http = http.build().map_err(|error| Error::Endpoint(format!("no HTTP client: {}", cause(&error))))?;
        let base = url.as_str().trim_end_matches('/');
        let base_url = base.strip_suffix("/v1/systemone").or(base.strip_suffix("/v1")).unwrap_or(base).to_owned();
        // A clock cannot hold a deadline that is ages away.
        Ok(Self { http, base_url, key, timeout: timeout.min(Duration::from_secs(u32::MAX.into())) })
    }

    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// One attempt, which the time-out covers from connecting to the body's last byte.
    pub fn post(&self, body: &str) -> Result<Reply, Silence> {
        let request = self.http.post(format!("{}/v1/systemone", self.base_url)).timeout(self.timeout);
        let mut request = request.header(CONTENT_TYPE, "application/json").header(ACCEPT, "application/json");
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let clock = Instant::now();
        let lost = |error: &dyn std::error::Error| {
            Silence::Lost(match clock.elapsed() >= self.timeout {
                true => format!("no reply within {} s", self.timeout.as_secs_f64()),
                false => format!("the connection broke ({})", cause(error)),
            })
        };
        let response = request.body(body.to_owned()).send().map_err(|error| match error.is_connect() {
            true => Silence::Unreachable(format!(
                "cannot connect to {} ({}); check the address and that the server is up",
                self.base_url,
                cause(&error)
            )),
            false => lost(&error),
        })?;
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        let retry_after = retry_after(header("retry-after-ms"), header("retry-after"), SystemTime::now());
        let (status, mut bytes) = (response.status().as_u16(), Vec::new());
        response.take(MAX_REPLY_BYTES + 1).read_to_end(&mut bytes).map_err(|error| lost(&error))?;
        if bytes.len() as u64 > MAX_REPLY_BYTES {
            return Err(Silence::Lost(format!("the reply is over {} MiB", MAX_REPLY_BYTES >> 20)));
        }
        let mut body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        self.redact_all(&mut body);
        Ok(Reply { status, body, retry_after, took: clock.elapsed() })
    }

    /// Why no request to this server can succeed, if `reply` shows that.
    pub fn refusal(&self, reply: &Reply) -> Option<String> {
        let cure = match reply.status {
            401 | 403 if self.key.is_none() => format!("set {KEY_VARIABLE} to its key"),
            401 | 403 => format!("check the key in {KEY_VARIABLE}"),
            404 | 405 => "check the model's name, and that it serves POST /v1/systemone under this address".to_owned(),
            300..=399 => "redirects are not followed, so give the address that it redirects to".to_owned(),
            _ => return None,
        };
        Some(format!("{} answered {}; {cure}", self.base_url, reply.complaint()))
    }

    /// Some servers repeat the key that they refuse.
    pub fn redact(&self, text: &str) -> String {
        self.key.as_ref().map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"))
    }

    fn redact_all(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_all(item)),
            Value::Object(fields) => {
                // These two are only compared with our own words, which a stand-in key such as "none" can be part of.
                let is_free = |name: &str, value: &Value| !(value.is_string() && ["type", "choice"].contains(&name));
                let free = fields.iter_mut().filter(|(name, value)| is_free(name, value));
                free.for_each(|(_, value)| self.redact_all(value));
            }
            _ => {}
        }
    }
}

impl Reply {
    /// The body, which an answer must have as a JSON object.
    pub fn object(&self) -> Result<&Value, String> {
        self.body.is_object().then_some(&self.body).ok_or_else(|| "the reply is not a valid JSON object".to_owned())
    }

    /// The status, and the server's own words from wherever the SDK would look for them.
    pub fn complaint(&self) -> Failure {
        let places = ["/error", "/error/message", "/message", "/detail", "/detail/message", "/detail/0/msg"];
        let words = places.into_iter().chain(["/detail/error_type", ""]).find_map(|at| self.body.pointer(at)?.as_str());
        Failure { reason: format!("status {}", self.status), quote: words.and_then(quote) }
    }
}

/// A server's words as one short line, unless they are blank.
pub fn quote(words: &str) -> Option<String> {
    let words: String = words.chars().take(MAX_QUOTED_CHARS).collect();
    Some(words.replace(char::is_control, " ").trim().to_owned()).filter(|line| !line.is_empty())
}

/// No message repeats the address, which may hold a secret.
fn parse(base_url: &str) -> Result<Url, String> {
    let url = Url::parse(base_url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or("is no http or https URL; write it like http://127.0.0.1:8080")?;
    if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some() {
        return Err(format!(
            "has a user, a password, a ? or a #; give the base URL alone, and a key in {KEY_VARIABLE}"
        ));
    }
    Ok(url)
}

/// A proxy's loopback is not this machine's.
fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The innermost error, which is the one that says what happened.
fn cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}
