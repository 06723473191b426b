//! Everything that is learned from recorded decisions. A question takes the narrowest fit that had
//! examples enough.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::example::{Example, Labelled, Pool, answers, log_probabilities};
use super::map::Map;
use super::probe::{self, Trained};
use super::{Calibration, Debias, Probe, platt};
use crate::decision::{Distribution, Scope};

const PRIOR_POOLS: [Pool; 2] = [Pool::Question, Pool::Size];
const MAP_POOLS: [Pool; 4] = [Pool::Question, Pool::Names, Pool::Type, Pool::All];
const PRIOR_NEEDS: usize = 8;
const ANSWERS: &str = "different right answers";

/// What to fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Method {
    prior: bool,
    calibration: Calibration,
    probe: Probe,
}

impl Method {
    /// Any debiasing but the prior is already in the recorded scores.
    pub fn new(debias: Debias, calibration: Calibration, probe: Probe) -> Self {
        Self {
            prior: debias == Debias::Prior,
            calibration,
            probe,
        }
    }

    /// Whether there is anything to fit.
    pub fn fits(self) -> bool {
        self.prior || self.calibration != Calibration::None || self.probe != Probe::None
    }
}

/// The fits, by the name of their pool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    layer: Option<usize>,
    /// The log of each label's mean probability.
    priors: BTreeMap<String, Vec<f64>>,
    maps: BTreeMap<String, Map>,
    probes: BTreeMap<String, Trained>,
}

impl Fit {
    /// Under a probe, every reading needs its hidden row.
    pub fn new(examples: &[&Example], method: Method) -> Result<Self, TooFew> {
        let labelled: Vec<&Example> = examples
            .iter()
            .copied()
            .filter(|example| example.label().is_some())
            .collect();
        let (mut fit, mut calibration) = (Self::default(), method.calibration);
        if method.probe != Probe::None {
            let (layer, probes) = probe::train(&labelled, method.probe, calibration)?;
            (fit.layer, fit.probes) = (Some(layer), probes);
            // Other questions get the model's own head at that layer, which is never left with less
            // than a temperature.
            calibration = calibration.max(Calibration::Temperature);
        }
        if method.prior {
            fit.priors = fit.priors_of(examples)?;
        }
        if calibration != Calibration::None {
            fit.maps = fit.maps_of(&labelled, calibration)?;
        }
        Ok(fit)
    }

    /// The layer that the probes read.
    pub fn layer(&self) -> Option<usize> {
        self.layer
    }

    /// The fitted answer to one of the examples that this could have been fitted on.
    pub fn apply(&self, example: &Example) -> Distribution {
        self.try_apply(example)
            .expect("a fit suits the pools that it was made for")
    }

    /// The same for a fit that was read from a file, and may be damaged.
    pub fn try_apply(&self, example: &Example) -> Option<Distribution> {
        let scores = match self.probes.get(&Pool::Question.key(example)) {
            Some(probe) => probe.scores(example.reading(self.layer).hidden.as_deref()?),
            None => {
                let logs = self.debiased(example);
                find(&self.maps, &MAP_POOLS, example)
                    .map(|(_, map)| map.apply(&logs))
                    .unwrap_or(logs)
            }
        };
        Distribution::from_log_scores(&scores, 1.0)
            .ok()
            .filter(|_| scores.len() == example.options.len())
    }

    /// Whose fit `example` gets.
    pub fn scope(&self, example: &Example) -> Scope {
        let probe = find(&self.probes, &[Pool::Question], example).map(|found| found.0);
        let map = || find(&self.maps, &MAP_POOLS, example).map(|found| found.0);
        let prior = || find(&self.priors, &PRIOR_POOLS, example).map(|found| found.0);
        probe
            .or_else(map)
            .or_else(prior)
            .map_or(Scope::None, Pool::scope)
    }

    fn raw(&self, example: &Example) -> Vec<f64> {
        log_probabilities(example.reading(self.layer).log_scores.iter().copied())
    }

    fn debiased(&self, example: &Example) -> Vec<f64> {
        let mut logs = self.raw(example);
        let Some((_, prior)) = find(&self.priors, &PRIOR_POOLS, example) else {
            return logs;
        };
        example
            .by_label()
            .zip(prior)
            .for_each(|(option, prior)| logs[option] -= prior);
        log_probabilities(logs)
    }

    fn priors_of(&self, examples: &[&Example]) -> Result<BTreeMap<String, Vec<f64>>, TooFew> {
        let pools: Vec<_> = PRIOR_POOLS
            .iter()
            .flat_map(|pool| pool.split(examples))
            .collect();
        let supply = pools
            .iter()
            .map(|(_, members)| (members.len(), PRIOR_NEEDS));
        TooFew::check(
            "the prior",
            "decisions of one type and number of options",
            supply,
            PRIOR_NEEDS,
        )?;
        let prior = |members: &[&Example]| {
            let mut sums = vec![0.0; members[0].options.len()];
            for example in members {
                let logs = self.raw(example);
                sums.iter_mut()
                    .zip(example.by_label())
                    .for_each(|(sum, option)| *sum += logs[option].exp());
            }
            log_probabilities(sums.into_iter().map(f64::ln))
        };
        let enough = pools
            .into_iter()
            .filter(|(_, members)| members.len() >= PRIOR_NEEDS);
        Ok(enough
            .map(|(key, members)| (key, prior(&members)))
            .collect())
    }

    fn maps_of(
        &self,
        labelled: &[&Example],
        calibration: Calibration,
    ) -> Result<BTreeMap<String, Map>, TooFew> {
        // A vector belongs to its options' names, so the pools that mix names get a temperature in
        // its place.
        let (widest, of, mixed) = match calibration {
            Calibration::Vector | Calibration::Platt => (
                Pool::Names,
                "labelled decisions with the same options",
                Calibration::Temperature,
            ),
            _ => (Pool::All, "labelled decisions", calibration),
        };
        let (what, mut pools) = (format!("{calibration} calibration"), widest.split(labelled));
        let needs = |members: &Vec<&Example>| {
            (
                members.len(),
                calibration.labels_needed(members[0].options.len()),
            )
        };
        TooFew::check(
            &what,
            of,
            pools.values().map(needs),
            calibration.labels_needed(2),
        )?;
        pools.retain(|_, members| needs(members).0 >= needs(members).1);
        let variety = |members: &Vec<&Example>| {
            (
                answers(members),
                calibration.answers_needed(members[0].options.len()),
            )
        };
        TooFew::check_answers(&what, pools.values().map(variety))?;

        let rows = |members: &[&Example]| -> Vec<Labelled> {
            members
                .iter()
                .filter_map(|example| Some((self.debiased(example), example.label()?)))
                .collect()
        };
        let mut maps = BTreeMap::new();
        for pool in MAP_POOLS
            .into_iter()
            .filter(|&pool| pool != Pool::Names || widest == Pool::Names)
        {
            let calibration = match pool {
                Pool::Type | Pool::All => mixed,
                Pool::Question if calibration == Calibration::Platt => continue,
                _ => calibration,
            };
            for (key, members) in pool.split(labelled) {
                let Some(map) = Map::new(calibration, &rows(&members)) else {
                    continue;
                };
                maps.insert(key, map);
                if calibration == Calibration::Platt {
                    let questions = Pool::Question
                        .split(&members)
                        .into_iter()
                        .map(|(key, own)| (key, rows(&own)));
                    maps.extend(platt::by_question(questions.collect()));
                }
            }
        }
        Ok(maps)
    }
}

fn find<'a, T>(
    fits: &'a BTreeMap<String, T>,
    pools: &[Pool],
    example: &Example,
) -> Option<(Pool, &'a T)> {
    pools
        .iter()
        .find_map(|&pool| Some((pool, fits.get(&pool.key(example))?)))
}

/// No pool had examples enough.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TooFew {
    what: String,
    of: &'static str,
    found: usize,
    needed: usize,
    folds: Option<usize>,
}

impl TooFew {
    /// `supply` is what each pool has and needs, and `least` is the need where there is no pool.
    pub(super) fn check(
        what: &str,
        of: &'static str,
        supply: impl Iterator<Item = (usize, usize)>,
        least: usize,
    ) -> Result<(), Self> {
        let (found, needed) = supply
            .min_by_key(|&(found, needed)| needed.saturating_sub(found))
            .unwrap_or((0, least));
        if found >= needed {
            Ok(())
        } else {
            Err(Self {
                what: what.into(),
                of,
                found,
                needed,
                folds: None,
            })
        }
    }

    /// `variety` is how many different options were right in each pool, and how many must have
    /// been.
    pub(super) fn check_answers(
        what: &str,
        variety: impl Iterator<Item = (usize, usize)>,
    ) -> Result<(), Self> {
        Self::check(what, ANSWERS, variety, 2)
    }

    /// The same shortage in a run that holds out one of `folds` folds.
    pub fn out_of(self, folds: usize) -> Self {
        Self {
            folds: Some(folds),
            ..self
        }
    }
}

impl fmt::Display for TooFew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            what,
            of,
            found,
            needed,
            folds,
        } = self;
        write!(f, "{what} needs {needed} {of} to fit on, and has {found}")?;
        folds.map_or(Ok(()), |folds| {
            write!(f, " with one fold of {folds} held out; ")?;
            match *of {
                ANSWERS => write!(f, "give the run several states for each answer"),
                _ => write!(
                    f,
                    "give the run {} or more",
                    (needed * folds).div_ceil(folds - 1)
                ),
            }
        })
    }
}

impl std::error::Error for TooFew {}
