//! The bounded line between the I/O threads and the worker. A job leaves it as soon as its client
//! does.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::response::Response;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use uuid::Uuid;

use super::refusal::Refusal;
use super::size::Size;
use crate::decision::Request;

/// A batch stops growing at this much text, about 4,000 tokens. Beyond that a pass gets no cheaper
/// per token, and everyone in it waits for the last.
const BATCH_BYTES: usize = 16 << 10;
const RETRY_AFTER: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(10));

pub type Reply = Result<Response, Refusal>;

pub struct Pending {
    pub id: Uuid,
    pub request: Request,
    size: Size,
    pub queued: Instant,
    pub reply: oneshot::Sender<Reply>,
}

pub struct Queue {
    capacity: usize,
    places: Arc<Semaphore>,
    line: Mutex<Waiting>,
    changed: Condvar,
    halt: Arc<AtomicBool>,
    abandoned: Counter,
}

#[derive(Default)]
struct Waiting {
    waiting: VecDeque<Pending>,
    /// The jobs of the worker's batch whose clients are still there.
    running: Vec<Uuid>,
    last_batch: Duration,
    closed: bool,
}

impl Queue {
    pub fn new(capacity: usize, halt: Arc<AtomicBool>, abandoned: Counter) -> Self {
        let places = Arc::new(Semaphore::new(capacity));
        Self {
            capacity,
            places,
            line: Mutex::default(),
            changed: Condvar::new(),
            halt,
            abandoned,
        }
    }

    /// A place, to be held until the answer. With none left, the client is told to wait as long as
    /// a batch takes.
    pub fn reserve(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let busy = |_| {
            Refusal::busy(
                self.capacity,
                self.line().last_batch.clamp(RETRY_AFTER.0, RETRY_AFTER.1),
            )
        };
        self.places.clone().try_acquire_owned().map_err(busy)
    }

    /// Waits for the worker's reply. Dropping the future, as a closed connection does, withdraws
    /// the job.
    pub async fn ask(
        &self,
        id: Uuid,
        request: Request,
        size: Size,
        place: OwnedSemaphorePermit,
    ) -> Reply {
        let (reply, replied) = oneshot::channel();
        let _ticket = Ticket {
            queue: self,
            id,
            place: Some(place),
        };
        self.line().waiting.push_back(Pending {
            id,
            request,
            size,
            queued: Instant::now(),
            reply,
        });
        self.changed.notify_one();
        replied
            .await
            .unwrap_or_else(|_| Err(Refusal::failed("the request was dropped")))
    }

    /// Waits for jobs, and takes the oldest that fit one batch. Gives none once the queue is
    /// closed.
    pub fn take(&self) -> Option<Vec<Pending>> {
        let idle = |line: &mut Waiting| line.waiting.is_empty() && !line.closed;
        let mut line = self
            .changed
            .wait_while(self.line(), idle)
            .unwrap_or_else(PoisonError::into_inner);
        let (mut batch, mut bytes) = (Vec::<Pending>::new(), 0);
        while let Some(job) = line.waiting.front() {
            let shares_state = batch
                .iter()
                .any(|other| other.request.state() == job.request.state());
            bytes += job.size.questions + if shares_state { 0 } else { job.size.state };
            if bytes > BATCH_BYTES && !batch.is_empty() {
                break;
            }
            batch.extend(line.waiting.pop_front());
        }
        line.running = batch.iter().map(|job| job.id).collect();
        self.halt.store(false, Ordering::Relaxed);
        (!batch.is_empty()).then_some(batch)
    }

    /// Ends the batch, and returns the jobs whose clients are still there.
    pub fn finish(&self, took: Duration) -> Vec<Uuid> {
        let mut line = self.line();
        line.last_batch = took;
        std::mem::take(&mut line.running)
    }

    pub fn close(&self) {
        self.line().closed = true;
        self.changed.notify_one();
    }

    /// The places that are taken.
    pub fn held(&self) -> usize {
        self.capacity - self.places.available_permits()
    }

    /// Waits until no place is taken.
    pub async fn emptied(&self) {
        drop(self.places.acquire_many(self.capacity as u32).await);
    }

    /// How many jobs wait, and how many run.
    pub fn lengths(&self) -> (usize, usize) {
        let line = self.line();
        (line.waiting.len(), line.running.len())
    }

    fn line(&self) -> MutexGuard<'_, Waiting> {
        self.line.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Ticket<'a> {
    queue: &'a Queue,
    id: Uuid,
    place: Option<OwnedSemaphorePermit>,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let Waiting {
            waiting, running, ..
        } = &mut *self.queue.line();
        // Under the lock, so that whoever sees the line shorter also finds the place free.
        self.place = None;
        let before = waiting.len() + running.len();
        waiting.retain(|job| job.id != self.id);
        running.retain(|id| *id != self.id);
        self.queue
            .abandoned
            .inc_by((before - waiting.len() - running.len()) as u64);
        // An idle worker clears this again as it takes its next batch.
        self.queue.halt.store(running.is_empty(), Ordering::Relaxed);
    }
}
