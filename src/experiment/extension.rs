//! Hands a run's rows to a larger study, so that only what is new is computed.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Study;
use super::schedule::Stage;
use crate::dataset::Row;
use crate::observer;
use crate::record::key::{self, MODEL, PREPARATION, SPEC};
use crate::record::{
    CellId, Entry, Journal, JournalWriter, Manifest, Measurement, Prepared, earlier, hidden,
};
use crate::results::fitted::PROBES_FILE;
use crate::spec::{Cell, Depths, Layer, Probe, WeightsName};

/// How the rows of a run fit into a study that holds all of it.
pub struct Extension<'a> {
    study: &'a Study,
    /// The first cell of each of the run's inferences, to all the cells that share it in the study.
    groups: HashMap<CellId, Vec<CellId>>,
    /// The run's names for its models, to the study's.
    models: HashMap<WeightsName, WeightsName>,
    /// How many states the run timed.
    timed_states: usize,
}

impl<'a> Extension<'a> {
    /// None unless `new`, which describes `study`, has every state, cell and repeat of `old`, on
    /// the same grounds. A server may have changed since, so its run is never extended.
    pub fn of(study: &'a Study, old: &Manifest, new: &Manifest) -> Option<Self> {
        let (old_grounds, new_grounds) = (old.grounds.as_ref()?, new.grounds.as_ref()?);
        let fits = new.capabilities().is_fingerprinted
            && key::changes(old, new)
                .iter()
                .all(|part| [SPEC, MODEL, PREPARATION].contains(part))
            && old_grounds.settings == new_grounds.settings
            && old_grounds
                .wordings
                .iter()
                .all(|(name, hash)| new_grounds.wordings.get(name) == Some(hash))
            && old_grounds
                .preparations
                .is_subset(&new_grounds.preparations)
            && (old.preparation_states == new.preparation_states
                || !study.reserve.has_left_rows_out())
            && old.states <= new.states
            && old.timed_states <= new.timed_states
            && old.repeats <= new.repeats;
        let models = fits.then(|| same_models(old, new))??;

        let ids: HashMap<&Cell, CellId> = new.cells.iter().zip((0..).map(CellId)).collect();
        let find = |cell: &Cell| {
            let cell = cell.with_weights(models.get(&cell.weights())?.clone());
            // `questions: all` is recorded as a count for as long as every state has as many.
            let has_that_many = |row: &Row| Some(row.request.questions().len()) == cell.questions;
            let as_all = || {
                ids.get(&Cell {
                    questions: None,
                    ..cell.clone()
                })
                .filter(|_| study.rows[..old.states].iter().all(has_that_many))
            };
            ids.get(&cell).or_else(as_all).copied()
        };
        let places = old
            .cells
            .iter()
            .map(find)
            .collect::<Option<Vec<CellId>>>()?;

        let (old_stages, new_stages) = (Stage::all(&old.cells), Stage::all(&new.cells));
        let new_groups = new_stages.iter().flat_map(Stage::groups);
        let group_of: HashMap<_, _> = new_groups
            .flat_map(|group| group.iter().map(move |&id| (id, group)))
            .collect();
        // A probe that chooses its layer is filed with the deepest, which may now be another.
        let moved = |group: &[CellId]| {
            let fixed = group
                .iter()
                .find(|id| old.cells[id.0].layer != Layer::Best)?;
            Some((group[0], group_of[&places[fixed.0]].to_vec()))
        };
        let groups = old_stages
            .iter()
            .flat_map(Stage::groups)
            .map(moved)
            .collect::<Option<_>>()?;
        Some(Self {
            study,
            groups,
            models,
            timed_states: old.timed_states,
        })
    }

    /// Turns the run in `folder` into the start of `new`. A kill leaves it as it was, or for
    /// [`finish`] to complete.
    pub fn apply(&self, folder: &Path, journal: &mut JournalWriter, new: &Manifest) -> Result<()> {
        let staging = empty_staging(folder)?;
        let mut staged = JournalWriter::lock(&staging)?;
        let (hidden_rows, probed) = (self.stage_hidden_rows(folder, &staging)?, self.probed());
        let has_hidden_rows = |row: &Measurement| {
            let key = |question| (row.cells[0], row.state, question);
            row.answers.iter().all(|answer| {
                answer
                    .hidden_crc
                    .is_some_and(|sum| hidden_rows.contains(&(key(answer.question), sum)))
            })
        };
        let is_of_use = |row: &Measurement| {
            let is_newly_timed = (self.timed_states..new.timed_states).contains(&row.state.0);
            !is_newly_timed
                && (has_hidden_rows(row) || !row.cells.iter().any(|id| probed.contains(id)))
        };

        self.study
            .state_records()
            .try_for_each(|record| staged.append(&Entry::State(record?)))?;
        let (mut entries, mut leaves_rows_out) = (journal.entries::<Entry>()?, false);
        for entry in &mut entries {
            match self.moved(entry?)? {
                Entry::State(_) => {}
                Entry::Measurement(row) if !is_of_use(&row) => leaves_rows_out = true,
                entry => staged.append(&entry)?,
            }
        }
        if leaves_rows_out || !entries.damaged.is_empty() {
            let copy = earlier::keep(folder, Manifest::FILE)?;
            observer::notice(format!(
                "some requests must be run again; the old journal is kept in {}",
                copy.display()
            ));
        }
        drop(staged);
        new.write(&staging)?;
        finish(folder, journal)
    }

    /// `entry`, under the study's cells and names.
    fn moved(&self, entry: Entry) -> Result<Entry> {
        let regrouped = |cells: &[CellId]| {
            let cells = cells.first().and_then(|first| self.groups.get(first));
            cells
                .cloned()
                .context("a line of the journal does not fit the run; restore the folder")
        };
        let regroup = |row: Measurement| {
            anyhow::Ok(Measurement {
                cells: regrouped(&row.cells)?,
                ..row
            })
        };
        Ok(match entry {
            Entry::Measurement(row) => Entry::Measurement(regroup(row)?),
            Entry::Retiming(row) => Entry::Retiming(regroup(row)?),
            Entry::Prepared(record) => Entry::Prepared(Prepared {
                cells: regrouped(&record.cells)?,
                ..record
            }),
            Entry::Load(load) => {
                let name = self
                    .models
                    .get(&load.weights())
                    .cloned()
                    .unwrap_or_else(|| load.weights());
                Entry::Load(load.renamed(name))
            }
            other => other,
        })
    }

    /// Copies the hidden rows under their new cells, and gives each one's key and checksum.
    fn stage_hidden_rows(
        &self,
        folder: &Path,
        staging: &Path,
    ) -> Result<HashSet<(hidden::HiddenKey, u32)>> {
        let mut rows = HashSet::new();
        if folder.join(hidden::FILE).exists() {
            let mut file = hidden::Writer::open(staging)?;
            hidden::scan(folder, |(cell, state, question), row| {
                let Some(group) = self.groups.get(&cell) else {
                    return Ok(());
                };
                rows.insert(((group[0], state, question), hidden::checksum(&row)));
                file.append((group[0], state, question), &row)
            })?;
        }
        Ok(rows)
    }

    /// The study's cells whose hidden rows a probe reads.
    fn probed(&self) -> HashSet<CellId> {
        let (cells, depths) = (&self.study.cells, Depths::new(&self.study.cells));
        let probes = cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| cell.probe != Probe::None);
        let read = probes.flat_map(|(id, cell)| {
            if cell.layer == Layer::Best {
                depths.of(cell)
            } else {
                vec![id]
            }
        });
        read.map(CellId).collect()
    }
}

/// Pairs each of `old`'s models with one of `new`'s that has the same content, by name where there
/// are several.
fn same_models(old: &Manifest, new: &Manifest) -> Option<HashMap<WeightsName, WeightsName>> {
    let mut free = Vec::from_iter(&new.models);
    let pairs = old.models.iter().map(|model| {
        let alike = (0..free.len()).filter(|&place| free[place].fingerprint == model.fingerprint);
        let place = alike.min_by_key(|&place| free[place].weights() != model.weights())?;
        Some((model.weights(), free.remove(place).weights()))
    });
    pairs.collect()
}

/// The place where the files that are to replace those of `folder` are prepared.
pub fn empty_staging(folder: &Path) -> Result<PathBuf> {
    let staging = folder.join(Manifest::STAGING);
    if staging.exists() {
        fs::remove_dir_all(&staging)
            .with_context(|| format!("cannot clear {}", staging.display()))?;
    }
    Ok(staging)
}

/// Whether an extension of `folder` is prepared, and its files are not all in place.
pub fn is_under_way(folder: &Path) -> bool {
    Manifest::exists(&folder.join(Manifest::STAGING))
}

/// Puts the prepared files in place, the manifest last. Each step may be taken twice.
pub fn finish(folder: &Path, journal: &mut JournalWriter) -> Result<()> {
    let staging = folder.join(Manifest::STAGING);
    journal.rewrite(Journal::<Entry>::open(&staging)?)?;
    let replace = || {
        if folder.join(PROBES_FILE).exists() {
            fs::remove_file(folder.join(PROBES_FILE))?;
        }
        for file in [hidden::FILE, Manifest::FILE]
            .into_iter()
            .filter(|file| staging.join(file).exists())
        {
            fs::rename(staging.join(file), folder.join(file))?;
        }
        fs::remove_dir_all(&staging)
    };
    replace().with_context(|| {
        format!(
            "cannot extend {}; the same command goes on once that is fixed",
            folder.display()
        )
    })
}
