//! A run folder's source of truth: a manifest that says what is measured, and a journal of what has been.

pub mod earlier;
mod entry;
pub mod hidden;
mod journal;
mod manifest;
mod shard;

pub use entry::{
    Answer, CellId, Entry, Load, Measurement, QuestionRecord, Responder, Scores, StateId, StateRecord, Timing,
};
pub use journal::{Hold, Journal, JournalWriter, foreign_file};
pub use manifest::{DatasetRecord, FORMAT, Grounds, Hardware, Manifest, ModelRecord, ProfileRecord, Stopped};
pub use shard::{Merged, Shard};
