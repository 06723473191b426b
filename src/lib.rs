//! Measures what sharing a state between typed questions costs in changed answers, and what it buys
//! in latency.
//!
//! This is `isolab ask` as a library call:
//!
//! ```no_run
//! use isolab::decider::{Checkpoint, Decider, Local, Settings};
//! use isolab::decision::Request;
//! use isolab::engine::{Device, Precision};
//! use isolab::topology::Topology;
//!
//! let request = Request::from_json(
//!     r#"{"state": "The parcel was due on Monday and has not arrived.",
//!         "questions": {"late": {"type": "noul", "instructions": "Is the parcel late?"}}}"#,
//! )?;
//! let model = Checkpoint::open("HuggingFaceTB/SmolLM2-360M-Instruct")?.load(Precision::Native, Device::Auto)?;
//! let mut settings = Settings::default();
//! settings.topology = Topology::SharedBatch;
//!
//! let outcome = Local::new(&model, settings).decide(&request)?;
//! let yes = outcome.decisions[0].distribution.probabilities()[0];
//! println!("P(late) = {yes:.2}, in {:?}", outcome.cost.latency());
//! # Ok::<(), isolab::Error>(())
//! ```
//!
//! To ask more about the same states later, add a [`decider::StateCache`]. To run token forests of
//! your own, use [`engine::Plan`]. To run a whole spec, call `run`. The library prints nothing: an
//! [`Observer`] hears what it does.
#![warn(missing_docs)]
#![deny(unsafe_code)]

// First, so that its macro is in scope everywhere.
#[cfg(feature = "harness")]
#[macro_use]
mod console;

mod cancel;
pub mod decider;
pub mod decision;
pub mod engine;
mod error;
mod hash;
mod hub;
mod keyword;
mod observer;
pub mod prompt;
pub mod topology;

pub use cancel::Cancel;
pub use error::{Error, Failure, Result};
pub use observer::{Observer, Progress, Unit, observe};

#[cfg(feature = "harness")]
mod ask;
#[cfg(feature = "harness")]
pub mod calibration;
#[cfg(feature = "harness")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "harness")]
mod dataset;
#[cfg(feature = "harness")]
mod experiment;
#[cfg(all(test, feature = "harness"))]
mod fuzz;
#[cfg(feature = "harness")]
mod gate;
#[cfg(feature = "harness")]
mod http;
#[cfg(feature = "harness")]
mod label;
#[cfg(feature = "harness")]
mod metrics;
#[cfg(feature = "harness")]
mod record;
#[cfg(feature = "harness")]
mod report;
#[cfg(feature = "harness")]
mod results;
#[cfg(feature = "harness")]
mod run;
#[cfg(feature = "harness")]
mod serve;
#[cfg(feature = "harness")]
mod spec;
#[cfg(feature = "harness")]
mod stored;
#[cfg(feature = "harness")]
mod whole;

#[cfg(feature = "harness")]
pub use ask::Asker;
#[cfg(feature = "harness")]
pub use console::printable;
#[cfg(feature = "harness")]
pub use record::Shard;
#[cfg(feature = "harness")]
pub use run::{Finished, RunOptions, run, run_json};
#[cfg(feature = "harness")]
pub use stored::{Checked, check, report};
