//! `isolab run` and the commands around a spec, driven as a user would, on the tiny Llama.

mod adapters;
mod baseline;
mod damage;
mod extend;
mod folders;
mod library;
mod pairs;
mod prepared;
mod refusals;
mod resume;
pub mod sandbox;
mod settled;
mod shards;
mod starters;
mod stored;
mod sweeps;
mod timing;
