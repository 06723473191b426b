//! Asks a server as JevBench's `typesafe` adapter does: one attempt, on a new connection, with no warm-up.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::attempt::{Attempt, probabilities};
use crate::dataset::jevbench::Task;
use crate::decider::{Client, Reply, Silence};
use crate::engine::sha256;

pub struct Adapter {
    client: Client,
    model: String,
}

impl Adapter {
    pub fn new(base_url: &str, model: &str, timeout: Duration) -> Result<Self> {
        Ok(Self { client: Client::unpooled(base_url, timeout)?, model: model.to_owned() })
    }

    pub fn base_url(&self) -> &str {
        self.client.base_url()
    }

    /// Leaves the exchange in `folder`'s `raw/`, under its hash.
    pub fn ask(&self, task: &Task, folder: &Path) -> Result<Attempt> {
        let clock = Instant::now();
        let body = task.body(&self.model);
        let reply = self.client.post(&body);
        let attempt = match &reply {
            Ok(reply) => self.read(task, reply),
            Err(Silence::Lost(why)) => Attempt::new(task, &self.model, Err(why.clone())),
            Err(Silence::Unreachable(why)) => {
                Attempt { turned_away: true, ..Attempt::new(task, &self.model, Err(why.clone())) }
            }
        };
        let latency_s = Some(clock.elapsed().as_secs_f64());

        let (request, response) = (serde_json::from_str::<Value>(&body)?, reply.ok().map(|reply| reply.body));
        let raw = json!({"request": request, "response": response, "http_status": attempt.status_code}).to_string();
        let (hash, folder) = (sha256(&raw), folder.join("raw"));
        let written = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(format!("{hash}.json")), raw));
        written.with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(Attempt { latency_s, raw_sha256: Some(hash), ..attempt })
    }

    fn read(&self, task: &Task, reply: &Reply) -> Attempt {
        let answer = match reply.status {
            200 => reply.object().and_then(|body| probabilities(task, &body["answers"])),
            _ => Err(self.client.refusal(reply).unwrap_or_else(|| reply.complaint().to_string())),
        };
        Attempt {
            usage: reply.body.get("usage").cloned().unwrap_or_else(|| json!({})),
            status_code: Some(reply.status),
            turned_away: matches!(reply.status, 401 | 403 | 429),
            runtime: reply.body["runtime"].clone(),
            ..Attempt::new(task, reply.body["model"].as_str().unwrap_or(&self.model), answer)
        }
    }
}
