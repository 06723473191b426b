//! Replaces the answers of each cell that fits something with what fits to the other folds make of
//! them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::{Decided, Run};
use crate::calibration::{CrossFit, Example, Reading, folds};
use crate::dataset::{SizeLimit, read_text};
use crate::decision::Distribution;
use crate::prompt::Readout;
use crate::record::{CellId, Scores, StateId, hidden};
use crate::spec::{Cell, Layer, Order, Probe};
use crate::whole::write_whole;

/// What probes made of the hidden rows. It stands in for them where they were not passed on, as in
/// git.
pub const PROBES_FILE: &str = "probes.json";
const NO_HIDDEN_ROWS: &str =
    "its hidden rows are missing or damaged; restore hidden.bin, or run the spec into a new folder";

/// The journal's scores, filed as the hidden rows are.
pub type Recorded = HashMap<hidden::HiddenKey, Scores>;
type Hidden = HashMap<hidden::HiddenKey, Vec<f32>>;

/// How a cell's fits went.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fitting {
    /// Why there are none. The cell then has no decisions, so that raw figures never pass for
    /// fitted ones.
    pub refusal: Option<String>,
    /// The layer that each fold's probe read.
    pub layers: Vec<usize>,
    folds: usize,
}

#[derive(Serialize, Deserialize)]
struct Fitted {
    /// Each decision's state and question, and its probabilities.
    answers: Vec<(StateId, usize, Distribution)>,
    fitting: Fitting,
}

/// A run as it was recorded, with all that fits are trained on.
pub struct Training {
    pub run: Run,
    hidden: Hidden,
}

impl Training {
    pub fn read(folder: &Path) -> Result<Self> {
        let run = Run::unfitted(folder, true)?;
        Ok(Self {
            hidden: run.hidden(folder)?.unwrap_or_default(),
            run,
        })
    }

    /// What a fit of `cell` is trained on, with the units that [`Run::read`] splits into folds.
    pub fn examples(&self, cell: CellId) -> Result<Vec<Example>> {
        Ok(self
            .run
            .examples(cell, &self.hidden)?
            .into_values()
            .collect())
    }
}

impl Run {
    /// The rows that probes read: none if they were not passed on, and an empty set if no cell has
    /// a probe.
    fn hidden(&self, folder: &Path) -> Result<Option<Hidden>> {
        let has_probes = self
            .manifest
            .cells
            .iter()
            .any(|cell| cell.probe != Probe::None);
        let mut rows = if has_probes {
            hidden::read(folder)?
        } else {
            Some(Hidden::new())
        };
        if let Some(rows) = &mut rows {
            rows.retain(|key, row| {
                self.hidden_checksums
                    .get(key)
                    .is_none_or(|&sum| sum == hidden::checksum(row))
            });
        }
        Ok(rows)
    }

    pub(super) fn fit(&mut self, folder: &Path) -> Result<()> {
        let hidden = self.hidden(folder)?;
        let mut saved = if hidden.is_none() {
            self.saved_probes(folder)?
        } else {
            BTreeMap::new()
        };
        let hidden = hidden.unwrap_or_default();
        let fitted = self
            .cell_ids()
            .filter(|&id| self.cell(id).is_fitted() && !self.rows(id).responses.is_empty());
        let fitted = fitted.map(|id| {
            (
                id,
                saved
                    .remove(&id.0)
                    .map_or_else(|| self.out_of_fold(id, &hidden), Ok),
            )
        });
        for (id, fitted) in fitted.collect::<Vec<_>>() {
            let fitting = |why: anyhow::Error| Fitting {
                refusal: Some(why.to_string()),
                ..Fitting::default()
            };
            self.replace(
                id,
                fitted.unwrap_or_else(|why| Fitted {
                    answers: Vec::new(),
                    fitting: fitting(why),
                }),
            );
        }
        self.recorded = None;
        Ok(())
    }

    /// Each fold is answered by a fit to the others, in the original option order where that was
    /// swept: a fit is made once and then frozen, and must not learn the shuffle that it is judged
    /// on.
    fn out_of_fold(&self, id: CellId, hidden: &Hidden) -> Result<Fitted> {
        let (cell, count) = (self.cell(id), self.manifest.folds);
        let original = self
            .find(&Cell {
                option_order: Order::Original,
                ..cell.clone()
            })
            .filter(|&found| found != id);
        let own = self.examples(id, hidden)?;
        let training = original
            .map(|original| self.examples(original, hidden))
            .transpose()?;
        let [examples, training] =
            [&own, training.as_ref().unwrap_or(&own)].map(|all| Vec::from_iter(all.values()));
        let fold_of = folds(self.units(), count, self.manifest.seed);
        let fits = CrossFit::new(&examples, &training, cell.method(), fold_of, count)?;
        let answers = own
            .iter()
            .map(|(&(state, question), example)| (state, question, fits.apply(example)))
            .collect();
        Ok(Fitted {
            answers,
            fitting: Fitting {
                refusal: None,
                layers: fits.layers(),
                folds: count,
            },
        })
    }

    fn examples(&self, id: CellId, hidden: &Hidden) -> Result<BTreeMap<(StateId, usize), Example>> {
        let (cell, depths) = (self.cell(id), self.depths(id));
        let recorded = self.recorded.as_ref().context("the scores were not kept")?;
        let mut examples = BTreeMap::new();
        for (&state, response) in &self.rows(id).responses {
            for decided in response
                .decisions
                .iter()
                .filter(|decided| decided.distribution.is_some())
            {
                let reading = |&depth: &CellId| {
                    let key = self
                        .rows(depth)
                        .source
                        .map(|source| (source, state, decided.question));
                    let log_scores = match key.and_then(|key| recorded.get(&key)) {
                        Some(Scores::Log(scores)) => scores
                            .iter()
                            .map(|score| score / cell.temperature.get())
                            .collect(),
                        Some(Scores::Probabilities(found)) => {
                            found.probabilities().iter().map(|p| p.ln()).collect()
                        }
                        _ => {
                            return Err(anyhow!(
                                "a layer has yet to be run on some state; resume the run"
                            ));
                        }
                    };
                    let row = || {
                        key.and_then(|key| hidden.get(&key))
                            .cloned()
                            .context(NO_HIDDEN_ROWS)
                    };
                    let hidden = (cell.probe != Probe::None).then(row).transpose()?;
                    Ok(Reading {
                        layer: self.depth(self.cell(depth)).unwrap_or(0),
                        log_scores,
                        hidden,
                    })
                };
                let question = &self.state(state).questions[decided.question];
                let example = Example {
                    question: question.sha256.clone(),
                    kind: question.kind,
                    options: question.options.clone(),
                    readings: depths.iter().map(reading).collect::<Result<_>>()?,
                    expected: question.expected,
                    unit: self.state(state).unit,
                    listing: decided
                        .listing
                        .as_deref()
                        .filter(|_| cell.readout == Readout::Letters)
                        .map(Vec::from),
                };
                examples.insert((state, decided.question), example);
            }
        }
        Ok(examples)
    }

    /// A cell for each layer that `id` may read.
    fn depths(&self, id: CellId) -> Vec<CellId> {
        if self.cell(id).layer != Layer::Best {
            return vec![id];
        }
        self.depths
            .of(self.cell(id))
            .into_iter()
            .map(CellId)
            .collect()
    }

    fn replace(&mut self, id: CellId, Fitted { answers, fitting }: Fitted) {
        // The pass of a probe that chooses would stop at its choice, which was timed as a cell of
        // its own.
        let votes = |depth: &CellId| {
            fitting
                .layers
                .iter()
                .filter(|&&at| Some(at) == self.depth(self.cell(*depth)))
                .count()
        };
        let times = self
            .depths(id)
            .into_iter()
            .max_by_key(votes)
            .map(|chosen| self.rows(chosen).times.clone());
        let rows = &mut self.rows[id.0];
        rows.times = times.unwrap_or_default();
        let mut answers: HashMap<_, _> = answers
            .into_iter()
            .map(|(state, at, found)| ((state, at), found))
            .collect();
        rows.responses.retain(|_, _| fitting.refusal.is_none());
        for (&state, response) in &mut rows.responses {
            for decided in &mut response.decisions {
                let (before, distribution) = (
                    Some(Box::new(decided.clone())),
                    answers.remove(&(state, decided.question)),
                );
                *decided = Decided {
                    distribution,
                    before,
                    served: decided.served.map(crate::decision::Served::rescored),
                    ..decided.clone()
                };
            }
        }
        rows.fitting = fitting;
    }

    /// By cell, each saved result that answers exactly the decisions in the journal, in as many
    /// folds.
    fn saved_probes(&self, folder: &Path) -> Result<BTreeMap<usize, Fitted>> {
        let path = folder.join(PROBES_FILE);
        if !path.exists() {
            return Ok(BTreeMap::new());
        }
        let read = || -> Result<BTreeMap<usize, Fitted>> {
            Ok(serde_json::from_str(&read_text(&path, SizeLimit::DATA)?)?)
        };
        let mut saved = read()
            .with_context(|| format!("cannot read {}; restore it, or delete it", path.display()))?;
        saved.retain(|&id, Fitted { answers, fitting }| {
            let shape = |&(state, question, ref found): &(_, _, Distribution)| {
                (state, question, found.probabilities().len())
            };
            id < self.rows.len()
                && fitting.folds == self.manifest.folds
                && answers
                    .iter()
                    .map(shape)
                    .eq(self.answers(CellId(id)).iter().map(shape))
        });
        Ok(saved)
    }

    fn answers(&self, id: CellId) -> Vec<(StateId, usize, Distribution)> {
        let answers = self
            .rows(id)
            .responses
            .iter()
            .flat_map(|(&state, response)| {
                response.decisions.iter().filter_map(move |found| {
                    Some((state, found.question, found.distribution.clone()?))
                })
            });
        answers.collect()
    }

    /// Saves what the probes answered, if `folder` has the hidden rows that they were fitted on.
    pub(super) fn save_probes(&self, folder: &Path) -> Result<()> {
        let probes = self.cell_ids().filter(|&id| {
            self.cell(id).probe != Probe::None && !self.rows(id).responses.is_empty()
        });
        let fitted = |id: CellId| {
            (
                id.0,
                Fitted {
                    answers: self.answers(id),
                    fitting: self.rows(id).fitting.clone(),
                },
            )
        };
        let (saved, path) = (
            probes.map(fitted).collect::<BTreeMap<_, _>>(),
            folder.join(PROBES_FILE),
        );
        if saved.is_empty() || !folder.join(hidden::FILE).exists() {
            return Ok(());
        }
        write_whole(&path, |file| Ok(serde_json::to_writer(file, &saved)?))
    }
}
