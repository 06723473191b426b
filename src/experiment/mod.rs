//! Runs a spec: checks every request, then measures those that the journal lacks.

mod context;
mod due;
mod estimate;
mod export;
mod extension;
mod folder;
mod identity;
mod ledger;
mod loading;
mod memory;
mod merge;
mod meter;
mod prepare;
mod progress;
mod repeat;
mod replay;
mod reserve;
mod rows;
mod runner;
mod schedule;
mod settle;
mod steps;
mod study;

pub use export::{Exported, SplitSize};
pub use folder::OtherRun;
pub use merge::merge;
pub use replay::{Replay, ServerAdapter};
pub use study::{Study, locate, open_subject};
