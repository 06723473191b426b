//! The server's Prometheus metrics. No label holds anything that a client wrote.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Monitor {
    pub requests: Family<[(&'static str, String); 2], Counter>,
    pub answer_seconds: Histogram,
    pub batch_requests: Histogram,
    pub decisions: Counter,
    pub computed_tokens: Counter,
    pub cached_tokens: Counter,
    pub abandoned: Counter,
    pub unrecorded: Counter,
    pub cache_bytes: Gauge,
    waiting: Gauge,
    running: Gauge,
    registry: Registry,
}

impl Monitor {
    pub fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let doubling = |from, buckets| Histogram::new(exponential_buckets(from, 2.0, buckets));
        let mut registry = Registry::with_prefix("isolab");
        let all = &mut registry;
        Self {
            requests: add(
                all,
                "requests",
                "Responses, by route and status",
                Family::default(),
            ),
            answer_seconds: add(
                all,
                "answer_seconds",
                "From a request's body to its answer",
                doubling(0.001, 18),
            ),
            batch_requests: add(
                all,
                "batch_requests",
                "Requests that were answered together",
                doubling(1.0, 8),
            ),
            decisions: add(all, "decisions", "Questions answered", Counter::default()),
            computed_tokens: add(
                all,
                "computed_tokens",
                "Tokens that went through the model",
                Counter::default(),
            ),
            cached_tokens: add(
                all,
                "cached_tokens",
                "Tokens of states computed already",
                Counter::default(),
            ),
            abandoned: add(
                all,
                "abandoned",
                "Requests whose client left before the answer",
                Counter::default(),
            ),
            unrecorded: add(
                all,
                "unrecorded",
                "Requests that --record could not write",
                Counter::default(),
            ),
            cache_bytes: add(
                all,
                "cache_bytes",
                "The size of the cached states",
                Gauge::default(),
            ),
            waiting: add(all, "waiting", "Requests in the queue", Gauge::default()),
            running: add(all, "running", "Requests in the model", Gauge::default()),
            registry,
        }
    }

    pub fn text(&self, (waiting, running): (usize, usize)) -> String {
        self.waiting.set(waiting as i64);
        self.running.set(running as i64);
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}
