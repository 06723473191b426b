//! Files from the Hugging Face hub, in the cache that `huggingface_hub` keeps and under its settings.

mod address;
mod cache;
mod client;
mod download;
mod failure;
mod repository;
mod settings;

pub use address::{Address, DATASET_PREFIX};
pub use repository::Repository;
pub use settings::{home, is_offline};
