//! Takes batches from the queue and answers them, on a thread that does no network I/O.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use axum::Json;
use axum::response::{IntoResponse, Response};

use super::queue::Pending;
use super::{Recorder, Shared};
use crate::decider::{Decider, Outcome, StateCache};
use crate::decision::Request;
use crate::{Error, Result};

pub struct Worker<'a> {
    pub shared: &'a Shared,
    pub decider: &'a dyn Decider,
    pub cache: &'a StateCache,
    pub recorder: Option<Recorder>,
}

impl Worker<'_> {
    pub fn run(mut self) {
        let Shared { queue, monitor, .. } = self.shared;
        while let Some(batch) = queue.take() {
            let start = Instant::now();
            let outcomes = decide(
                self.decider,
                &batch.iter().map(|job| &job.request).collect::<Vec<_>>(),
            );
            let took = start.elapsed();
            let wanted = queue.finish(took);
            monitor.batch_requests.observe(batch.len() as f64);
            monitor.cache_bytes.set(self.cache.bytes() as i64);
            for (job, outcome) in batch
                .into_iter()
                .zip(outcomes)
                .filter(|(job, _)| wanted.contains(&job.id))
            {
                let reply =
                    outcome.map(|outcome| self.respond(&job, &outcome, start - job.queued, took));
                job.reply.send(reply.map_err(Into::into)).ok();
            }
        }
    }

    fn respond(
        &mut self,
        job: &Pending,
        outcome: &Outcome,
        waited: Duration,
        took: Duration,
    ) -> Response {
        let Shared {
            server, monitor, ..
        } = self.shared;
        monitor.decisions.inc_by(outcome.decisions.len() as u64);
        monitor.computed_tokens.inc_by(outcome.cost.tokens as u64);
        monitor
            .cached_tokens
            .inc_by(outcome.cost.cached_tokens as u64);
        if let Some(Err(error)) = self
            .recorder
            .as_mut()
            .map(|recorder| recorder.append(job.id, &job.request))
            && monitor.unrecorded.inc() == 0
        {
            eprintln!(
                "warning: {error:#}; answers go on, and isolab_unrecorded_total counts the rows \
                 that are lost"
            );
        }
        let [waited, took] = [waited, took].map(|time| 1e3 * time.as_secs_f64());
        let timing = [(
            "server-timing",
            format!("queue;dur={waited:.3}, model;dur={took:.3}"),
        )];
        (
            timing,
            Json(outcome.to_wire(server.names.model(), &job.request)),
        )
            .into_response()
    }
}

/// A panic fails the request that caused it, and no other.
fn decide(decider: &dyn Decider, requests: &[&Request]) -> Vec<Result<Outcome>> {
    catch_unwind(AssertUnwindSafe(|| decider.decide_all(requests))).unwrap_or_else(|_| {
        match requests {
            [_] => vec![Err(Error::Model(
                "the model failed on this request, which is a bug in isolab".into(),
            ))],
            _ => requests
                .chunks(1)
                .flat_map(|request| decide(decider, request))
                .collect(),
        }
    })
}

#[test]
fn a_panic_fails_one_request_of_a_batch() {
    struct Fragile;
    impl Decider for Fragile {
        fn decide(&self, request: &Request) -> Result<Outcome> {
            assert_ne!(request.state().text(), "elm");
            Ok(Outcome::new(Vec::new(), Default::default()))
        }
    }
    let wire = |state| serde_json::json!({"state": state, "questions": {"q": {"type": "noul", "instructions": "?"}}});
    let requests = ["oak", "elm", "ash"].map(|state| Request::from_wire(&wire(state)).unwrap());
    let answered: Vec<bool> = decide(&Fragile, &requests.each_ref())
        .iter()
        .map(Result::is_ok)
        .collect();
    assert_eq!(answered, [true, false, true]);
}
