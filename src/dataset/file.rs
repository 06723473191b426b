//! Reads a file's rows, and draws a study's states from them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Mapping, Row, Seed, format, sha256};
use crate::decision::Question;

/// Which rows a study takes, and what it adds to each.
#[derive(Debug, Clone)]
pub struct Draw {
    pub seed: Seed,
    /// The most that any one file can give.
    pub states: usize,
    /// The most that any one file can give for preparation. They are its last in the seeded order.
    pub spare: usize,
    pub companions: Arc<[Question]>,
}

/// One file: the rows that may be drawn, and as little of the others as checking and hashing it
/// takes.
#[derive(Debug)]
pub struct Dataset {
    draw: Draw,
    /// By their seeded rank, and then their place in the file.
    drawn: BTreeMap<(u64, usize), Row>,
    /// The last of the others, in the same order.
    spare: BTreeMap<(u64, usize), Row>,
    /// Each row's id and origin.
    ids: Vec<(String, String)>,
    hashes: Vec<String>,
    /// The rows that are left out because their state is empty.
    pub empty_states: usize,
    /// The labels that the file has a place for, and does not give.
    pub missing_labels: usize,
}

impl Dataset {
    pub fn new(draw: &Draw) -> Self {
        let (drawn, ids, hashes) = Default::default();
        Self {
            draw: draw.clone(),
            drawn,
            spare: BTreeMap::new(),
            ids,
            hashes,
            empty_states: 0,
            missing_labels: 0,
        }
    }

    /// Reads the file at `path`, which messages call `name`. Rows without ids are numbered after
    /// `prefix`.
    pub fn read(
        path: &Path,
        name: &str,
        mapping: &Mapping,
        prefix: &str,
        draw: &Draw,
    ) -> Result<Self> {
        let records = format::read(path, name, &mapping.wanted())?;
        let mut dataset = Self::new(draw);
        mapping.fill(
            &mut dataset,
            name,
            &records,
            (prefix, path.parent().unwrap_or(path)),
        )?;
        Ok(dataset)
    }

    pub fn push(&mut self, row: Row) -> Result<()> {
        let row = Row {
            companions: self.draw.companions.clone(),
            ..row
        };
        self.hashes.push(sha256(&row.content())?);
        self.ids.push((row.id.clone(), row.origin.clone()));
        self.drawn.insert(
            (self.draw.seed.of("states").rank(&row.id), self.ids.len()),
            row,
        );
        if self.drawn.len() > self.draw.states {
            self.spare.extend(self.drawn.pop_last());
        }
        if self.spare.len() > self.draw.spare {
            self.spare.pop_first();
        }
        Ok(())
    }

    /// How many rows it has, drawn or not.
    pub fn rows(&self) -> usize {
        self.ids.len()
    }

    /// A hash of the rows, whatever their spacing and line endings.
    pub fn sha256(&self) -> Result<String> {
        Ok(sha256(&self.hashes)?)
    }
}

/// Takes `count` rows from the ends of the files, in turn.
pub fn set_aside(datasets: &mut [Dataset], count: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for _ in 0..count {
        for Dataset { drawn, spare, .. } in &mut *datasets {
            if rows.len() < count {
                rows.extend(
                    spare
                        .pop_last()
                        .or_else(|| drawn.pop_last())
                        .map(|(_, row)| row),
                );
            }
        }
    }
    rows
}

/// The drawn rows in a seeded order that takes the files in turn, so that any first N are an even
/// sample of them.
pub fn sample(datasets: Vec<Dataset>) -> Result<Vec<Row>> {
    let mut origins = HashMap::new();
    for (id, origin) in datasets.iter().flat_map(|dataset| &dataset.ids) {
        if let Some(first) = origins.insert(id, origin) {
            let cure = "give each row its own, or number the rows, with `columns: {id: \"\"}`";
            bail!("{origin}: the id {id:?} is repeated from {first}; {cure}");
        }
    }
    let mut turns = Vec::from_iter(
        datasets
            .into_iter()
            .flat_map(|dataset| dataset.drawn.into_values().enumerate()),
    );
    turns.sort_by_key(|(turn, _)| *turn);
    Ok(turns.into_iter().map(|(_, row)| row).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn drawn(files: &[(char, usize)], seed: u64, states: usize) -> Vec<String> {
        let row = |id| json!({"id": id, "state": "s", "questions": {"q": {"type": "noul", "instructions": "Is it?"}}});
        let datasets = files.iter().map(|&(file, rows)| {
            let mut dataset = Dataset::new(&Draw {
                seed: Seed::new(seed),
                states,
                spare: 0,
                companions: Arc::default(),
            });
            for n in 0..rows {
                dataset
                    .push(Row::from_wire(&row(format!("{file}{n}")), String::new()).unwrap())
                    .unwrap();
            }
            dataset
        });
        sample(datasets.collect())
            .unwrap()
            .into_iter()
            .map(|row| row.id)
            .collect()
    }

    fn ids(files: &[(char, usize)], seed: u64) -> Vec<String> {
        drawn(files, seed, usize::MAX)
    }

    #[test]
    fn files_take_turns_until_they_run_out() {
        let files: String = ids(&[('a', 4), ('b', 1), ('c', 2)], 0)
            .iter()
            .map(|id| &id[..1])
            .collect();
        assert_eq!(files, "abcacaa");
    }

    #[test]
    fn the_seed_decides_the_sample() {
        // Python: sorted by the first 8 bytes, little-endian, of sha256(sha256(bytes(8) +
        // b"states")[:8] + id).
        assert_eq!(ids(&[('a', 5)], 0), ["a4", "a1", "a2", "a0", "a3"]);
        assert_eq!(drawn(&[('a', 5)], 0, 2), ["a4", "a1"]);
        assert_ne!(ids(&[('a', 5)], 1), ids(&[('a', 5)], 0));
    }
}
