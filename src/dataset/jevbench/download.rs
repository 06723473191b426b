//! Fetches a task file at a pinned commit, checks its hash and caches it.

use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::Tier;
use crate::hash::sha256;
use crate::hub::{self, is_offline};
use crate::observer;
use crate::whole::write_whole;

const REPOSITORY: &str = "fstandhartinger/jevbench";
const COMMIT: &str = "2fa63fa3226cb369795525ed011800f57dcbd894";
/// Names a mirror's folder that holds the three files.
const MIRROR_VARIABLE: &str = "ISOLAB_JEVBENCH_URL";
/// Over six times the largest file.
const MAX_BYTES: u64 = 4 << 20;

fn pinned_hash(tier: Tier) -> &'static str {
    match tier {
        Tier::Easy => "231df3c2c8e88a1a8c137ebe85de96ba70fabd330849098ac7b3c52c70b7172b",
        Tier::Standard => "5c2414edb3006b8bfcb70fda433f0f9ca015759433849f8d3104328a1f7c4180",
        Tier::Hard => "89e9e6becb33ed88c1de7d42dcc87531b2fb64cfaef4e1986faf7c37b3f80ebb",
    }
}

/// The path of `tier`'s file, beside the hub's cache. A damaged copy is fetched again.
pub fn cached(tier: Tier) -> Result<PathBuf> {
    let (folder, file) = (
        hub::home().join("isolab/jevbench").join(COMMIT),
        tier.file(),
    );
    let path = folder.join(file);
    if fs::read(&path).is_ok_and(|content| sha256(content) == pinned_hash(tier)) {
        return Ok(path);
    }
    let content = fetch(tier).with_context(|| {
        format!(
            "JevBench's {file} cannot be downloaded. Get the three files from \
             https://github.com/{REPOSITORY}/tree/{COMMIT}/datasets/public and name their folder, as with --tasks DIR"
        )
    })?;
    let save = || -> Result<()> {
        fs::create_dir_all(&folder)?;
        write_whole(&path, |file| Ok(file.write_all(&content)?))
    };
    save().with_context(|| {
        format!(
            "cannot write {}; set HF_HOME to a folder that can be written",
            path.display()
        )
    })?;
    Ok(path)
}

fn fetch(tier: Tier) -> Result<Vec<u8>> {
    let mirror = std::env::var(MIRROR_VARIABLE)
        .ok()
        .filter(|url| !url.is_empty());
    ensure!(mirror.is_some() || !is_offline(), "HF_HUB_OFFLINE is set");
    let upstream =
        || format!("https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}/datasets/public");
    let url = format!(
        "{}/{}",
        mirror.unwrap_or_else(upstream).trim_end_matches('/'),
        tier.file()
    );
    observer::notice(format!("downloading JevBench's {}", tier.file()));
    let request = reqwest::blocking::Client::builder()
        .build()?
        .get(url)
        .timeout(Duration::from_secs(120));
    let mut content = Vec::new();
    // A mirror's address may hold a password.
    let reply = request
        .send()
        .and_then(|reply| reply.error_for_status())
        .map_err(reqwest::Error::without_url)?;
    reply.take(MAX_BYTES).read_to_end(&mut content)?;
    let (found, pinned) = (sha256(&content), pinned_hash(tier));
    ensure!(
        found == pinned,
        "what arrived has the SHA-256 {found}, not {pinned}"
    );
    Ok(content)
}
