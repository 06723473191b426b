//! Single requests to the hub. The token goes to the hub's own address, and to none that it
//! redirects to.
//!
//! Every file comes over plain HTTP, which the hub offers for files in Xet storage too, and which
//! every mirror serves.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::{self, RequestBuilder, Response};
use reqwest::header::{ACCEPT_ENCODING, RANGE};
use reqwest::{Method, Url, redirect};

use super::address::stays_inside;
use super::error::HubError;
use super::{Address, settings};
use crate::http::{USER_AGENT, cause, header, retry_after};

const MAX_REDIRECTS: usize = 10;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

pub struct HubClient {
    http: blocking::Client,
    /// What the address of each of the repository's files starts with.
    repository: Url,
    token: Option<String>,
}

/// What the hub says of a file.
pub struct Metadata {
    pub commit: String,
    /// Names the content.
    pub etag: String,
    pub size: Option<u64>,
    /// Known for the large files, whose `etag` it is.
    pub sha256: Option<String>,
}

impl HubClient {
    pub fn new(address: &Address) -> Result<Self, HubError> {
        let url = format!("{}/{}/resolve/", settings::endpoint(), address.path());
        let repository = Url::parse(&url)
            .map_err(|error| HubError::Unreachable(format!("HF_ENDPOINT: {error}")))?;
        // This time-out is for each wait, and not for a whole download.
        let http = blocking::Client::builder().timeout(settings::download_timeout());
        let http = http
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none())
            .build();
        let http = http.map_err(|error| HubError::Unreachable(cause(&error)))?;
        Ok(Self {
            http,
            repository,
            token: settings::token(),
        })
    }

    /// Asks what `file` is at `revision`. The answer is in a redirect's headers for a large file.
    pub fn metadata(
        &self,
        revision: &str,
        file: &str,
        timeout: Duration,
    ) -> Result<Metadata, HubError> {
        let (mut commit, mut linked_etag) = (None, None);
        let mut url = self.url(revision, file)?;
        for _ in 0..MAX_REDIRECTS {
            let reply = send(self.request(Method::HEAD, &url).timeout(timeout), timeout)?;
            let text = |name| {
                header(reply.headers(), name)
                    .map(|text| text.trim_start_matches("W/").replace('"', ""))
            };
            commit = commit.or(text("x-repo-commit"));
            linked_etag = linked_etag.or(text("x-linked-etag"));
            let is_described =
                commit.is_some() && linked_etag.is_some() && text("x-linked-size").is_some();
            if reply.status().is_redirection() && !is_described {
                url = location(&url, &reply)?;
                continue;
            }
            let is_name = |name: &String| stays_inside(name) && !name.contains(['/', '\\']);
            return Ok(Metadata {
                commit: commit.filter(is_name).ok_or(HubError::NoHub)?,
                etag: linked_etag
                    .clone()
                    .or(text("etag"))
                    .filter(is_name)
                    .ok_or(HubError::NoHub)?,
                size: text("x-linked-size")
                    .or(text("content-length"))
                    .and_then(|size| size.parse().ok()),
                sha256: linked_etag.filter(|etag| etag.len() == 64),
            });
        }
        Err(HubError::NoHub)
    }

    /// Begins to download `file` from byte `start`. A server that cannot skip answers 200 and not
    /// 206.
    pub fn content(&self, commit: &str, file: &str, start: u64) -> Result<Response, HubError> {
        let mut url = self.url(commit, file)?;
        for _ in 0..MAX_REDIRECTS {
            let mut request = self.request(Method::GET, &url);
            if start > 0 {
                request = request.header(RANGE, format!("bytes={start}-"));
            }
            let reply = send(request, settings::download_timeout())?;
            if !reply.status().is_redirection() {
                return Ok(reply);
            }
            url = location(&url, &reply)?;
        }
        Err(HubError::NoHub)
    }

    fn url(&self, revision: &str, file: &str) -> Result<Url, HubError> {
        let parts = [revision].into_iter().chain(file.split('/'));
        let parts: Vec<String> = parts
            .map(|part| utf8_percent_encode(part, ESCAPED).to_string())
            .collect();
        self.repository
            .join(&parts.join("/"))
            .map_err(|error| HubError::Unreachable(error.to_string()))
    }

    fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        // A compressed reply would not have the size that was announced.
        let request = self
            .http
            .request(method, url.clone())
            .header(ACCEPT_ENCODING, "identity");
        match &self.token {
            Some(token) if url.origin() == self.repository.origin() => request.bearer_auth(token),
            _ => request,
        }
    }
}

/// The reply, if it is a success or a redirect.
fn send(request: RequestBuilder, timeout: Duration) -> Result<Response, HubError> {
    let reply = request.send().map_err(|error| match error.is_timeout() {
        true => HubError::Silent(timeout),
        false => HubError::Unreachable(cause(&error.without_url())),
    })?;
    let headers = reply.headers();
    Err(
        match (reply.status().as_u16(), header(headers, "x-error-code")) {
            (200..=399, _) => return Ok(reply),
            (_, Some("RevisionNotFound")) => HubError::NoRevision,
            (401 | 403, _) | (_, Some("RepoNotFound")) => HubError::Refused,
            (404, _) => HubError::NoFile(header(headers, "x-repo-commit").map(str::to_owned)),
            (status, _) => {
                HubError::Status(status, retry_after(headers).or_else(|| window_left(&reply)))
            }
        },
    )
}

/// The hub's own form of `Retry-After`, as in `RateLimit: "resolvers";r=0;t=55`.
fn window_left(reply: &Response) -> Option<Duration> {
    let fields = header(reply.headers(), "ratelimit")
        .filter(|_| reply.status() == 429)?
        .split(';');
    fields
        .filter_map(|field| field.trim().strip_prefix("t=")?.parse().ok())
        .map(Duration::from_secs)
        .next()
}

fn location(from: &Url, reply: &Response) -> Result<Url, HubError> {
    header(reply.headers(), "location")
        .and_then(|to| from.join(to).ok())
        .ok_or(HubError::NoHub)
}
