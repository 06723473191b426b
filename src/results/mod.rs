//! What a journal adds up to: decisions paired with their counterparts, a summary per cell, and the
//! tables.

mod cache_use;
mod comparison;
mod decided;
mod drift;
mod escalation;
pub mod fitted;
pub mod jevbench;
mod leak;
mod names;
mod pairing;
pub mod profile;
mod quality;
mod questions;
mod rates;
mod remedy;
mod repeats;
mod run;
mod selection;
mod slices;
mod speed;
mod summary;
pub mod table;
mod teacher;
mod times;
pub mod units;
mod unknown;

pub use cache_use::CacheUse;
pub use comparison::{Comparison, Difference, Shortfall};
pub use decided::Decided;
pub use drift::{Basis, Drift};
pub use escalation::Escalation;
pub use leak::Leak;
pub use names::CellNames;
pub use pairing::{Against, Pair};
pub use quality::Quality;
pub use questions::{ByQuestion, MacroScores, QuestionScores};
pub use remedy::Unseen;
pub use repeats::Repeating;
pub use run::Run;
pub use slices::SliceScores;
pub use speed::Speed;
pub use summary::{Noise, Summary};
pub use teacher::Teacher;
pub use unknown::{Extremes, Unknown};
