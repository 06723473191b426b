//! `isolab init`: writes a commented spec, a small dataset and the spec's schema.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::ValueHint;

use crate::console;

const SPEC: &str = "experiment.yaml";

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to, which is made if need be. The current one by default
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: Option<PathBuf>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let folder = args.folder.unwrap_or_default();
    let files = [
        (folder.join(SPEC), include_str!("init/experiment.yaml")),
        (
            folder.join("dataset.jsonl"),
            include_str!("../../datasets/messages.jsonl"),
        ),
        (folder.join("spec.schema.json"), &super::schema::text()),
    ];
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
        bail!(
            "{} exists already; move it away, or name another folder: isolab init DIR",
            path.display()
        );
    }
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    for (path, text) in &files {
        // Whatever a failed attempt left would be refused as the user's by the next.
        let undo = |_: &_| {
            files
                .iter()
                .for_each(|(path, _)| drop(fs::remove_file(path)))
        };
        fs::write(path, text)
            .inspect_err(undo)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    for (path, _) in &files {
        console::print(&format!("wrote {}", path.display()))?;
    }
    console::print(&format!(
        "next: isolab run {}",
        shlex::try_quote(&folder.join(SPEC).to_string_lossy())?
    ))?;
    Ok(ExitCode::SUCCESS)
}
