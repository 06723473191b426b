//! The files of a model or a dataset, wherever they are: on disk, in the binary, or on the Hugging
//! Face hub.
//!
//! Downloads go to the cache that `huggingface_hub` keeps, under its settings. They need the
//! `harness` feature.

mod file;
mod folder;

pub use file::{ModelFile, hash_files};
pub use folder::ModelFolder;

#[cfg(feature = "harness")]
mod address;
#[cfg(feature = "harness")]
mod cache;
#[cfg(feature = "harness")]
mod client;
#[cfg(feature = "harness")]
mod download;
#[cfg(feature = "harness")]
mod error;
#[cfg(feature = "harness")]
mod repository;
#[cfg(feature = "harness")]
mod settings;

#[cfg(feature = "harness")]
pub use self::{
    address::{Address, DATASET_PREFIX},
    repository::Repository,
    settings::{home, is_offline},
};
