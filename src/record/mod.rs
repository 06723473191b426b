//! A run folder's source of truth: a manifest that says what is measured, and a journal of what has been.

mod entry;
pub mod hidden;
mod journal;
mod manifest;
mod shard;
mod whole;

pub use entry::{
    Answer, CellId, Entry, Load, Measurement, QuestionRecord, Responder, Scores, StateId, StateRecord, Timing,
};
pub use journal::{Journal, JournalWriter, foreign_file};
pub use manifest::{DatasetRecord, FORMAT, Hardware, Manifest, ModelRecord, ProfileRecord};
pub use shard::{Merged, Shard};
pub use whole::write_whole;
