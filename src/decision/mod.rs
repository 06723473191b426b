//! Requests, questions and distributions, and their `/v1/systemone` wire form.

mod answer;
mod content;
mod distribution;
pub(crate) mod json;
pub(crate) mod picture;
mod question;
pub(crate) mod quote;
mod request;
mod served;

pub use answer::{Decision, LOW_LABEL_MASS, Scope, Trace, Verdict, wire_answers};
pub use content::Content;
/// The place of Yes among a noul's options.
#[cfg(feature = "harness")]
pub(crate) const YES: usize = 0;

pub use distribution::Distribution;
pub use picture::{MAX_PICTURES, Picture};
pub use question::{Kind, MAX_OPTIONS, Question, QuestionOption};
pub use request::Request;
#[cfg(feature = "harness")]
pub(crate) use request::{IMAGES, check_all_is_read, media_key};
pub use served::Served;
