//! Reads a table of any length in order, with a bounded part of it in memory.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use super::delimited::{self, Dialect, Line};
use super::{MAX_ROW_BYTES, Record, extension, header, json, parquet, within_size};
use crate::dataset::column::Wanted;
use crate::dataset::text::with_line_feeds;
use crate::observer;

/// How much text is added at a time. A table's header must lie within the first piece.
const PIECE_BYTES: usize = 256 << 10;

/// A file whose format is known.
pub struct TableStream<'a> {
    path: &'a Path,
    name: String,
    wanted: Wanted<'a>,
    format: Streamed,
}

enum Streamed {
    Delimited(Dialect),
    JsonLines,
    Parquet,
    /// A JSON list has no lines to go by.
    Whole,
}

type Visit<'v> = dyn FnMut(Record) -> Result<()> + 'v;

impl<'a> TableStream<'a> {
    pub fn open(path: &'a Path, wanted: Wanted<'a>) -> Result<Self> {
        let name = path.display().to_string();
        let mut table = Self {
            path,
            name,
            wanted,
            format: Streamed::Whole,
        };
        table.format = match extension(&table.name).as_str() {
            "csv" => table.dialect_among(delimited::CSV)?,
            "tsv" | "tab" => table.dialect_among(delimited::TSV)?,
            "parquet" | "pq" => Streamed::Parquet,
            "jsonl" | "ndjson" if !Pieces::open(path)?.first()?.trim_start().starts_with('[') => {
                Streamed::JsonLines
            }
            _ => Streamed::Whole,
        };
        Ok(table)
    }

    /// Whether every cell is text, as it stands in the file.
    pub fn is_delimited(&self) -> bool {
        matches!(self.format, Streamed::Delimited(_))
    }

    pub fn has_byte_order_mark(&self) -> Result<bool> {
        Ok(Pieces::open(self.path)?
            .file
            .fill_buf()?
            .starts_with("\u{feff}".as_bytes()))
    }

    pub fn for_each(&self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        match self.format {
            Streamed::Delimited(dialect) => self.delimited(dialect, false, &mut visit),
            Streamed::JsonLines => self.json_lines(&mut visit),
            Streamed::Parquet => parquet::stream(self.path, &self.name, &self.wanted)?
                .1
                .try_for_each(|one| visit(one?)),
            Streamed::Whole => super::read(self.path, &self.name, &self.wanted)?
                .into_iter()
                .try_for_each(visit),
        }
    }

    /// The first of `dialects` that finds the header and can read every row under it.
    fn dialect_among(&self, dialects: &[Dialect]) -> Result<Streamed> {
        let top = Pieces::open(self.path)?.first()?;
        let mut refusal = None;
        for (dialect, _) in header::find(&top, &self.name, dialects, &self.wanted)? {
            match self.delimited(dialect, false, &mut |_| Ok(())) {
                Ok(()) => {
                    return self
                        .delimited(dialect, true, &mut |_| Ok(()))
                        .map(|()| Streamed::Delimited(dialect));
                }
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
        Err(refusal.unwrap_or_else(|| anyhow!("{} has no rows", self.name)))
    }

    fn delimited(&self, dialect: Dialect, checks_quoting: bool, visit: &mut Visit) -> Result<()> {
        let top = Pieces::open(self.path)?.first()?;
        let (_, header) = header::find(&top, &self.name, &[dialect], &self.wanted)?
            .pop()
            .context("the header is gone")?;
        let read = dialect.reader(&self.name, &header, &self.wanted)?;
        let mut pieces = Pieces::open(self.path)?;
        loop {
            let is_last = pieces.refill()?;
            let mut lines: Vec<Line> = dialect.lines(&pieces.text).collect();
            // A quoted cell of the last row may go on in the next piece.
            let open = lines.pop_if(|_| !is_last);
            let used = open.map_or(pieces.text.len(), |line| {
                line.text.as_ptr().addr() - pieces.text.as_ptr().addr()
            });
            for mut line in lines {
                line.number += pieces.lines_before;
                if !line.is_under(&header) {
                    if checks_quoting && line.number > header.number {
                        observer::notice(format!(
                            "{}:{} repeats the header, and is left out",
                            self.name, line.number
                        ));
                    }
                    continue;
                }
                if checks_quoting {
                    dialect.check_quoting_is_meant(&line, &self.name, &header)?;
                }
                visit(read(&line)?)?;
            }
            if is_last {
                return Ok(());
            }
            pieces.forget(used);
        }
    }

    fn json_lines(&self, visit: &mut Visit) -> Result<()> {
        let mut pieces = Pieces::open(self.path)?;
        loop {
            let is_last = pieces.refill()?;
            for (number, line) in (pieces.lines_before + 1..).zip(pieces.text.lines()) {
                if !line.trim().is_empty() {
                    visit(json::record(line, format!("{}:{number}", self.name))?)?;
                }
            }
            if is_last {
                return Ok(());
            }
            pieces.forget(pieces.text.len());
        }
    }
}

/// A text file, some whole lines at a time.
struct Pieces {
    name: String,
    file: BufReader<File>,
    text: String,
    lines_before: usize,
}

impl Pieces {
    fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = BufReader::new(File::open(path).with_context(|| format!("cannot read {name}"))?);
        Ok(Self {
            name,
            file,
            text: String::new(),
            lines_before: 0,
        })
    }

    fn first(mut self) -> Result<String> {
        self.refill()?;
        Ok(self.text)
    }

    /// Adds lines to what is left, and says whether the file has ended.
    fn refill(&mut self) -> Result<bool> {
        within_size(self.text.len())
            .with_context(|| format!("{}:{}", self.name, self.lines_before + 1))?;
        let enough = self.text.len() + PIECE_BYTES;
        while self.text.len() < enough {
            let mut line = Vec::new();
            let read = self
                .file
                .by_ref()
                .take(MAX_ROW_BYTES as u64 + 1)
                .read_until(b'\n', &mut line);
            if read.with_context(|| format!("cannot read {}", self.name))? == 0 {
                return Ok(true);
            }
            let place = || {
                format!(
                    "{}:{}",
                    self.name,
                    self.lines_before + self.text.matches('\n').count() + 1
                )
            };
            within_size(line.len()).with_context(place)?;
            let line = String::from_utf8(line)
                .ok()
                .context("the file is not UTF-8 text; save it as UTF-8");
            self.text += &with_line_feeds(&line.with_context(place)?);
        }
        Ok(false)
    }

    fn forget(&mut self, bytes: usize) {
        self.lines_before += self.text.drain(..bytes).filter(|&c| c == '\n').count();
    }
}
