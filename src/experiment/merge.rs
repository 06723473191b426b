//! Joins the shards of a study into one run.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::slice::from_ref;

use anyhow::{Context, Result, bail, ensure};

use super::settle::Watch;
use super::{OtherRun, folder};
use crate::dataset::sha256;
use crate::record::key::{self, MACHINE, SHARD};
use crate::record::{Entry, Hold, Journal, Load, Manifest, Measurement, Merged, Shard, hidden};

struct Part<'a> {
    folder: &'a Path,
    manifest: Manifest,
    shard: Shard,
}

/// Writes the run that `folders` make up into `out`. Times are kept from one kind of machine alone:
/// the one that timed the most states.
pub fn merge(folders: &[PathBuf], out: &Path) -> Result<Hold> {
    let mut parts = folders
        .iter()
        .map(|folder| Part::open(folder))
        .collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|part| part.shard.index);
    check_set(&parts)?;
    parts.iter().try_for_each(Part::check_finished)?;
    check_prepared_alike(&parts)?;

    let timed_alike = |part: &&Part| {
        let alike = parts.iter().filter(|other| other.ran_like(part));
        Reverse(alike.map(Part::timed_states).sum::<usize>())
    };
    let host = parts
        .iter()
        .min_by_key(timed_alike)
        .context("name the shards' folders")?;
    let untimed = parts
        .iter()
        .filter(|part| !part.ran_like(host) && part.timed_states() > 0);
    let merged = Merged {
        hardware: parts
            .iter()
            .map(|part| part.manifest.hardware.clone())
            .collect(),
        untimed: untimed.map(|part| part.shard.index).collect(),
    };
    let mut manifest = Manifest {
        shard: None,
        merged: Some(merged),
        ..host.manifest.clone()
    };
    manifest.key.insert(
        SHARD.to_owned(),
        sha256(&Vec::from_iter(parts.iter().map(|part| &part.manifest.key)))?,
    );

    let (mut journal, mut manifest) = folder::claim(out, manifest, OtherRun::Refuse, None)?;
    copy_hidden(&parts, out)?;
    let (mut states, mut responders) = (HashSet::new(), BTreeSet::new());
    let mut prepared = HashSet::new();
    let entries = parts
        .iter()
        .flat_map(|part| part.entries(&manifest, part.ran_like(host)));
    // Every shard lists all the states.
    let is_new = |entry: &Result<Entry>| match entry {
        Ok(Entry::State(record)) => states.insert(record.state),
        Ok(Entry::Responder(responder)) => responders.insert(responder.clone()),
        Ok(Entry::Prepared(record)) => prepared.insert(record.cells.clone()),
        _ => true,
    };
    journal.rewrite(entries.filter(is_new))?;
    if let Some(watch) = Watch::of(&manifest, from_ref(&manifest.gate), journal.entries()?)? {
        manifest.stopped = watch.stops()?;
        manifest.write(out)?;
    }
    journal.into_hold()
}

fn check_set(parts: &[Part]) -> Result<()> {
    let Some(first) = parts.first() else {
        return Ok(());
    };
    for (earlier, part) in parts.iter().zip(&parts[1..]) {
        let (one, other) = (earlier.folder.display(), part.folder.display());
        let mut changes = key::changes(&earlier.manifest, &part.manifest);
        changes.retain(|change| ![SHARD, MACHINE].contains(change));
        let (a, b) = (&earlier.manifest, &part.manifest);
        let judging = [
            ("folds", a.folds != b.folds),
            ("target_error", a.target_error != b.target_error),
            ("gate", a.gate != b.gate),
            ("baseline", a.spec["baseline"] != b.spec["baseline"]),
            ("stop", a.stop != b.stop),
        ];
        changes.extend(
            judging
                .into_iter()
                .filter_map(|(key, differs)| differs.then_some(key)),
        );
        ensure!(
            changes.is_empty(),
            "{one} and {other} are not of one study: they differ in {}",
            changes.join(" and ")
        );
        let (mine, theirs) = (earlier.shard, part.shard);
        ensure!(
            mine.count == theirs.count,
            "{one} is shard {mine} and {other} is {theirs}; run all with the same N"
        );
        ensure!(
            mine != theirs,
            "shard {mine} is given twice, as {one} and {other}; leave one out"
        );
    }
    let count = first.shard.count;
    let missing = (1..=count).filter(|&index| {
        parts
            .binary_search_by_key(&index, |part| part.shard.index)
            .is_err()
    });
    match &Vec::from_iter(missing.map(|index| Shard { index, count }.to_string()))[..] {
        [] => Ok(()),
        [one] => {
            bail!("shard {one} is missing; run it with --shard {one}, and name its folder too")
        }
        many => bail!(
            "shards {} are missing; run each with --shard, and name their folders too",
            many.join(", ")
        ),
    }
}

/// Every shard prepares for itself, and another machine may round its way to other choices.
fn check_prepared_alike(parts: &[Part]) -> Result<()> {
    let mut choices = HashMap::new();
    for part in parts {
        for entry in Journal::<Entry>::open(part.folder)? {
            let Entry::Prepared(record) = entry? else {
                continue;
            };
            let own = (
                record.frozen.map(|frozen| frozen.live),
                record.tuning.map(|tuning| tuning.margin),
            );
            let (first, theirs) = choices
                .entry(record.cells)
                .or_insert((part.shard, own.clone()));
            ensure!(
                *theirs == own,
                "shards {first} and {} picked other windows or margins; run them on one kind of machine, or give window, share and recheck as numbers",
                part.shard
            );
        }
    }
    Ok(())
}

/// Adds the rows that `out` lacks. It keeps those that it has, which the shards may have lost
/// since.
fn copy_hidden(parts: &[Part], out: &Path) -> Result<()> {
    let mut holders = parts
        .iter()
        .filter(|part| part.folder.join(hidden::FILE).exists())
        .peekable();
    if holders.peek().is_none() {
        return Ok(());
    }
    let mut held = HashMap::new();
    hidden::scan(out, |key, row| {
        held.insert(key, hidden::checksum(&row));
        Ok(())
    })?;
    let mut file = hidden::Writer::open(out)?;
    let mut add = |key, row: Vec<f32>| match held.get(&key) == Some(&hidden::checksum(&row)) {
        true => Ok(()),
        false => file.append(key, &row),
    };
    holders.try_for_each(|part| hidden::scan(part.folder, &mut add).map(drop))
}

impl<'a> Part<'a> {
    fn open(folder: &'a Path) -> Result<Self> {
        let manifest = Manifest::read(folder)?;
        let whole = || {
            format!(
                "{} is no shard; merge takes folders that `run --shard I/N` wrote",
                folder.display()
            )
        };
        Ok(Self {
            folder,
            shard: manifest.shard.with_context(whole)?,
            manifest,
        })
    }

    fn ran_like(&self, other: &Self) -> bool {
        self.manifest.key.get(MACHINE) == other.manifest.key.get(MACHINE)
    }

    fn timed_states(&self) -> usize {
        Shard::share(Some(self.shard), self.manifest.timed_states)
    }

    fn check_finished(&self) -> Result<()> {
        let (shard, folder, all) = (self.shard, self.folder.display(), self.manifest.requests());
        let mut journal: Journal = Journal::open(self.folder)?;
        let (mut done, mut states) = (0, 0);
        for entry in &mut journal {
            let entry = entry?;
            done += entry.requests();
            states += usize::from(matches!(entry, Entry::State(_)));
        }
        if let Some(line) = journal.damaged.first() {
            bail!(
                "line {line} of the journal of shard {shard} in {folder} is damaged; run it \
                 again, which redoes that alone"
            );
        }
        let is_finished = done == all && states == self.manifest.states;
        ensure!(
            is_finished,
            "shard {shard} in {folder} is unfinished, with {done} of {all} requests; run it again"
        );
        Ok(())
    }

    /// Its journal, as it goes into the `whole` run's.
    fn entries(&self, whole: &Manifest, keeps_times: bool) -> impl Iterator<Item = Result<Entry>> {
        // Machines may hold one model under different paths.
        let rename = move |load: Load| {
            let mut cells = self.manifest.cells.iter().zip(&whole.cells);
            match cells.find(|(own, _)| own.weights() == load.weights()) {
                Some((_, cell)) => load.renamed(cell.weights()),
                None => load,
            }
        };
        let (journal, failure) = Journal::open(self.folder)
            .map_or_else(|why| (None, Some(Err(why))), |own| (Some(own), None));
        failure
            .into_iter()
            .chain(journal.into_iter().flatten())
            .map(move |entry| {
                Ok(match entry? {
                    Entry::Measurement(row) => Entry::Measurement(Measurement {
                        timing: row.timing.filter(|_| keeps_times),
                        ..row
                    }),
                    Entry::Retiming(row) => Entry::Retiming(Measurement {
                        timing: row.timing.filter(|_| keeps_times),
                        ..row
                    }),
                    Entry::Load(load) => Entry::Load(rename(load)),
                    other => other,
                })
            })
    }
}
