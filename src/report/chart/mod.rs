//! The charts, drawn by plotters as SVG. Each takes plain points, and knows nothing of runs.

mod badges;
mod canvas;
pub mod curves;
mod frame;
pub mod frontier;
pub mod heat_map;
pub mod intervals;
mod palette;
pub mod phases;
mod plot;
pub mod reliability;
pub mod risk;
mod scale;

pub use frame::{Chart, Heading};
pub use palette::{colour_code, dark_theme};
pub use scale::Measure;
