//! Decides which server is sent the key. A spec may come from anyone, so its address alone never
//! earns one.

use reqwest::Url;

use crate::{Error, Result};

const KEY_VARIABLE: &str = "TYPESAFE_API_KEY";
/// The address that the key is for, as TypeSafe's SDK reads it.
const ADDRESS_VARIABLE: &str = "TYPESAFE_BASE_URL";
const PROVIDER: &str = "https://api.typesafe.ai";

/// The key in the environment, and whether it is for one server.
pub struct ApiKey {
    secret: Option<String>,
    is_for_server: bool,
}

impl ApiKey {
    /// For the server at `base_url`, which is as [`base_url`] gives it.
    pub fn from_environment(base_url: &str) -> Result<Self> {
        let variable = |name| {
            let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
            Some(value).filter(|value| !value.is_empty())
        };
        let key = Self::new(
            variable(KEY_VARIABLE),
            variable(ADDRESS_VARIABLE).as_deref(),
            base_url,
        );
        if key
            .to_send()
            .is_some_and(|key| !key.chars().all(|c| c.is_ascii_graphic()))
        {
            return Err(Error::Endpoint(format!(
                "{KEY_VARIABLE} holds a space or a non-ASCII character; fix it"
            )));
        }
        Ok(key)
    }

    fn new(secret: Option<String>, owner: Option<&str>, server: &str) -> Self {
        let owner = base_url(owner.unwrap_or(PROVIDER));
        Self {
            secret,
            is_for_server: owner.is_ok_and(|owner| owner == server),
        }
    }

    pub fn to_send(&self) -> Option<&str> {
        self.secret.as_deref().filter(|_| self.is_for_server)
    }

    /// What to do when the server at `base_url` refuses the client.
    pub fn cure(&self, base_url: &str) -> String {
        match (&self.secret, self.is_for_server) {
            (Some(_), true) => format!("check the key in {KEY_VARIABLE}"),
            (None, true) => format!("set {KEY_VARIABLE} to its key"),
            (_, false) => format!(
                "no key was sent. If you trust this server, set {ADDRESS_VARIABLE}={base_url} and \
                 {KEY_VARIABLE} to its key"
            ),
        }
    }
}

/// A server's address in one spelling, without `/v1/systemone`. No message repeats `written`, which
/// may hold a secret.
pub fn base_url(written: &str) -> Result<String, String> {
    let url = Url::parse(written.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or("is no http or https URL; write it like http://127.0.0.1:8080")?;
    if !url.username().is_empty()
        || url.password().is_some()
        || url.query().or(url.fragment()).is_some()
    {
        return Err(format!(
            "has a user, a password, a ? or a #; give the base URL alone, and a key in \
             {KEY_VARIABLE}"
        ));
    }
    let base = url.as_str().trim_end_matches('/');
    Ok(base
        .strip_suffix("/v1/systemone")
        .or(base.strip_suffix("/v1"))
        .unwrap_or(base)
        .to_owned())
}

#[test]
fn a_key_goes_to_its_provider_over_tls_or_else_to_the_one_address_that_it_is_set_for() {
    let is_sent = |owner, server| {
        ApiKey::new(Some("k".into()), owner, &base_url(server).unwrap())
            .to_send()
            .is_some()
    };
    assert!(is_sent(None, "https://API.typesafe.ai:443/v1/"));
    for other in [
        "http://api.typesafe.ai",
        "https://api.typesafe.ai.example",
        "https://api.typesafe.ai:8443",
        "http://localhost",
    ] {
        assert!(!is_sent(None, other), "{other}");
    }
    let gateway = Some("https://gateway.example/ours/v1");
    assert!(is_sent(gateway, "https://gateway.example/ours"));
    assert!(
        !is_sent(gateway, "https://gateway.example/theirs")
            && !is_sent(gateway, "https://api.typesafe.ai")
    );
}
