//! What a profile keeps of its run's spec, so that it is the whole set-up.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::decider::{ServerSetup, Setup};
use crate::observer;
use crate::record::ModelRecord;
use crate::results::Run;
use crate::spec::Cell;

/// For a profile that will lie in `folder`, which is made here so that paths can be followed from
/// it.
pub fn setup(run: &Run, cell: &Cell, model: &ModelRecord, folder: &Path) -> Result<Setup> {
    fs::create_dir_all(folder).with_context(|| format!("cannot write in {}", folder.display()))?;
    let (bases, spec) = (&run.manifest.bases, &run.manifest.spec);
    let server = run.manifest.api.is_engine().then(|| ServerSetup {
        api: run.manifest.api,
        topology: cell.topology.to_string(),
        concurrency: cell.concurrency,
        answered_by: run
            .responders
            .iter()
            .find(|found| found.asked == cell.model)
            .map(|found| found.named.clone()),
    });
    let tokenizer = match spec["tokenizer"].as_str() {
        Some(name) => Some((name, &bases.tokenizer)),
        None => server.as_ref().map(|_| (model.name.as_str(), &bases.model)),
    };
    let name = match &model.revision {
        _ if server.is_some() => model.name.clone(),
        Some(_) if model.name.contains('@') => model.name.clone(),
        // A branch may move on, and the profile is for these weights alone.
        Some(commit) => format!("{}@{commit}", model.name),
        None => {
            if !bases.model.join(&model.name).exists() {
                observer::warn(format!(
                    "{} is not found from here, so the profile will need --model",
                    model.name
                ));
            }
            seen_from(folder, &model.name, &bases.model)?
        }
    };
    let keys = ["columns", "questions", "companions"]
        .into_iter()
        .filter(|key| !spec[key].is_null());
    let table: Map<String, Value> = keys
        .map(|key| (key.to_owned(), spec[key].clone()))
        .collect();
    Ok(Setup {
        model: name,
        adapter: model
            .adapter
            .as_ref()
            .map(|name| seen_from(folder, name, &bases.adapter))
            .transpose()?,
        server,
        mmproj: spec["mmproj"]
            .as_str()
            .map(|name| seen_from(folder, name, &bases.mmproj))
            .transpose()?,
        tokenizer: tokenizer
            .map(|(name, base)| seen_from(folder, name, base))
            .transpose()?,
        table: (spec["keep_text"] == true).then(|| table.into()),
    })
}

/// `name` as it is reached from `folder`, if it is a relative path from `base`. Anything else stays
/// as it is.
fn seen_from(folder: &Path, name: &str, base: &Path) -> Result<String> {
    let path = base.join(name);
    if Path::new(name).is_absolute() || !path.exists() {
        return Ok(name.to_owned());
    }
    let path = path.canonicalize()?;
    let relative =
        pathdiff::diff_paths(&path, Path::new(".").join(folder).canonicalize()?).unwrap_or(path);
    Ok(Path::new(".").join(relative).display().to_string())
}
