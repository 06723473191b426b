//! Two runs, paired cell by cell and decision by decision.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::decided::Response;
use super::quality::reliability;
use super::questions::Answered;
use super::{ByQuestion, CellNames, Decided, Drift, MacroScores, Pair, Run, units};
use crate::engine::Precision;
use crate::metrics::{self, Estimate, Gaps, Mean, Reliability, Speedups, Timings};
use crate::record::{CellId, QuestionRecord, StateRecord};
use crate::spec::{Arm, Axis, Cell, Distractors, Role};

/// How a candidate run differs from a baseline.
pub struct Comparison<'a> {
    pub baseline: &'a Run,
    pub candidate: &'a Run,
    /// See [`Self::new`].
    pub by_id: bool,
    /// One per pair of cells with a decision in common, in the candidate's order.
    pub differences: Vec<Difference<'a>>,
    /// Every decision without a partner.
    pub unpaired: Vec<Unpaired<'a>>,
}

/// One of the two runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Baseline,
    Candidate,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Candidate => "candidate",
        }
    }
}

/// A cell of the candidate against its partner, on the decisions that both made.
pub struct Difference<'a> {
    pub cell: &'a Cell,
    /// The baseline's cell.
    pub partner: CellId,
    pub pairs: Vec<Pair<'a>>,
    pub drift: Drift,
    /// The baseline's and the candidate's.
    pub accuracy: Option<[f64; 2]>,
    pub by_question: [ByQuestion; 2],
    pub macro_scores: [Option<MacroScores>; 2],
    /// The candidate's own.
    pub ece: Option<Estimate>,
    pub gaps: Option<Gaps>,
    /// The candidate's less the baseline's.
    pub ece_change: Option<Estimate>,
    /// Above 1 when the candidate is faster.
    pub speedup: Option<Estimate>,
    pub speedups: Option<Speedups>,
}

/// A decision that only one run made.
pub struct Unpaired<'a> {
    pub side: Side,
    pub cell: &'a Cell,
    pub state: &'a StateRecord,
    pub question: &'a QuestionRecord,
    pub reason: &'static str,
}

/// The decisions of one cell that have no partner for one reason.
pub struct Shortfall<'a> {
    pub side: Side,
    pub cell: &'a Cell,
    /// The cell's name in its own run.
    pub label: String,
    pub reason: &'static str,
    pub decisions: usize,
}

impl<'a> Comparison<'a> {
    /// With `by_id`, a question pairs with the one of its id and options, however that is worded.
    pub fn new(baseline: &'a Run, candidate: &'a Run, by_id: bool) -> Self {
        let mut unpaired = Vec::new();
        let (forward, backward) = (
            Partners::new(candidate, baseline, by_id),
            Partners::new(baseline, candidate, by_id),
        );
        for id in baseline.cell_ids() {
            backward.pairs(id, Side::Baseline, &mut unpaired);
        }
        let differences = candidate.cell_ids().filter_map(|id| {
            let pairs = forward.pairs(id, Side::Candidate, &mut unpaired);
            Difference::new(
                candidate.cell(id),
                forward.cell(id)?,
                forward.timings(id, &pairs)?,
                pairs,
            )
        });
        Self {
            baseline,
            candidate,
            by_id,
            differences: differences.collect(),
            unpaired,
        }
    }

    /// [`Self::unpaired`], counted.
    pub fn shortfalls(&self) -> Vec<Shortfall<'a>> {
        let mut counts = IndexMap::<_, usize>::new();
        for unpaired in &self.unpaired {
            *counts
                .entry((unpaired.side, unpaired.cell, unpaired.reason))
                .or_default() += 1;
        }
        let [baseline, candidate] =
            [self.baseline, self.candidate].map(|run| CellNames::new(&run.manifest.cells));
        let shortfalls = counts.into_iter().map(|((side, cell, reason), decisions)| {
            let label = if side == Side::Baseline {
                baseline.cell(cell)
            } else {
                candidate.cell(cell)
            };
            Shortfall {
                side,
                cell,
                label,
                reason,
                decisions,
            }
        });
        shortfalls.collect()
    }

    /// Whether the runs read datasets with the same content.
    pub fn has_same_data(&self) -> bool {
        let hashes = |run: &'a Run| {
            run.manifest
                .datasets
                .iter()
                .map(|data| &data.sha256)
                .collect::<HashSet<_>>()
        };
        hashes(self.baseline) == hashes(self.candidate)
    }
}

/// What a cell asked about one state, and its answers.
#[derive(Clone, Copy)]
struct AskedState<'a> {
    state: &'a StateRecord,
    response: &'a Response,
}

impl<'a> AskedState<'a> {
    /// The decision on the very same question, or `by_id` on one that may be worded otherwise.
    fn decision(self, question: &QuestionRecord, by_id: bool) -> Result<&'a Decided, &'static str> {
        const NO_QUESTION: &str = "the other run did not ask the question";
        let place = self
            .state
            .questions
            .iter()
            .position(|asked| asked.id == question.id)
            .ok_or(NO_QUESTION)?;
        let asked = &self.state.questions[place];
        if (asked.kind, &asked.options, asked.expected)
            != (question.kind, &question.options, question.expected)
        {
            return Err("the question has other options or another label in the other run");
        }
        if !by_id && asked.sha256 != question.sha256 {
            return Err(
                "the question is worded otherwise in the other run, and --by-id is not given",
            );
        }
        self.response.on(place).ok_or(NO_QUESTION)
    }

    /// Whether both hold the same questions in the same places.
    fn asks_the_same_as(self, other: Self, distractors: Distractors, by_id: bool) -> bool {
        let asked = |request: Self| {
            let questions = request.response.decisions.iter().map(|decided| {
                let question = &request.state.questions[decided.question];
                // A distractor is made from its target's place in the row and its label.
                let distractor = (distractors != Distractors::None)
                    .then_some((decided.question, question.expected));
                (
                    decided.place,
                    &question.id,
                    (!by_id).then_some(&question.sha256),
                    distractor,
                )
            });
            questions.collect::<HashSet<_>>()
        };
        asked(self) == asked(other)
    }
}

/// Finds what one run holds in the other.
struct Partners<'a> {
    run: &'a Run,
    other: &'a Run,
    ignored: Vec<Axis>,
    /// Whether both are replays under one dataset hash, so that an id stands for a task's whole
    /// content.
    is_same_tasks: bool,
    by_id: bool,
    cells: HashMap<Vec<Option<String>>, CellId>,
    states: HashMap<&'a str, &'a StateRecord>,
}

impl<'a> Partners<'a> {
    fn new(run: &'a Run, other: &'a Run, by_id: bool) -> Self {
        let is_single =
            |axis: &Axis| !axis.varies(&run.manifest.cells) && !axis.varies(&other.manifest.cells);
        // These leave a request's work the same, so cells pair across one where each run has a
        // single value on it.
        let mut ignored = Axis::with_roles(&[Role::Subject, Role::Remedy]);
        ignored.retain(is_single);
        // A server's precision is not known, so it pairs with the local f32 if there is one.
        let is_across = run.manifest.api.is_engine() != other.manifest.api.is_engine();
        ignored.extend(is_across.then_some(Axis::Precision));
        let are_replays = run.manifest.is_replay && other.manifest.is_replay;
        if are_replays {
            // A replay is one system's answers, however it was asked.
            ignored = Axis::ALL.to_vec();
        }
        let is_same_tasks =
            are_replays && run.manifest.datasets[0].sha256 == other.manifest.datasets[0].sha256;
        let mut ids = Vec::from_iter(other.cell_ids());
        ids.sort_by_key(|&id| other.cell(id).precision == Precision::F32);
        let cells = ids
            .into_iter()
            .map(|id| (Axis::key(other.cell(id), &ignored), id))
            .collect();
        let states = other
            .states()
            .iter()
            .map(|state| (state.id.as_str(), state))
            .collect();
        Self {
            run,
            other,
            ignored,
            is_same_tasks,
            by_id,
            cells,
            states,
        }
    }

    fn cell(&self, id: CellId) -> Option<CellId> {
        let find = |cell: &Cell| self.cells.get(&Axis::key(cell, &self.ignored)).copied();
        let cell = self.run.cell(id);
        let is_across = self.run.manifest.api.is_engine() != self.other.manifest.api.is_engine();
        let may_stand_in = |arm: &Arm| is_across && arm.is_isolated() && arm.reads_labels();
        // An engine's server and a local model have other ways to ask the same prompts. Each pairs
        // with the other's usual way to share, or else with any.
        let arms = [Arm::TREE, Arm::Cached]
            .into_iter()
            .chain(Arm::all())
            .filter(may_stand_in);
        let alike = arms
            .filter(|_| may_stand_in(&cell.topology))
            .map(|arm| cell.on(arm));
        let any_concurrency = || {
            let mut ids = self
                .other
                .cell_ids()
                .filter(|_| may_stand_in(&cell.topology));
            let key = |cell: &Cell| Axis::key(&cell.on(Arm::INDEPENDENT), &self.ignored);
            ids.find(|&id| {
                self.other.cell(id).topology == Arm::Concurrent
                    && key(self.other.cell(id)) == key(cell)
            })
        };
        [cell.clone()]
            .into_iter()
            .chain(alike)
            .find_map(|cell| find(&cell))
            .or_else(any_concurrency)
    }

    /// The cell's decisions that have a partner. The rest go to `unpaired`.
    fn pairs(&self, id: CellId, side: Side, unpaired: &mut Vec<Unpaired<'a>>) -> Vec<Pair<'a>> {
        let (cell, partner) = (self.run.cell(id), self.cell(id));
        let mut pairs = Vec::new();
        for (&state, response) in &self.run.rows(id).responses {
            let state = self.run.state(state);
            let place = self.states.get(state.id.as_str()).map(|twin| twin.state.0);
            if partner
                .zip(place)
                .is_some_and(|(partner, place)| place >= self.other.manifest.states_of(partner))
            {
                // The other run has the state, and its cell had stopped by then.
                continue;
            }
            let twin = self.request(partner, AskedState { state, response });
            for decided in &response.decisions {
                let question = &state.questions[decided.question];
                let pair = |base| {
                    Pair::new(state, base, decided).ok_or("its request failed in one of the runs")
                };
                match twin
                    .and_then(|twin| twin.decision(question, self.by_id || self.is_same_tasks))
                    .and_then(pair)
                {
                    Ok(pair) => pairs.push(pair),
                    Err(reason) => unpaired.push(Unpaired {
                        side,
                        cell,
                        state,
                        question,
                        reason,
                    }),
                }
            }
        }
        pairs
    }

    /// The other run's request in `partner`, provided that a question has the same surroundings
    /// there as in `own`.
    fn request(
        &self,
        partner: Option<CellId>,
        own: AskedState<'a>,
    ) -> Result<AskedState<'a>, &'static str> {
        const NO_STATE: &str = "the other run lacks the state";
        let id = partner.ok_or("the other run lacks the cell")?;
        let cell = self.other.cell(id);
        if self.other.rows(id).fitting.refusal.is_some() {
            return Err("the other run could fit nothing for the cell");
        }
        if cell.is_seeded() && self.run.manifest.seed != self.other.manifest.seed {
            return Err("the other run drew its shuffles or distractors from another seed");
        }
        let state = *self.states.get(own.state.id.as_str()).ok_or(NO_STATE)?;
        let twin = AskedState {
            state,
            response: self
                .other
                .rows(id)
                .responses
                .get(&state.state)
                .ok_or(NO_STATE)?,
        };
        if self.is_same_tasks {
            return Ok(twin);
        }
        if !(self.run.manifest.has_content_hashes() && self.other.manifest.has_content_hashes()) {
            return Err("a replay of format 1 pairs only with a replay of the very same tasks");
        }
        if state.sha256 != own.state.sha256 {
            return Err("the state has other text in the other run");
        }
        if cell.topology.mixes_questions()
            && !own.asks_the_same_as(twin, cell.distractors, self.by_id)
        {
            return Err("the question has other companions or another place in the other run");
        }
        Ok(twin)
    }

    /// The latencies of the states on which both cells were asked the very same questions.
    fn timings(&self, id: CellId, pairs: &[Pair]) -> Option<Vec<Timings>> {
        let (rows, other) = (self.run.rows(id), self.other.rows(self.cell(id)?));
        let whole = pairs
            .chunk_by(|a, b| a.state.state == b.state.state)
            .filter_map(|paired| {
                let (state, twin) = (
                    paired[0].state.state,
                    self.states[&*paired[0].state.id].state,
                );
                let sizes = [&rows.responses[&state], &other.responses[&twin]]
                    .map(|response| response.decisions.len());
                let timings = || Timings {
                    state: state.0,
                    reference: other.times.latencies(twin),
                    candidate: rows.times.latencies(state),
                };
                (sizes == [paired.len(); 2]).then(timings)
            });
        Some(whole.collect())
    }
}

impl<'a> Difference<'a> {
    fn new(
        cell: &'a Cell,
        partner: CellId,
        timings: Vec<Timings>,
        pairs: Vec<Pair<'a>>,
    ) -> Option<Self> {
        let states = units::split(&pairs, |pair| pair.state.unit).into_iter();
        let (before, after): (Vec<_>, Vec<_>) = states
            .map(|state| {
                let before = reliability(state.iter().map(|pair| (pair.question, pair.base)));
                (
                    before,
                    reliability(state.iter().map(|pair| (pair.question, pair.decided))),
                )
            })
            .unzip();
        let accuracy = |is_right: fn(&Pair) -> Option<bool>| {
            pairs
                .iter()
                .filter_map(is_right)
                .map(f64::from)
                .collect::<Mean>()
                .value()
        };
        let accuracy_before = accuracy(|pair| pair.base.is_right(pair.question));
        let accuracy_after = accuracy(|pair| pair.decided.is_right(pair.question));
        // The baseline's decisions stand at the candidate's places, since they are scored on its
        // states.
        let bases = Vec::from_iter(pairs.iter().map(|pair| Decided {
            question: pair.decided.question,
            ..pair.base.clone()
        }));
        let answered = |state, decided| Answered {
            state,
            decided,
            is_flip: None,
        };
        let by_question = [
            ByQuestion::of(
                pairs
                    .iter()
                    .zip(&bases)
                    .map(|(pair, base)| answered(pair.state, base)),
            ),
            ByQuestion::of(pairs.iter().map(|pair| answered(pair.state, pair.decided))),
        ];
        Some(Self {
            cell,
            partner,
            macro_scores: by_question.each_ref().map(ByQuestion::macro_scores),
            by_question,
            drift: Drift::of(pairs.iter().copied())?,
            accuracy: accuracy_before.zip(accuracy_after).map(Into::into),
            ece: metrics::ece_by_state(&after),
            gaps: Gaps::of(&after),
            ece_change: ece_change(&before, &after),
            speedup: metrics::speedup(&timings),
            speedups: Speedups::of(&timings),
            pairs,
        })
    }
}

fn ece_change(before: &[Reliability], after: &[Reliability]) -> Option<Estimate> {
    let states: Vec<_> = before
        .iter()
        .zip(after)
        .filter(|(a, b)| a.ece().or(b.ece()).is_some())
        .collect();
    let sum = |states: &[Reliability]| {
        states
            .iter()
            .fold(Reliability::default(), |all, &state| all + state)
    };
    let (all_before, all_after) = (sum(before), sum(after));
    let change = |before: Reliability, after: Reliability| Some(after.ece()? - before.ece()?);
    let without_each = states
        .iter()
        .filter_map(|&(&before, &after)| change(all_before - before, all_after - after));
    Some(metrics::jackknife(
        change(all_before, all_after)?,
        states.len(),
        without_each,
    ))
}
