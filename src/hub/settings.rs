//! The environment variables of `huggingface_hub`, with its defaults.

use std::path::PathBuf;
use std::time::Duration;

use crate::http::LONGEST_TIMEOUT;

/// Whether the cache alone is to be used.
pub fn is_offline() -> bool {
    is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE")
}

/// The folder that holds the cache and the token.
pub fn home() -> PathBuf {
    let caches = || path("XDG_CACHE_HOME").unwrap_or_else(|| user_home().join(".cache"));
    path("HF_HOME").unwrap_or_else(|| caches().join("huggingface"))
}

pub fn cache() -> PathBuf {
    path("HF_HUB_CACHE")
        .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
        .unwrap_or_else(|| home().join("hub"))
}

/// The hub's address, or a mirror's.
pub fn endpoint() -> String {
    text("HF_ENDPOINT").map_or_else(
        || "https://huggingface.co".into(),
        |url| url.trim_end_matches('/').into(),
    )
}

pub fn token() -> Option<String> {
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let saved = || {
        std::fs::read_to_string(path("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"))).ok()
    };
    let token = text("HF_TOKEN")
        .or_else(|| text("HUGGING_FACE_HUB_TOKEN"))
        .or_else(saved)?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

/// The silence that makes a stall.
pub fn download_timeout() -> Duration {
    seconds("HF_HUB_DOWNLOAD_TIMEOUT").unwrap_or(Duration::from_secs(60))
}

/// How long the hub has to say whether a cached file is still the latest.
pub fn freshness_timeout() -> Duration {
    seconds("HF_HUB_ETAG_TIMEOUT")
        .unwrap_or(Duration::from_secs(10))
        .min(download_timeout())
}

fn text(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}

fn is_on(name: &str) -> bool {
    text(name)
        .is_some_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
}

fn seconds(name: &str) -> Option<Duration> {
    let seconds = text(name)?
        .trim()
        .parse()
        .ok()
        .filter(|&seconds| seconds > 0)?;
    Some(Duration::from_secs(seconds).min(LONGEST_TIMEOUT))
}

/// A `~` that no shell expanded, as in a CI file or a Dockerfile, still means the user's home.
fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(name).filter(|value| !value.is_empty())?);
    Some(
        path.strip_prefix("~")
            .map(|rest| user_home().join(rest))
            .unwrap_or(path),
    )
}

fn user_home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(std::env::temp_dir)
}
