//! A run folder's source of truth: a manifest that says what is measured, and a journal of what has
//! been.

mod attempt;
pub mod earlier;
mod entry;
pub mod hidden;
mod journal;
pub mod key;
mod manifest;
mod old_replay;
mod shard;

pub use attempt::{Attempt, Valid};
pub use entry::{
    Answer, CellId, Entry, Load, Measurement, Prepared, QuestionRecord, Responder, Scores, StateId,
    StateRecord, TaskRecord, Timing,
};
pub use journal::{Hold, Journal, JournalWriter, foreign_file};
pub use manifest::{
    Bases, DatasetRecord, FORMAT, Grounds, Hardware, Manifest, ModelRecord, ProfileRecord, Stopped,
};
pub use old_replay::OldReplay;
pub use shard::{Merged, Shard};
