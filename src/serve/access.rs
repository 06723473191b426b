//! Who may use the server: whoever has its key or, if it has none, any program that is no web page.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::refusal::Refusal;

/// The key is no flag, since every user of a machine can read a command line.
pub const KEY_VARIABLE: &str = "ISOLAB_API_KEY";

pub enum Access {
    /// The key's hash, so that a comparison's time does not tell its length either.
    Key([u8; 32]),
    /// No key. These names reach the server, beside `localhost` and IP addresses.
    Hosts(Vec<String>),
}

impl Access {
    pub fn key(key: &str) -> Result<Self> {
        let key = key.trim();
        ensure!(
            !key.is_empty(),
            "{KEY_VARIABLE} is set but empty; put a key in it, or unset it"
        );
        let sendable = key.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(
            sendable,
            "{KEY_VARIABLE} has a space or a character that is not ASCII; clients cannot send that"
        );
        Ok(Self::Key(Sha256::digest(key).into()))
    }

    /// An `open` route needs no key.
    pub(super) fn check(&self, headers: &HeaderMap, open: bool) -> Result<(), Refusal> {
        match self {
            Self::Key(_) if open => Ok(()),
            Self::Key(hash) => check_key(hash, headers),
            Self::Hosts(names) => check_browser(names, headers),
        }
    }
}

fn check_key(hash: &[u8], headers: &HeaderMap) -> Result<(), Refusal> {
    let given = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let why = match given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Some((_, key)) if Sha256::digest(key.trim())[..].ct_eq(hash).into() => return Ok(()),
        Some(_) => "the API key is wrong",
        None => "this server needs its API key; send it as `Authorization: Bearer KEY`",
    };
    let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "authentication_error", why);
    Err(refusal.with(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
}

/// A browser sends `Origin` with every POST. A page that has pointed its own domain here sends that
/// domain as `Host`.
fn check_browser(names: &[String], headers: &HeaderMap) -> Result<(), Refusal> {
    let refuse = |why: String| Err(Refusal::new(StatusCode::FORBIDDEN, "permission_error", why));
    if headers.contains_key(header::ORIGIN) {
        return refuse(format!(
            "a server with no key takes nothing with an Origin header; set {KEY_VARIABLE}"
        ));
    }
    let known = |host: &HeaderValue| {
        Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
            let (host, mut names) = (
                authority.host(),
                names.iter().map(String::as_str).chain(["localhost"]),
            );
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || names.any(|name| name.eq_ignore_ascii_case(host))
        })
    };
    match headers
        .get_all(header::HOST)
        .iter()
        .find(|host| !known(host))
    {
        Some(host) => refuse(format!(
            "a server with no key does not answer to {host:?}; use its IP address, or start it \
             with --allow-host NAME"
        )),
        None => Ok(()),
    }
}
