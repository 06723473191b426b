//! Which topology to deploy for one workload.

use crate::gate::{Finding, GateVerdict, Observations, rivals};
use crate::metrics::ALPHA;
use crate::record::Manifest;
use crate::results::Summary;
use crate::spec::Arm;

use super::findings::reference;

/// A timed cell that was seen to be faster than the reference, and how it fares against its budget.
pub struct Candidate<'a> {
    pub summary: &'a Summary,
    /// Empty if the gate has no budget for the topology.
    pub findings: Vec<Finding>,
    /// Whether its lead over the reference is more than chance.
    pub is_shown_faster: bool,
}

impl Candidate<'_> {
    /// None without a budget.
    pub fn verdict(&self) -> Option<GateVerdict> {
        (!self.findings.is_empty()).then(|| GateVerdict::of(&self.findings))
    }

    /// The undecided finding that stands most in the way: one heading for failure, or else the last
    /// to be settled.
    pub fn weakest(&self) -> Option<&Finding> {
        let undecided = self
            .findings
            .iter()
            .filter(|finding| finding.verdict == GateVerdict::Inconclusive);
        undecided.max_by_key(|finding| {
            (
                !finding.is_promising(),
                finding.states_needed.unwrap_or(usize::MAX),
            )
        })
    }
}

/// A cell's speedup, or 0 if it has none.
pub fn speedup(summary: &Summary) -> f64 {
    summary.speedup.map_or(0.0, |speedup| speedup.value)
}

/// The candidates of one workload.
pub struct Ranking<'a> {
    /// The fastest first.
    pub candidates: Vec<Candidate<'a>>,
    /// The chance of a false pass that each was allowed.
    pub alpha: f64,
    /// The same for a false lead in speed.
    speed_alpha: f64,
}

/// What a ranking comes to.
pub enum Recommendation<'r, 'a> {
    /// It is shown both to meet its budget and to be faster, and is the simplest that no such
    /// candidate outruns.
    Deploy(&'r Candidate<'a>),
    /// It meets its budget, though its lead over the reference could be chance.
    NotShownFaster(&'r Candidate<'a>),
    /// None has passed. This is the fastest that is heading for a pass, or else the fastest that
    /// has not failed.
    TooThin(&'r Candidate<'a>),
    /// Every candidate with a budget breaks it, if there is any.
    KeepReference,
}

impl<'a> Ranking<'a> {
    pub fn new(workload: &[&'a Summary], manifest: &Manifest) -> Self {
        let budgets = |summary: &Summary| {
            rivals::budgets(manifest, &manifest.gate, &summary.cell, summary.drift())
        };
        let is_exact = |summary: &Summary| {
            summary
                .drift()
                .is_some_and(|drift| drift.identical().is_some())
        };
        let all = || {
            workload
                .iter()
                .map(|summary| (budgets(summary), is_exact(summary)))
        };
        let budgeted = || all().filter(|(budgets, _)| !budgets.is_empty());
        let (alpha, speed_alpha) = (
            rivals::alpha(budgeted()),
            ALPHA / budgeted().count().max(1) as f64,
        );
        let candidate = |summary: &'a Summary| Candidate {
            summary,
            findings: Observations::from(summary).judge(&budgets(summary), alpha),
            is_shown_faster: summary
                .speedup
                .and_then(|speedup| speedup.interval)
                .is_some_and(|bounds| bounds.low > 1.0)
                && reference(workload)
                    .is_some_and(|reference| outruns(summary, reference, speed_alpha)),
        };
        let mut faster: Vec<&Summary> = workload
            .iter()
            .copied()
            .filter(|summary| speedup(summary) > 1.0)
            .collect();
        faster.sort_by(|a, b| speedup(b).total_cmp(&speedup(a)));
        Self {
            candidates: faster.into_iter().map(candidate).collect(),
            alpha,
            speed_alpha,
        }
    }

    pub fn recommendation(&self) -> Recommendation<'_, 'a> {
        let with = |verdict| {
            self.candidates
                .iter()
                .filter(move |candidate| candidate.verdict() == Some(verdict))
        };
        let proven = with(GateVerdict::Pass).filter(|candidate| candidate.is_shown_faster);
        let deploy = self
            .simplest_of_fastest(proven.collect())
            .map(Recommendation::Deploy);
        let unproven = || {
            self.simplest_of_fastest(with(GateVerdict::Pass).collect())
                .map(Recommendation::NotShownFaster)
        };
        let is_heading_for_failure =
            |candidate: &&Candidate| !candidate.findings.iter().all(Finding::is_promising);
        let thin = || {
            with(GateVerdict::Inconclusive)
                .min_by_key(is_heading_for_failure)
                .map(Recommendation::TooThin)
        };
        deploy
            .or_else(unproven)
            .or_else(thin)
            .unwrap_or(Recommendation::KeepReference)
    }

    /// The others that meet their budgets, and whose times cannot be told from `best`'s.
    pub fn tied_with(&self, best: &Candidate) -> Vec<&Candidate<'a>> {
        let is_apart = |one: &Candidate, other: &Candidate| {
            outruns(one.summary, other.summary, self.speed_alpha)
        };
        let others = self
            .candidates
            .iter()
            .filter(|other| other.summary.id != best.summary.id);
        others
            .filter(|other| {
                other.verdict() == Some(GateVerdict::Pass)
                    && !is_apart(best, other)
                    && !is_apart(other, best)
            })
            .collect()
    }

    fn simplest_of_fastest<'r>(&self, among: Vec<&'r Candidate<'a>>) -> Option<&'r Candidate<'a>> {
        let is_outrun = |own: &Summary| {
            among
                .iter()
                .any(|other| outruns(other.summary, own, self.speed_alpha))
        };
        among
            .iter()
            .copied()
            .min_by_key(|Candidate { summary, .. }| (is_outrun(summary), complexity(summary)))
    }
}

/// `tree` is one plain pass, and what `serve` uses unless told otherwise. The rest are declared
/// from the simplest on.
fn complexity(summary: &Summary) -> impl Ord + use<> {
    (
        summary.cell.topology != Arm::TREE,
        summary.cell.topology,
        summary.id,
    )
}

fn outruns(one: &Summary, other: &Summary, alpha: f64) -> bool {
    one.speedups
        .as_ref()
        .zip(other.speedups.as_ref())
        .is_some_and(|(one, other)| one.beats(other, alpha))
}
