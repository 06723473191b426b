//! Asks a server as JevBench's `typesafe` adapter does: one attempt, on a new connection, with no
//! warm-up.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::attempt::probabilities;
use crate::Error;
use crate::dataset::jevbench::{QUESTION, Task};
use crate::decider::{HttpClient, HttpReply, RequestShape, TransportError, fails_everything};
use crate::hash::sha256;
use crate::record::{Answer, Attempt, Measurement, StateId};
use crate::whole::write_whole;

/// The status of a refusal that is about one task alone.
pub const UNPROCESSABLE: u16 = 422;

pub struct ServerAdapter {
    client: HttpClient,
    model: String,
    tasks: Vec<Task>,
}

impl ServerAdapter {
    pub fn new(base_url: &str, model: &str, timeout: Duration, tasks: &[Task]) -> Result<Self> {
        Ok(Self {
            client: HttpClient::unpooled(base_url, timeout)?,
            model: model.to_owned(),
            tasks: tasks.to_vec(),
        })
    }

    pub fn base_url(&self) -> &str {
        self.client.base_url()
    }

    /// Asks the task at `state`, and leaves the exchange in `folder`'s `raw/`, under its hash.
    ///
    /// A server that is not reached, or turns the client away, has said nothing of the task. That
    /// is an [`Error::Endpoint`].
    pub(in crate::experiment) fn attempt(
        &self,
        state: StateId,
        folder: &Path,
    ) -> Result<Measurement> {
        let task = &self.tasks[state.0];
        let clock = Instant::now();
        let body = task.body(&self.model);
        let reply = self.client.post(&body);
        let attempt = match &reply {
            Ok(reply) => self.read(task, reply)?,
            Err(TransportError::Lost(why)) => Attempt::new(&self.model, Err(why.clone())),
            Err(TransportError::Unreachable(why)) => bail!(Error::Endpoint(why.clone())),
        };
        let latency_s = Some(clock.elapsed().as_secs_f64());
        if let Err(why) = &attempt.answer
            && attempt.status_code != Some(UNPROCESSABLE)
            && !self.answers_control(task)?
        {
            bail!(Error::Endpoint(fails_everything(self.base_url(), why)));
        }

        let (request, response) = (
            serde_json::from_str::<Value>(&body)?,
            reply.ok().map(|reply| reply.body),
        );
        let raw =
            json!({"request": request, "response": response, "http_status": attempt.status_code})
                .to_string();
        let (hash, folder) = (sha256(&raw), folder.join("raw"));
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        write_whole(&folder.join(format!("{hash}.json")), |file| {
            Ok(file.write_all(raw.as_bytes())?)
        })?;

        let options = Vec::from_iter(task.question().option_names().map(str::to_owned));
        let answer = Answer::new(0, 0, attempt.scores(&options));
        Ok(Measurement::of_attempt(
            state,
            answer,
            Attempt {
                latency_s,
                raw_sha256: Some(hash),
                ..attempt
            },
        ))
    }

    /// Whether the server answers a request that nothing can be wrong with.
    fn answers_control(&self, task: &Task) -> Result<bool> {
        // A type of question that a server lacks counts as wrong in JevBench, so the control is
        // always a noul.
        let control = RequestShape::of(&task.request).plainest().control()?;
        let question =
            json!({"type": "noul", "instructions": control.questions()[0].instructions()});
        let body = json!({"state": control.state(), "model": self.model, "questions": {QUESTION: question}});
        let is_answer =
            |reply: HttpReply| reply.status == 200 && reply.body["answers"][QUESTION].is_object();
        Ok(self.client.post(&body.to_string()).is_ok_and(is_answer))
    }

    fn read(&self, task: &Task, reply: &HttpReply) -> crate::Result<Attempt> {
        if let Some(why) = self.client.refusal(reply) {
            return Err(Error::Endpoint(why));
        }
        let answer = match reply.status {
            200 => reply
                .object()
                .and_then(|body| probabilities(task.question(), &body["answers"])),
            _ => Err(self.client.complaint(reply).to_string()),
        };
        Ok(Attempt {
            usage: reply
                .body
                .get("usage")
                .cloned()
                .unwrap_or_else(|| json!({})),
            status_code: Some(reply.status),
            runtime: reply.body["runtime"].clone(),
            ..Attempt::new(reply.body["model"].as_str().unwrap_or(&self.model), answer)
        })
    }
}
