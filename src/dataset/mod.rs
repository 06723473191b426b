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
mod row;
mod seed;
mod shape;
mod template;
mod text;

pub use distractors::Distractors;
pub use file::{Dataset, Draw, sample};
pub use mapping::{Asking, Mapping};
pub use order::Order;
pub use padding::{Evidence, Padding};
pub use row::Row;
pub use seed::{Seed, sha256};
pub use shape::{Shape, Shaped};
pub use template::Template;
pub use text::{Limit, read_stream, read_text, spelling};
