//! Asks a server as JevBench's `typesafe` adapter does: one attempt, on a new connection, with no warm-up.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::attempt::{Attempt, probabilities};
use crate::dataset::jevbench::{QUESTION, Task};
use crate::decider::{Client, Reply, Shape, Silence, fails_everything};
use crate::hash::sha256;
use crate::whole::write_whole;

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
        // A 422 is about this task alone.
        let attempt = match &attempt.answer {
            Err(why) if !attempt.turned_away && attempt.status_code != Some(422) && !self.answers_control(task)? => {
                Attempt { answer: Err(fails_everything(self.base_url(), why)), turned_away: true, ..attempt }
            }
            _ => attempt,
        };

        let (request, response) = (serde_json::from_str::<Value>(&body)?, reply.ok().map(|reply| reply.body));
        let raw = json!({"request": request, "response": response, "http_status": attempt.status_code}).to_string();
        let (hash, folder) = (sha256(&raw), folder.join("raw"));
        fs::create_dir_all(&folder).with_context(|| format!("cannot write in {}", folder.display()))?;
        write_whole(&folder.join(format!("{hash}.json")), |file| Ok(file.write_all(raw.as_bytes())?))?;
        Ok(Attempt { latency_s, raw_sha256: Some(hash), ..attempt })
    }

    /// Whether the server answers a request that nothing can be wrong with.
    fn answers_control(&self, task: &Task) -> Result<bool> {
        // A type of question that a server lacks counts as wrong in JevBench, so the control is always a noul.
        let control = Shape::of(&task.request).plainest().control()?;
        let question = json!({"type": "noul", "instructions": control.questions()[0].instructions()});
        let body = json!({"state": control.state(), "model": self.model, "questions": {QUESTION: question}});
        let is_answer = |reply: Reply| reply.status == 200 && reply.body["answers"][QUESTION].is_object();
        Ok(self.client.post(&body.to_string()).is_ok_and(is_answer))
    }

    fn read(&self, task: &Task, reply: &Reply) -> Attempt {
        let answer = match reply.status {
            200 => reply.object().and_then(|body| probabilities(task, &body["answers"])),
            _ => Err(self.client.refusal(reply).unwrap_or_else(|| self.client.complaint(reply).to_string())),
        };
        Attempt {
            usage: reply.body.get("usage").cloned().unwrap_or_else(|| json!({})),
            status_code: Some(reply.status),
            turned_away: self.client.refusal(reply).is_some(),
            runtime: reply.body["runtime"].clone(),
            ..Attempt::new(task, reply.body["model"].as_str().unwrap_or(&self.model), answer)
        }
    }
}
