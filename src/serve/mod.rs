//! The `/v1/systemone` server. I/O threads read and check requests, and one worker answers them in
//! batches.
//!
//! ```text
//! connections -> routes: access -> body -> wire -> size -> queue -> worker: Decider -> recorder
//! ```

mod access;
mod body;
mod connections;
mod monitor;
mod queue;
mod recorder;
mod refusal;
mod routes;
mod size;
mod wire;
mod worker;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use access::{Access, KEY_VARIABLE};
use anyhow::Result;
use monitor::Monitor;
use queue::Queue;
pub use recorder::Recorder;
pub use size::Sizer;
pub use wire::Names;
use worker::Worker;

use crate::decider::{Decider, StateCache};

/// Two, so that one large body cannot hold up every other, and no more, since each takes memory to
/// parse.
const THREADS: usize = 2;

/// What a server is told before it starts.
pub struct Server {
    pub names: Names,
    /// What is asked of a request that has no questions of its own, in wire form.
    pub questions: Option<serde_json::Value>,
    pub access: Access,
    pub limits: Limits,
    pub sizer: Sizer,
    /// Stops the model's pass, when nobody waits for it any more.
    pub halt: Arc<AtomicBool>,
    pub access_log: bool,
}

pub struct Limits {
    /// Requests in hand, waiting or running.
    pub queue: usize,
    /// Bytes, as sent and once decoded.
    pub body: usize,
    pub questions: usize,
    /// For the headers, and again for the body.
    pub read_timeout: Duration,
}

/// What the I/O threads and the worker share.
struct Shared {
    server: Server,
    queue: Queue,
    monitor: Monitor,
}

impl Server {
    /// Answers until SIGTERM or Ctrl-C, and then finishes what it has accepted. The calling thread
    /// is the worker.
    pub fn run(
        self,
        listener: TcpListener,
        decider: &dyn Decider,
        cache: &StateCache,
        recorder: Option<Recorder>,
    ) -> Result<()> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime
            .worker_threads(THREADS)
            .max_blocking_threads(THREADS)
            .enable_all()
            .build()?;
        let monitor = Monitor::new();
        let queue = Queue::new(
            self.limits.queue,
            self.halt.clone(),
            monitor.abandoned.clone(),
        );
        let shared = Arc::new(Shared {
            server: self,
            queue,
            monitor,
        });
        let listening = shared.clone();
        let listening = std::thread::spawn(move || {
            let ended = runtime.block_on(connections::listen(listener, &listening));
            // Connections that are still open end with the runtime, and take their jobs along.
            drop(runtime);
            listening.queue.close();
            ended
        });
        Worker {
            shared: &shared,
            decider,
            cache,
            recorder,
        }
        .run();
        listening.join().expect("the listener does not panic")
    }
}
