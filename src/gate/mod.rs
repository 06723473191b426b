//! Holds measured cells to their budgets. Too little evidence is a verdict of its own, and never a
//! pass.

mod budgets;
mod cache;
pub mod coverage;
mod judge;
mod limit;
pub mod rivals;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::Serialize;

pub use budgets::Budgets;
pub use judge::{Finding, Observations};
pub use limit::Limit;

pub use crate::spec::Metric;

use crate::metrics::ALPHA;
use crate::results::{CellNames, Comparison, Run, Shortfall, Summary};
use crate::spec::{Cell, Gate};

/// The outcome of a check, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GateVerdict {
    Pass,
    Inconclusive,
    Fail,
}

impl GateVerdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        }
    }

    /// The worst of `findings`. Judging nothing shows nothing.
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        findings
            .into_iter()
            .map(|finding| finding.verdict)
            .max()
            .unwrap_or(Self::Inconclusive)
    }
}

/// A whole gate, judged.
pub struct Check<'a> {
    /// Each budgeted cell, with one finding per limit.
    pub cells: Vec<(&'a Cell, Vec<Finding>)>,
    /// What keeps the gate from passing whatever the cells show.
    pub gaps: Vec<String>,
}

impl<'a> Check<'a> {
    /// Judges a run's cells against their references.
    pub fn of_run(gate: &Gate, run: &Run, summaries: &'a [Summary]) -> Self {
        let cells = summaries
            .iter()
            .map(|summary| (&summary.cell, summary.into()));
        let (mut check, labels) = (
            Self::new(gate, None, run, cells.collect()),
            CellNames::new(&run.manifest.cells),
        );
        let matters = |cell: &Cell| {
            !run.manifest.budgets(gate, cell).is_empty() || run.manifest.reference(cell) == *cell
        };
        check.gaps.extend(cache::gaps(gate, run, matters));
        for Summary {
            cell,
            failed,
            failed_repeats,
            retried,
            fitting,
            ..
        } in summaries.iter().filter(|summary| matters(&summary.cell))
        {
            let (name, failed) = (labels.cell(cell), failed + failed_repeats);
            let lost = format!(
                "The requests for {failed} decisions of {name} failed; mend the server, and run \
                 it anew."
            );
            check.gaps.extend((failed > 0).then_some(lost));
            // The slowest requests are the ones that time out, so the rest would flatter it.
            let limits_speed = gate.budgets().any(|(_, budget)| budget.speedup.is_some());
            let untimed = format!(
                "{retried} of the timed requests of {name} had to be sent again; raise timeout."
            );
            check
                .gaps
                .extend((limits_speed && *retried > 0).then_some(untimed));
            check.gaps.extend(
                fitting
                    .refusal
                    .as_ref()
                    .map(|why| format!("Nothing was fitted for {name}: {why}.")),
            );
        }
        check
    }

    /// Judges a candidate's cells against their partners in the baseline.
    pub fn of_comparison(gate: &Gate, comparison: &'a Comparison) -> Self {
        let differences: HashMap<&Cell, _> = comparison
            .differences
            .iter()
            .map(|found| (found.cell, found))
            .collect();
        let evidence = |cell| differences.get(cell).map(|&difference| difference.into());
        let cells = comparison
            .candidate
            .manifest
            .cells
            .iter()
            .map(|cell| (cell, evidence(cell).unwrap_or_default()));
        let mut check = Self::new(
            gate,
            Some(comparison.baseline),
            comparison.candidate,
            cells.collect(),
        );
        if comparison.baseline.is_same_as(comparison.candidate) {
            let cure = "name a baseline that was measured apart, or give this run another --out";
            check.gaps.push(format!(
                "The baseline is this very run or a copy of it, so nothing can differ; {cure}."
            ));
        }
        check.gaps.extend(
            [comparison.baseline, comparison.candidate]
                .into_iter()
                .filter_map(Run::early_stop),
        );
        for run in [comparison.baseline, comparison.candidate] {
            check.gaps.extend(cache::gaps(gate, run, |cell| {
                !gate.of(cell, None).is_empty()
            }));
        }
        let budgeted = comparison
            .shortfalls()
            .into_iter()
            .filter(|short| !gate.of(short.cell, None).is_empty());
        check.gaps.extend(budgeted.map(
            |Shortfall {
                 side,
                 label,
                 reason,
                 decisions,
                 ..
             }| {
                format!(
                    "The {}'s {label} has no partner for {decisions} of its decisions, as \
                     {reason}; run both on the same dataset, seed and sweep.",
                    side.name()
                )
            },
        ));
        check
    }

    fn new(
        gate: &Gate,
        baseline: Option<&Run>,
        run: &Run,
        cells: Vec<(&'a Cell, Observations)>,
    ) -> Self {
        let unfinished = baseline
            .into_iter()
            .chain([run])
            .filter(|run| !run.is_finished())
            .map(|run| {
                let (name, done, all) = (&run.manifest.name, run.requests, run.manifest.requests());
                format!(
                    "The run {name:?} is unfinished, with {done} of {all} requests; run its spec \
                     again to resume it."
                )
            });
        let partial = baseline.into_iter().chain([run]).filter_map(|run| {
            Some(format!(
                "This is only shard {} of {:?}; check the merged run.",
                run.manifest.shard?, run.manifest.name
            ))
        });
        let swapped = baseline
            .into_iter()
            .chain([run])
            .filter_map(Run::changed_model)
            .map(|[one, other]| {
                format!(
                    "The server answered as both {one} and {other}; ask for a fixed version, and \
                     run it anew."
                )
            });
        let damaged = baseline.into_iter().chain([run]).filter_map(Run::damage);
        let idle = coverage::idle(gate, &run.manifest.cells);
        let gaps = damaged
            .chain(unfinished)
            .chain(partial)
            .chain(swapped)
            .chain(idle)
            .collect();
        // Between two runs, a spec's baseline is held to its speed as any other cell is.
        let own_baseline = run
            .manifest
            .baseline
            .as_ref()
            .filter(|_| baseline.is_none());
        let judged = cells.iter().map(|(cell, observations)| {
            (
                *cell,
                observations.judge(&gate.of(cell, own_baseline), ALPHA),
            )
        });
        let judged = judged.filter(|(_, findings)| !findings.is_empty());
        Self {
            cells: judged.collect(),
            gaps,
        }
    }

    /// Every finding, with its cell.
    pub fn findings(&self) -> impl Iterator<Item = (&'a Cell, &Finding)> {
        self.cells
            .iter()
            .flat_map(|(cell, findings)| findings.iter().map(|finding| (*cell, finding)))
    }

    pub fn verdict(&self) -> GateVerdict {
        let at_best = if self.gaps.is_empty() {
            GateVerdict::Pass
        } else {
            GateVerdict::Inconclusive
        };
        GateVerdict::of(self.findings().map(|(_, finding)| finding)).max(at_best)
    }
}
