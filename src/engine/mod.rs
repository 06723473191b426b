//! Runs any [`Plan`] through one decoder. It knows nothing of topologies or questions.

mod architecture;
mod backend;
mod config;
mod context;
mod cpu;
mod decoder;
mod families;
mod frozen;
mod layer;
mod loaded;
mod means;
#[cfg(feature = "harness")]
mod memory;
mod mixers;
mod network;
mod ops;
mod pass;
mod per_layer_input;
mod picture_rows;
mod plan;
mod projection;
mod retained;
mod rope;
mod schedule;
mod self_test;
mod settings;
mod state_store;
mod tensor;
mod vision;
mod walk;
mod weights;

pub use backend::Backend;
pub(crate) use config::Config;
pub use frozen::{Freezer, Frozen};
pub use loaded::Engine;
pub use means::Means;
pub use network::Network;
pub(crate) use plan::common_length;
pub use plan::{Plan, SegmentId};
pub use retained::Retained;
pub use schedule::Output;
pub use self_test::SelfTest;
pub use settings::{Device, Precision};
pub(crate) use vision::{Pictures, Vision};
