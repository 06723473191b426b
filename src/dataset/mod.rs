//! Loads datasets, and shapes their rows into the requests that a study asks.

mod column;
mod distractors;
mod file;
mod format;
pub mod jevbench;
pub mod label;
mod mapping;
mod order;
mod padding;
mod pictures;
mod row;
mod seed;
mod shape;
mod template;
mod text;

pub use distractors::Distractors;
pub use file::{Dataset, Draw, sample, set_aside};
pub use format::{TableStream, extension, read_columns};
pub use mapping::{Mapping, QuestionSource};
pub use order::Order;
pub use padding::{Evidence, Padding};
pub use pictures::read_picture;
pub use row::Row;
pub use seed::{Seed, sha256};
pub use shape::{Shaped, Shaping};
pub use template::Template;
pub use text::{SizeLimit, read_stream, read_text, spelling};
