//! Trains a head for each question, and chooses its strength and the layer by cross-validation.

mod head;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(super) use head::LinearHead;
use head::TrainingRow;

use super::example::{Example, Labelled, Pool, answers, log_probabilities};
use super::map::Map;
use super::{Calibration, Probe, TooFew, folds, scaling};

const INNER_FOLDS: usize = 5;

/// One question's head, and what turns its scores into probabilities.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trained {
    strength: f64,
    temperature: f64,
    /// Added to the scores. A stored profile lowers with it an option that no training state had.
    shifts: Vec<f64>,
    map: Option<Map>,
    head: LinearHead,
}

/// How one strength did on the states that it was not trained on.
struct Contender {
    strength: f64,
    temperature: f64,
    loss: f64,
    held_out: Vec<Labelled>,
}

impl Probe {
    fn strengths(self) -> [f64; 4] {
        if self == Self::Lda {
            [0.1, 0.3, 0.6, 0.9]
        } else {
            [0.01, 0.1, 1.0, 10.0]
        }
    }
}

impl Trained {
    pub fn scores(&self, hidden: &[f32]) -> Vec<f64> {
        let logs = self.logs(&self.head.scores(hidden));
        self.map
            .as_ref()
            .map(|map| map.apply(&logs))
            .unwrap_or(logs)
    }

    fn logs(&self, scores: &[f64]) -> Vec<f64> {
        log_probabilities(
            scores
                .iter()
                .zip(&self.shifts)
                .map(|(score, shift)| score / self.temperature + shift),
        )
    }

    fn new(
        examples: &[&Example],
        layer: usize,
        probe: Probe,
        calibration: Calibration,
        trial: Contender,
    ) -> Self {
        let Contender {
            strength,
            temperature,
            held_out,
            ..
        } = trial;
        let (rows, options) = (rows(examples, layer), examples[0].options.len());
        let head = LinearHead::fit(probe, &rows, options, &[strength]).remove(0);
        let trained = Self {
            strength,
            temperature,
            shifts: vec![0.0; options],
            map: None,
            head,
        };
        // A head is right on nearly every row that it was trained on, so only held-out scores can
        // calibrate it.
        let held_out: Vec<Labelled> = held_out
            .iter()
            .map(|(scores, right)| (trained.logs(scores), *right))
            .collect();
        Self {
            map: Map::new(calibration, &held_out),
            ..trained
        }
    }
}

/// The layer that suits all questions best, since one pass serves them all, and the head of each
/// that has labels enough.
pub fn train(
    labelled: &[&Example],
    probe: Probe,
    calibration: Calibration,
) -> Result<(usize, BTreeMap<String, Trained>), TooFew> {
    let mut questions = Pool::Question.split(labelled);
    let needed = |options: usize| 30.max(5 * options);
    let supply = questions
        .values()
        .map(|examples| (units(examples).len(), needed(examples[0].options.len())));
    TooFew::check(
        &format!("the {probe} probe"),
        "labelled states of one question",
        supply,
        needed(2),
    )?;
    questions.retain(|_, examples| units(examples).len() >= needed(examples[0].options.len()));
    // A head could never choose an option that it has no example of, however plain the state.
    let variety = |examples: &Vec<&Example>| (answers(examples), examples[0].options.len());
    TooFew::check_answers(
        &format!("the {probe} probe"),
        questions.values().map(variety),
    )?;
    questions.retain(|_, examples| answers(examples) == examples[0].options.len());

    let layers: BTreeSet<usize> = labelled[0]
        .readings
        .iter()
        .map(|reading| reading.layer)
        .collect();
    let trials = |layer| {
        (
            layer,
            questions
                .values()
                .map(|examples| best_trial(examples, layer, probe))
                .collect(),
        )
    };
    let loss = |trials: &Vec<Contender>| trials.iter().map(|trial| trial.loss).sum::<f64>();
    let best = layers
        .into_iter()
        .map(trials)
        .min_by(|a, b| loss(&a.1).total_cmp(&loss(&b.1)));
    let (layer, trials) = best.expect("an example has a reading");
    let heads = questions.into_iter().zip(trials);
    let heads = heads.map(|((key, examples), trial)| {
        (
            key,
            Trained::new(&examples, layer, probe, calibration, trial),
        )
    });
    Ok((layer, heads.collect()))
}

fn best_trial(examples: &[&Example], layer: usize, probe: Probe) -> Contender {
    let (units, strengths) = (units(examples), probe.strengths());
    let fold_of: BTreeMap<_, _> = units
        .iter()
        .zip(folds(units.len(), INNER_FOLDS, 0))
        .collect();
    let score_fold = |fold: usize| -> Vec<Vec<Labelled>> {
        let (held, kept): (Vec<&Example>, Vec<_>) = examples
            .iter()
            .partition(|example| fold_of[&example.unit] == fold);
        let heads = LinearHead::fit(
            probe,
            &rows(&kept, layer),
            examples[0].options.len(),
            &strengths,
        );
        let held = rows(&held, layer);
        heads
            .iter()
            .map(|head| {
                held.iter()
                    .map(|&(hidden, right)| (head.scores(hidden), right))
                    .collect()
            })
            .collect()
    };
    let scored: Vec<_> = (0..INNER_FOLDS).into_par_iter().map(score_fold).collect();
    let trials = strengths.into_iter().enumerate().map(|(index, strength)| {
        let held_out: Vec<Labelled> = scored.iter().flat_map(|fold| fold[index].clone()).collect();
        let temperature = scaling::temperature(&held_out);
        Contender {
            strength,
            temperature,
            loss: scaling::loss(&held_out, temperature).0,
            held_out,
        }
    });
    trials
        .min_by(|a, b| a.loss.total_cmp(&b.loss))
        .expect("there are strengths")
}

fn units(examples: &[&Example]) -> BTreeSet<usize> {
    examples.iter().map(|example| example.unit).collect()
}

fn rows<'a>(examples: &[&'a Example], layer: usize) -> Vec<TrainingRow<'a>> {
    let hidden = |example: &'a Example| {
        example
            .reading(Some(layer))
            .hidden
            .as_deref()
            .expect("a probe has hidden rows")
    };
    examples
        .iter()
        .filter_map(|&example| Some((hidden(example), example.label()?)))
        .collect()
}
