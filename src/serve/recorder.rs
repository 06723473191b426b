//! Appends answered requests to a dataset.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use uuid::Uuid;

use crate::decision::{IMAGES, Request};
use crate::hash::sha256;

pub struct Recorder {
    file: File,
    path: PathBuf,
}

impl Recorder {
    /// Creates the file for its owner's eyes, or continues one that ends in a whole row.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        let misleads = |other: &str| {
            path.extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case(other))
        };
        let other_formats = ["csv", "tsv", "parquet", "gz", "zst"];
        ensure!(
            !other_formats.into_iter().any(misleads),
            "{name} would hold JSON Lines; end its name in .jsonl"
        );
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let opened = options.read(true).append(true).create(true).open(path);
        let mut file = opened.with_context(|| format!("cannot record to {name}"))?;
        if file.metadata()?.len() > 0 {
            let cure = "record to another file, or remove that line";
            let ends_line = check_end(&file)
                .with_context(|| format!("{name} does not end in a dataset row; {cure}"))?;
            file.write_all(if ends_line { b"" } else { b"\n" })?;
        }
        Ok(Self {
            file,
            path: path.into(),
        })
    }

    /// Writes the whole row, or none of it. Requests about one state form a group, as they are one
    /// piece of evidence.
    pub(super) fn append(&mut self, id: Uuid, request: &Request) -> Result<()> {
        let (wire, group) = (request.to_wire(), sha256(request.state().key()));
        let mut row = json!({"id": id.to_string(), "group": group[..16], "state": wire["state"], "questions": wire["questions"]});
        if let Some(images) = wire.get(IMAGES) {
            row[IMAGES] = images.clone();
        }
        let length = self.file.metadata()?.len();
        let written = self.file.write_all(format!("{row}\n").as_bytes());
        written
            .inspect_err(|_| drop(self.file.set_len(length)))
            .context(format!("cannot record to {}", self.path.display()))
    }
}

/// Checks the last row, and tells whether a line break follows it.
fn check_end(file: &File) -> Result<bool> {
    let (mut reader, mut line, mut last, mut ends_line) =
        (BufReader::new(file), String::new(), String::new(), true);
    while reader.read_line(&mut line)? > 0 {
        ends_line = line.ends_with('\n');
        if !line.trim().is_empty() {
            std::mem::swap(&mut last, &mut line);
        }
        line.clear();
    }
    if !last.is_empty() {
        Request::from_json(&last)?;
    }
    Ok(ends_line)
}
