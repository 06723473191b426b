//! What acting on a cell's confident answers, and escalating the rest, would give.

use super::Run;
use crate::calibration::{self, Judged, OperatingPoint};
use crate::record::CellId;

/// As many points as a chart can show.
const CURVE_POINTS: usize = 50;

#[derive(Debug, Clone)]
pub struct Escalation {
    /// By rising coverage.
    pub curve: Vec<OperatingPoint>,
    /// The threshold that is guaranteed to hold the run's target error, if any is.
    pub threshold: Option<OperatingPoint>,
}

impl Escalation {
    /// None without a labelled answer.
    pub(super) fn of(run: &Run, id: CellId) -> Option<Self> {
        let mut judged = Vec::new();
        for (&state, response) in &run.rows(id).responses {
            judged.extend(response.decisions.iter().filter_map(|decided| {
                let right = decided.is_right(&run.state(state).questions[decided.question])?;
                Some(Judged {
                    confidence: decided.distribution.as_ref()?.top(),
                    right,
                    unit: run.state(state).unit,
                })
            }));
        }
        let all = Some(calibration::risk_coverage(&judged)).filter(|curve| !curve.is_empty())?;
        let curve = all
            .rchunks(all.len().div_ceil(CURVE_POINTS))
            .rev()
            .filter_map(|run| run.last().copied())
            .collect();
        let is_held_out = run
            .manifest
            .profile
            .as_ref()
            .is_none_or(|profile| profile.seen_states == 0);
        let threshold = is_held_out
            .then(|| calibration::threshold(&judged, run.manifest.target_error))
            .flatten();
        Some(Self { curve, threshold })
    }
}
