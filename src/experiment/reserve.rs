//! The rows on which topologies are prepared and margins are tuned. No cell is judged on them.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, ensure};

use crate::dataset::{Row, sha256};
use crate::observer;
use crate::spec::{Source, Spec};

const ROWS_FOR_EACH_FILE: usize = 32;
/// Two to average, and one to try the means on.
const FEWEST_ROWS: usize = 3;

#[derive(Default)]
pub struct Reserve {
    rows: Vec<Row>,
    /// How many drawn rows have the group or the state of one of these.
    akin: usize,
}

impl Reserve {
    /// The most rows that `spec` can set aside.
    pub fn most(spec: &Spec) -> usize {
        spec.preparation_states
            .map_or(ROWS_FOR_EACH_FILE * spec.dataset.len(), usize::from)
    }

    /// How many of the `available` rows it does set aside.
    pub fn size(spec: &Spec, source: &Source, available: usize) -> Result<usize> {
        let room = available - spec.states.map_or(1, usize::from).min(available);
        let usual = Self::most(spec).min(available / 3).max(FEWEST_ROWS);
        let size = spec
            .preparation_states
            .map_or(usual.min(room.max(FEWEST_ROWS)), usize::from);
        if size < FEWEST_ROWS {
            return Err(source.error("preparation_states", format!("give at least {FEWEST_ROWS}")));
        }
        if size > room {
            let (key, cure) = match (spec.preparation_states, spec.states) {
                (Some(_), _) => ("preparation_states", "lower it or states"),
                (None, Some(_)) => ("states", "lower it, or leave it out for all the others"),
                (None, None) => ("dataset", "add rows"),
            };
            let why = format!(
                "frozen and recheck: auto need {size} rows of their own beside the states that are judged, and the dataset has {available} in all; {cure}"
            );
            return Err(source.error(key, why));
        }
        Ok(size)
    }

    /// Takes whatever is akin to `rows` out of `judged`.
    pub fn new(mut rows: Vec<Row>, judged: &mut Vec<Row>) -> Result<Self> {
        if rows.is_empty() {
            return Ok(Self::default());
        }
        let marks = |row: &Row| {
            let group = row.group.clone().map(|group| (true, group));
            group
                .into_iter()
                .chain([(false, row.request.state().key())])
        };
        let mut taken = HashSet::new();
        rows.retain(|row| marks(row).fold(true, |is_new, mark| taken.insert(mark) & is_new));
        let akin = judged.extract_if(.., |row| marks(row).any(|mark| taken.contains(&mark)));
        let akin = akin.count();
        ensure!(
            !judged.is_empty(),
            "every state has the group or the text of a preparation state, so none is left to judge; add other rows"
        );
        let left_out = match akin {
            0 => String::new(),
            count => format!(", and {count} more with their groups or texts are left out"),
        };
        observer::notice(format!(
            "{} rows are set aside for preparation{left_out}",
            rows.len()
        ));
        Ok(Self { rows, akin })
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Whether the states are other than those that a study with no preparation draws.
    pub fn has_left_rows_out(&self) -> bool {
        self.akin > 0
    }

    /// The hash of each row's state, by its id.
    pub fn hashes(&self) -> Result<BTreeMap<String, String>> {
        self.rows
            .iter()
            .map(|row| Ok((row.id.clone(), sha256(row.request.state())?)))
            .collect()
    }

    /// The half that `frozen` averages, and the half on which windows and margins are tried.
    pub fn halves(&self) -> (&[Row], &[Row]) {
        self.rows.split_at(self.rows.len().div_ceil(2))
    }
}
