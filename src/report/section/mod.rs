//! The parts of a run's report, one file each. A section with nothing to show is left out.

mod adapter;
mod answer;
mod brief;
mod changes;
mod depth;
mod drift;
mod effort;
pub mod engine;
mod escalation;
pub mod flips;
mod frontier;
mod latency;
mod preparation;
mod provenance;
mod quality;
mod questions;
mod remedies;
mod scaling;
mod sensitivity;
mod server;
mod subjects;
mod warnings;

use anyhow::Result;

pub use answer::{answer, choices};
pub use brief::brief;
pub use changes::worst;
pub use effort::stopped_early;
pub use provenance::facts;
pub use warnings::warnings;

use super::document::Section;
use super::findings::Findings;

/// The sections under the answer, in reading order.
pub fn all(study: &Findings) -> Result<Vec<Section>> {
    let sections = [
        server::section(study),
        engine::section(study),
        frontier::section(study)?,
        preparation::section(study),
        scaling::section(study)?,
        latency::section(study)?,
        drift::section(study)?,
        sensitivity::order(study)?,
        sensitivity::precision(study),
        adapter::section(study),
        quality::section(study)?,
        questions::section(study),
        questions::slices(study),
        remedies::section(study)?,
        depth::section(study)?,
        escalation::section(study)?,
        flips::section(study),
        changes::section(study),
        effort::stops(study),
        effort::repeats(study),
        provenance::section(study.run)?,
    ];
    Ok(sections.into_iter().flatten().collect())
}
