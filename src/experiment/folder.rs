//! Takes hold of a run folder, so that two studies never share one and neither loses its rows.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use super::Study;
use super::extension::{self, Extension};
use super::schedule::Stage;
use crate::dataset::sha256;
use crate::observer;
use crate::record::key::{MACHINE, SPEC, VERSION, changes};
use crate::record::{Entry, JournalWriter, Manifest, earlier, foreign_file};

/// What happens when the folder holds a run of another spec, model, dataset or machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherRun {
    /// For a folder that the user named.
    Refuse,
    /// For a folder that isolab named. The other run moves next door, and moves back when it is run
    /// again.
    SetAside,
}

/// Locks `folder` and writes its manifest, which keeps the id and the model names that earlier rows
/// were written under. A smaller run that `study` holds all of is extended.
pub fn claim(
    folder: &Path,
    mut manifest: Manifest,
    other: OtherRun,
    study: Option<&Study>,
) -> Result<(JournalWriter, Manifest)> {
    if extension::is_under_way(folder) {
        extension::finish(folder, &mut JournalWriter::lock(folder)?)?;
    }
    if other == OtherRun::SetAside {
        check_is_inside_no_run(folder)?;
        let kept = kept_aside(folder, &manifest, study);
        set_aside(
            folder,
            &manifest,
            study,
            kept.as_ref().map(|(worth, _)| *worth),
        )?;
        // Only an empty folder can be removed.
        if let Some((_, kept)) =
            kept.filter(|_| !folder.exists() || std::fs::remove_dir(folder).is_ok())
        {
            rename(JournalWriter::lock(&kept)?, &kept, folder)?;
        }
    }
    if let Some(file) = foreign_file(folder).filter(|_| !Manifest::exists(folder)) {
        bail!(
            "{} holds {file:?} and no run; give --out a new or empty folder",
            folder.display()
        );
    }
    let mut journal = JournalWriter::lock(folder)?;
    match Manifest::exists(folder)
        .then(|| Manifest::read(folder))
        .transpose()?
    {
        None => journal.expect_empty()?,
        Some(old) if is_earlier_replay(&old, &manifest, &journal)? => {
            observer::notice(format!(
                "{} holds the answers of an earlier isolab, which are reported as they are; a new \
                 --out asks again",
                folder.display()
            ));
            return Ok((journal, old));
        }
        Some(old) if old.key != manifest.key => {
            let extension = study.and_then(|study| Extension::of(study, &old, &manifest));
            let extension = extension.ok_or_else(|| refusal(folder, &old, &manifest))?;
            observer::notice(format!(
                "extending {}: only what is new is computed",
                folder.display()
            ));
            manifest.id = old.id;
            extension.apply(folder, &mut journal, &manifest)?;
        }
        // No key can tell whether what is behind an address has changed since.
        Some(old) if !old.capabilities().is_fingerprinted && is_finished(&old, &journal)? => {
            if old.is_replay && other == OtherRun::Refuse {
                observer::notice(
                    "the replay is finished, so the server is asked nothing; a new --out asks it \
                     again",
                );
                return Ok((journal, old));
            }
            let copy = earlier::keep(folder, Manifest::FILE)?;
            journal.clear()?;
            let kept = copy.display();
            observer::notice(format!(
                "a server may have changed, so its finished run is not reused; it is kept as \
                 {kept}"
            ));
        }
        Some(old) => {
            let baseline = manifest
                .cells
                .iter()
                .position(|cell| Some(cell) == manifest.baseline.as_ref());
            manifest = Manifest {
                id: old.id,
                baseline: baseline.and_then(|place| old.cells.get(place).cloned()),
                cells: old.cells,
                models: old.models,
                bases: old.bases,
                ..manifest
            }
        }
    }
    manifest.write(folder)?;
    Ok((journal, manifest))
}

/// Whether the two can differ only in the arithmetic and the machine that gave their answers.
pub fn differ_in_arithmetic(old: &Manifest, new: &Manifest) -> bool {
    changes(old, new)
        .iter()
        .all(|part| [VERSION, MACHINE].contains(part))
}

/// A finished replay gains no answer, so none of two versions can meet in it.
fn is_earlier_replay(old: &Manifest, new: &Manifest, journal: &JournalWriter) -> Result<bool> {
    let is_earlier = changes(old, new).contains(&VERSION) && differ_in_arithmetic(old, new);
    Ok(old.is_replay && is_earlier && is_finished(old, journal)?)
}

/// The error for a `folder` that holds `old`, which is no start of `new`.
pub fn refusal(folder: &Path, old: &Manifest, new: &Manifest) -> anyhow::Error {
    let may_grow = changes(old, new) == [SPEC] && old.capabilities().is_fingerprinted;
    let rule = if may_grow {
        ". A run can gain states, cells and repeats, but lose none"
    } else {
        ""
    };
    anyhow!(
        "{}; choose another --out, or delete that folder to start again{rule}",
        difference(folder, old, new)
    )
}

fn difference(folder: &Path, old: &Manifest, new: &Manifest) -> String {
    if old.is_replay != new.is_replay {
        return format!(
            "{} holds {}",
            folder.display(),
            if old.is_replay {
                "a JevBench replay"
            } else {
                "a spec's run"
            }
        );
    }
    format!(
        "{} holds a run with a different {}",
        folder.display(),
        changes(old, new).join(" and ")
    )
}

/// A damaged line was written whole once, and may have been the largest request.
fn is_finished(manifest: &Manifest, journal: &JournalWriter) -> Result<bool> {
    let mut entries = journal.entries::<Entry>()?;
    let done = entries
        .by_ref()
        .map(|entry| Ok(entry?.requests()))
        .sum::<Result<usize>>()?;
    let largest = Stage::all(&manifest.cells)
        .iter()
        .flat_map(Stage::groups)
        .map(<[_]>::len)
        .max()
        .unwrap_or(0);
    Ok(done + entries.damaged.len() * largest >= manifest.requests())
}

/// The outer run would take the inner one along when it is set aside.
fn check_is_inside_no_run(folder: &Path) -> Result<()> {
    let mut outer = folder
        .ancestors()
        .skip(1)
        .filter(|outer| outer.components().count() > 1);
    match outer.find(|outer| Manifest::exists(outer)) {
        Some(outer) => bail!(
            "{} would lie inside the run {}; choose another name",
            folder.display(),
            outer.display()
        ),
        None => Ok(()),
    }
}

/// Moves the run in `folder` next door, unless it is worth something to `manifest`, and as much as
/// the `rival` there.
fn set_aside(
    folder: &Path,
    manifest: &Manifest,
    study: Option<&Study>,
    rival: Option<usize>,
) -> Result<()> {
    if !Manifest::exists(folder) {
        return Ok(());
    }
    let journal = JournalWriter::lock(folder)?;
    let old = Manifest::read(folder)?;
    if worth(&old, manifest, study).is_some_and(|own| Some(own) >= rival) {
        return Ok(());
    }
    let found = difference(folder, &old, manifest);
    if let Some(inner) = inner_run(folder) {
        bail!(
            "{found}, and the run {} lies inside it; move that one out, or choose another name",
            inner.display()
        );
    }
    // The usual place is taken where a run was copied, or was computed twice.
    let (usual, mut number) = (aside(folder, &old)?, 1);
    let mut away = usual.clone();
    while away.exists() {
        number += 1;
        away = usual.with_added_extension(number.to_string());
    }
    rename(journal, folder, &away)?;
    observer::notice(format!("{found}; it is kept as {}", away.display()));
    Ok(())
}

/// How much of `manifest` the run `old` is: all, so many requests, or no part.
fn worth(old: &Manifest, manifest: &Manifest, study: Option<&Study>) -> Option<usize> {
    let as_a_start = || Extension::of(study?, old, manifest).map(|_| old.requests());
    (old.key == manifest.key)
        .then_some(usize::MAX)
        .or_else(as_a_start)
}

/// Of the runs that were set aside from `folder`, the one that is worth most to `manifest`.
fn kept_aside(
    folder: &Path,
    manifest: &Manifest,
    study: Option<&Study>,
) -> Option<(usize, PathBuf)> {
    let neighbours = std::fs::read_dir(folder.parent()?)
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    let runs = neighbours
        .filter(|path| path.file_stem() == folder.file_name())
        .filter_map(|path| {
            let old = Manifest::read(&path)
                .ok()
                .filter(|old| aside(folder, old).is_ok_and(|usual| usual == path))?;
            Some((worth(&old, manifest, study)?, path))
        });
    runs.max()
}

/// A run of its own somewhere under `folder`.
fn inner_run(folder: &Path) -> Option<PathBuf> {
    let entries = std::fs::read_dir(folder)
        .ok()?
        .flatten()
        .filter(|entry| entry.file_name() != earlier::FOLDER);
    let mut folders = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path());
    folders.find_map(|inner| {
        if Manifest::exists(&inner) {
            Some(inner)
        } else {
            inner_run(&inner)
        }
    })
}

/// Where the run of `manifest` lies while another has `folder`.
fn aside(folder: &Path, manifest: &Manifest) -> Result<PathBuf> {
    Ok(folder.with_added_extension(&sha256(&manifest.key)?[..8]))
}

/// Moves a run while its `journal` is locked, except on Windows, which moves no folder that has a
/// file open.
fn rename(journal: JournalWriter, from: &Path, to: &Path) -> Result<()> {
    let _held = (!cfg!(windows)).then_some(journal);
    let cure = || {
        format!(
            "cannot move {} to {}; choose another folder with --out",
            from.display(),
            to.display()
        )
    };
    std::fs::rename(from, to).with_context(cure)
}
