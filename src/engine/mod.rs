//! Runs any [`Plan`] through one decoder. It knows nothing of topologies or questions.

mod architecture;
mod backend;
mod config;
mod cpu;
mod decoder;
mod families;
mod loaded;
mod network;
mod ops;
mod pass;
mod plan;
#[cfg(feature = "harness")]
mod room;
mod rope;
mod schedule;
mod self_test;
mod settings;
mod source;
mod tensor;
mod weights;

pub use backend::Backend;
pub(crate) use config::Config;
pub use loaded::Engine;
pub use network::Network;
pub(crate) use plan::common_length;
pub use plan::{Plan, Retained, SegmentId};
pub use schedule::Output;
pub use self_test::SelfTest;
pub use settings::{Device, Precision};
pub(crate) use source::Source;
