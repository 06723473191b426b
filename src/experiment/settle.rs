//! Decides where each cell stops, under `stop: settled`.
//!
//! A look sees the states before it and no others, whatever else the journal holds. So a run that
//! was resumed, extended or merged from shards stops where a fresh one does.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter::successors;
use std::slice::from_ref;

use anyhow::Result;

use super::schedule::Stage;
use crate::gate::{Finding, GateVerdict, Metric, Observations, rivals};
use crate::metrics::ALPHA;
use crate::record::{CellId, Entry, Manifest, StateId, Stopped};
use crate::results::{Against, CellNames, Run};
use crate::spec::{Budget, Cell, Gate, Stop};

/// No cell stops on fewer states, so that even an exact one is seen to be so on several, and has a
/// bound on its speed.
const FEWEST_STATES: usize = 5;

/// Follows a run's evidence as it comes in.
pub struct Watch {
    /// What the looks so far have seen.
    run: Run,
    /// The rows that no look has reached, by their first cell.
    waiting: HashMap<CellId, BTreeMap<StateId, Vec<Entry>>>,
    /// The spec's comes first.
    gates: Vec<Gate>,
    /// For each reference, the chance of a false pass that a recommendation allows its rivals.
    alphas: HashMap<Cell, f64>,
    looks: Vec<usize>,
    labels: CellNames,
}

/// What a look came to.
#[derive(Default)]
pub struct Look {
    pub stopped: Vec<(CellId, Stopped)>,
    /// A line for each cell that stopped on limits of its own.
    pub news: Vec<String>,
    /// The bounds of each limit that keeps a cell going.
    pub open: Vec<String>,
}

impl Watch {
    /// None unless cells may stop. A shard sees too little to tell, so its cells stop when it is
    /// merged.
    pub fn of(
        manifest: &Manifest,
        gates: &[Gate],
        entries: impl Iterator<Item = Result<Entry>>,
    ) -> Result<Option<Self>> {
        if manifest.stop == Stop::Never || manifest.shard.is_some() {
            return Ok(None);
        }
        let (mut others, mut waiting) = (Vec::new(), HashMap::new());
        for entry in entries {
            others.extend(hold_back(&mut waiting, entry?, manifest.repeats).map(Ok));
        }
        let mut workloads = HashMap::<Cell, Vec<(Vec<Budget>, bool)>>::new();
        for cell in &manifest.cells {
            let rival = (
                rivals::budgets(manifest, &gates[0], cell, None),
                manifest.promises_exactness(cell),
            );
            workloads
                .entry(manifest.reference(cell))
                .or_default()
                .push(rival);
        }
        Ok(Some(Self {
            run: Run::live(manifest.clone(), others)?,
            waiting,
            gates: gates.to_vec(),
            alphas: workloads
                .into_iter()
                .map(|(cell, rivals)| (cell, rivals::alpha(rivals.into_iter())))
                .collect(),
            looks: looks(manifest.states, manifest.datasets.len().max(1)),
            labels: CellNames::new(&manifest.cells),
        }))
    }

    pub fn note(&mut self, entry: Entry) -> Result<()> {
        hold_back(&mut self.waiting, entry, self.run.manifest.repeats)
            .map_or(Ok(()), |entry| self.run.extend(entry))
    }

    /// Judges the cells of `stage` that have not `stopped`, if there is a look after that many
    /// `states`. A fit takes every state, and is made from cells of its own stage.
    pub fn look(
        &mut self,
        stage: &Stage,
        states: usize,
        stopped: &BTreeMap<CellId, Stopped>,
    ) -> Result<Option<Look>> {
        let has_fits = || {
            stage
                .groups()
                .flatten()
                .any(|&id| self.run.cell(id).is_fitted())
        };
        if self.looks.binary_search(&states).is_err() || has_fits() {
            return Ok(None);
        }
        let mut going: Vec<&[CellId]> = stage
            .groups()
            .filter(|group| !stopped.contains_key(&group[0]))
            .collect();
        for group in &going {
            let waiting = self.waiting.entry(group[0]).or_default();
            let later = waiting.split_off(&StateId(states));
            std::mem::replace(waiting, later)
                .into_values()
                .flatten()
                .try_for_each(|entry| self.run.extend(entry))?;
        }

        // References are judged last, since they go on for as long as anything is compared with
        // them.
        going.sort_by_key(|group| group.iter().any(|&id| self.run.is_reference(id)));
        let rivals = stage
            .groups()
            .flatten()
            .filter(|&&id| !self.run.is_reference(id));
        let references: HashSet<CellId> = rivals.filter_map(|&id| self.reference(id)).collect();
        let (mut look, mut needed) = (Look::default(), HashSet::new());
        for group in going {
            let findings: Vec<Vec<Finding>> = group.iter().map(|&id| self.findings(id)).collect();
            let judged = || group.iter().copied().zip(&findings);
            let open = judged().flat_map(|(id, all)| all.iter().map(move |finding| (id, finding)));
            let open: Vec<_> = open
                .filter(|(_, finding)| !self.is_closed(finding, states))
                .collect();
            // A lone cell with no limit has nothing to settle.
            let has_purpose =
                judged().any(|(id, findings)| !findings.is_empty() || references.contains(&id));
            if open.is_empty() && has_purpose && !group.iter().any(|id| needed.contains(id)) {
                look.stopped.extend(group.iter().map(|&id| {
                    (
                        id,
                        Stopped {
                            states,
                            limits: self.limits(id),
                        },
                    )
                }));
                look.news.extend(
                    judged()
                        .filter(|(_, all)| !all.is_empty())
                        .map(|(id, all)| self.news(id, all, states)),
                );
            } else {
                needed.extend(group.iter().filter_map(|&id| self.reference(id)));
                look.open.extend(
                    open.into_iter()
                        .map(|(id, finding)| format!("{}: {}", self.name(id), bounds(finding))),
                );
            }
        }
        Ok(Some(look))
    }

    /// Where each cell of a whole journal stops.
    pub fn stops(mut self) -> Result<BTreeMap<CellId, Stopped>> {
        let mut stopped = BTreeMap::new();
        for stage in Stage::all(&self.run.manifest.cells) {
            for states in self.looks.clone() {
                let look = self.look(&stage, states, &stopped)?;
                stopped.extend(look.unwrap_or_default().stopped);
            }
        }
        Ok(stopped)
    }

    fn reference(&self, id: CellId) -> Option<CellId> {
        self.run
            .find(&self.run.manifest.reference(self.run.cell(id)))
    }

    /// A topology with no budget goes on until it is known to be on one side of the default.
    fn limits(&self, id: CellId) -> Vec<Budget> {
        let cell = self.run.cell(id);
        let mut budgets = Vec::new();
        for budget in self
            .gates
            .iter()
            .flat_map(|gate| self.run.manifest.budgets(gate, cell))
        {
            if !budgets.contains(&budget) {
                budgets.push(budget);
            }
        }
        if budgets.is_empty() && !self.run.is_reference(id) {
            budgets.push(rivals::default_budget(
                self.run.drift(id, Against::Reference).as_ref(),
            ));
        }
        budgets
    }

    /// A pass is held to the stricter standard of a recommendation, so that the report can make
    /// one.
    fn findings(&self, id: CellId) -> Vec<Finding> {
        let (cell, limits) = (self.run.cell(id), self.limits(id));
        if limits.is_empty() {
            return Vec::new();
        }
        let summary = self.run.summary(id);
        let as_a_rival = rivals::budgets(&self.run.manifest, &self.gates[0], cell, summary.drift());
        let alpha = |budget| {
            if as_a_rival.contains(budget) {
                self.alphas[&self.run.manifest.reference(cell)]
            } else {
                ALPHA
            }
        };
        limits
            .iter()
            .flat_map(|budget| Observations::from(&summary).judge(from_ref(budget), alpha(budget)))
            .collect()
    }

    /// Whether further states have nothing to add to `finding`.
    fn is_closed(&self, finding: &Finding, states: usize) -> bool {
        let is_decided = match finding.verdict {
            // Any later state could break it, unless the cell is exact.
            GateVerdict::Pass => {
                finding.limit.metric != Metric::MaxDrift || finding.identical.is_some()
            }
            GateVerdict::Fail => true,
            GateVerdict::Inconclusive => false,
        };
        is_decided
            || finding.limit.metric == Metric::Speedup && states >= self.run.manifest.timed_states
    }

    fn name(&self, id: CellId) -> String {
        crate::console::line(&self.labels.cell(self.run.cell(id)))
    }

    fn news(&self, id: CellId, findings: &[Finding], states: usize) -> String {
        let verdicts = findings
            .iter()
            .map(|finding| format!("{} ({})", bounds(finding), finding.verdict.name()));
        format!(
            "{} stops after {states} states: {}",
            self.name(id),
            Vec::from_iter(verdicts).join("; ")
        )
    }
}

/// Keeps a request for the look that reaches it, and gives back any other entry. What
/// `repeats: auto` adds comes after the last look, and so is dropped.
fn hold_back(
    waiting: &mut HashMap<CellId, BTreeMap<StateId, Vec<Entry>>>,
    entry: Entry,
    repeats: usize,
) -> Option<Entry> {
    let (Entry::Measurement(row) | Entry::Retiming(row)) = &entry else {
        return Some(entry);
    };
    if let Some(&cell) = row.cells.first().filter(|_| row.repeat < repeats) {
        waiting
            .entry(cell)
            .or_default()
            .entry(row.state)
            .or_default()
            .push(entry);
    }
    None
}

/// The counts of states, under the `ceiling`, after which cells are judged. Each of the `files` has
/// then had as many turns. The gaps grow by a twentieth, so that judging takes time in proportion
/// to the run.
fn looks(ceiling: usize, files: usize) -> Vec<usize> {
    let next = |&states: &usize| Some((states + 1 + states / 20).next_multiple_of(files));
    successors(Some(FEWEST_STATES.next_multiple_of(files)), next)
        .take_while(|&states| states < ceiling)
        .collect()
}

/// Such as `flip_rate 0.012 to 0.094 against 0.05`.
fn bounds(finding: &Finding) -> String {
    let found = match finding.observed {
        _ if finding.identical.is_some() => "identical".to_owned(),
        None => "unknown".to_owned(),
        Some(observed) => match observed.interval {
            Some(bounds) => format!("{:.3} to {:.3}", bounds.low, bounds.high),
            None => format!("{:.2e}", observed.value),
        },
    };
    format!(
        "{} {found} against {}",
        finding.limit.subject(),
        finding.limit.value
    )
}
