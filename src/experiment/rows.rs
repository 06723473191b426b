//! Reads a spec's datasets, and draws its states.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::reserve::Reserve;
use crate::dataset::{self, Dataset, Draw, Row, Seed, jevbench, sha256};
use crate::decision::quote::keeping_text;
use crate::hub::{Address, DATASET_PREFIX as HUB, Repository};
use crate::observer;
use crate::record::DatasetRecord;
use crate::spec::{Data, Source, Spec};

/// `prepares` says whether rows must be set aside for preparation.
pub fn read_rows(
    spec: &Spec,
    source: &Source,
    seed: Seed,
    prepares: bool,
) -> Result<(Vec<Row>, Reserve, Vec<DatasetRecord>)> {
    let draw = Draw {
        seed,
        states: spec.states.map_or(usize::MAX, usize::from),
        spare: if prepares { Reserve::most(spec) } else { 0 },
        companions: spec.companions(source)?,
    };
    let (mut datasets, mut records) = (Vec::new(), Vec::new());
    for (name, dataset) in keeping_text(spec.keep_text, || read_datasets(spec, source, &draw))? {
        say_what_is_missing(&name, &dataset);
        let (sha256, rows, empty_states) =
            (dataset.sha256()?, dataset.rows(), dataset.empty_states);
        records.push(DatasetRecord {
            name,
            sha256,
            rows,
            empty_states,
        });
        datasets.push(dataset);
    }
    let available = datasets.iter().map(Dataset::rows).sum();
    let states = spec.states.map_or(available, usize::from);
    if states > available {
        let why = format!(
            "{states} are asked for and the dataset has {available}; lower it, or leave it out \
             for all"
        );
        return Err(source.error("states", why));
    }
    let spare = if prepares {
        Reserve::size(spec, source, available)?
    } else {
        0
    };
    let spare = dataset::set_aside(&mut datasets, spare);
    let mut rows = dataset::sample(datasets)?;
    rows.truncate(states);
    let reserve = Reserve::new(spare, &mut rows)?;
    // Only its header has been read so far, and damage must not wait for the picture's turn.
    for row in rows.iter().chain(reserve.rows()) {
        for picture in row.request.state().pictures() {
            picture.pixels().with_context(|| row.origin.clone())?;
        }
    }
    // Rows are often grouped by a text that they share, such as a passage.
    for group in rows
        .iter_mut()
        .filter(|_| !spec.keep_text)
        .filter_map(|row| row.group.as_mut())
    {
        *group = sha256(group)?;
    }
    Ok((rows, reserve, records))
}

fn say_what_is_missing(name: &str, dataset: &Dataset) {
    match dataset.empty_states {
        0 => {}
        1 => observer::notice(format!("{name}: 1 row has an empty state, and is left out")),
        rows => observer::notice(format!(
            "{name}: {rows} rows have an empty state, and are left out"
        )),
    }
    match dataset.missing_labels {
        0 => {}
        1 => observer::notice(format!(
            "{name}: 1 label is missing (empty, NaN or unlabelled), and is left out of accuracy"
        )),
        labels => observer::notice(format!(
            "{name}: {labels} labels are missing (empty, NaN or unlabelled), and are left out of \
             accuracy"
        )),
    }
}

/// Each file, and each tier of JevBench, under the name that it is recorded by.
fn read_datasets(spec: &Spec, source: &Source, draw: &Draw) -> Result<Vec<(String, Dataset)>> {
    let (mapping, mut datasets) = (spec.mapping(source)?, Vec::new());
    for (number, data) in (1..).zip(spec.dataset.iter()) {
        match data {
            Data::File(name) => {
                let found = locate(name, source)
                    .map_err(|why| source.error("dataset", format!("{why:#}")))?;
                // A file's name is no part of an id, since ids decide the sample.
                let prefix = if spec.dataset.len() > 1 {
                    format!("file-{number}-row-")
                } else {
                    "row-".to_owned()
                };
                datasets.push((
                    found.recorded,
                    Dataset::read(&found.path, &found.shown, &mapping, &prefix, draw)?,
                ));
            }
            Data::JevBench(named) => {
                let folder = named
                    .tasks
                    .as_ref()
                    .map(|folder| source.base("dataset.tasks").join(folder));
                for &tier in named.jevbench.iter() {
                    let mut dataset = Dataset::new(draw);
                    for task in jevbench::load(folder.as_deref(), &[tier])? {
                        dataset.push(task.into())?;
                    }
                    datasets.push((format!("JevBench {tier}"), dataset));
                }
            }
        }
    }
    Ok(datasets)
}

struct Found {
    path: PathBuf,
    /// What messages call it.
    shown: String,
    /// As it was written, or from the hub with its commit.
    recorded: String,
}

fn locate(name: &str, source: &Source) -> Result<Found> {
    if let Some(address) = name.strip_prefix(HUB) {
        let Some((address, file)) = Address::dataset(address) else {
            bail!("name one file of the dataset, as in {HUB}owner/name/data/test.parquet");
        };
        const CURE: &str = "give a local copy with --set dataset=FILE if the hub cannot serve it";
        let (id, repository) = (address.id.clone(), Repository::new(address));
        let found = repository.find(&file).context(CURE)?;
        let path = found
            .with_context(|| format!("the dataset {repository} has no {file}"))
            .context(CURE)?;
        let recorded = format!(
            "{HUB}{id}@{}/{file}",
            repository.commit().unwrap_or_default()
        );
        return Ok(Found {
            path,
            shown: name.to_owned(),
            recorded,
        });
    }
    ensure!(
        !name.contains("://"),
        "download it, or name a file on the hub as {HUB}owner/name/file"
    );
    let path = source.base("dataset").join(name);
    let shown = path.display().to_string();
    ensure!(
        !path.is_dir(),
        "{shown} is a folder; name the file in it, or a list of files"
    );
    ensure!(
        path.exists(),
        "there is no file {shown}; a path starts from the spec's folder, or from the current one \
         in --set, and a file on the hub with {HUB}"
    );
    Ok(Found {
        path,
        shown,
        recorded: name.to_owned(),
    })
}
