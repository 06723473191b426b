//! Reads a file of any format into records: objects of column names to cells.

mod delimited;
mod dialects;
mod header;
mod json;
mod parquet;
mod stream;
mod time;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
pub use stream::TableStream;

use super::column::Wanted;
use super::text::with_line_feeds;
use super::{SizeLimit, read_text};

const MAX_ROWS: usize = 1_000_000;
const MAX_ROW_BYTES: usize = 16 << 20;

/// One row of a file, before it is given a meaning.
pub struct Record {
    /// The file and line, for messages.
    pub origin: String,
    pub cells: Value,
}

/// The records of the file at `path`, which messages call `name`. Columns that are not `wanted` may
/// be left out.
pub fn read(path: &Path, name: &str, wanted: &Wanted) -> Result<Vec<Record>> {
    let text = || read_text(path, SizeLimit::DATA).map(|text| with_line_feeds(&text));
    let records = match extension(name).as_str() {
        "csv" => delimited::read(&text()?, name, delimited::CSV, wanted)?,
        "tsv" | "tab" => delimited::read(&text()?, name, delimited::TSV, wanted)?,
        "parquet" | "pq" => parquet::read(path, name, wanted)?,
        "json" => json::read(&text()?, name, wanted)?,
        "jsonl" | "ndjson" => json::read_lines(&text()?, name, wanted)?,
        "xlsx" | "xls" | "ods" | "numbers" => {
            bail!("{name} is a spreadsheet's own file; save the sheet as CSV UTF-8")
        }
        "gz" | "zst" | "bz2" | "xz" | "zip" => bail!("{name} is compressed; unpack it first"),
        _ => json::read_lines(&text()?, name, wanted).with_context(|| {
            format!("{name} is read as JSON Lines, not being a .csv, .tsv, .json or .parquet file")
        })?,
    };
    ensure!(!records.is_empty(), "{name} has no rows");
    Ok(records)
}

/// In small letters, and empty if there is none.
pub fn extension(name: &str) -> String {
    Path::new(name)
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// Those of `columns` that the table at `path` has, as an object for each row.
pub fn read_columns(path: &Path, columns: &[&str]) -> Result<Vec<Value>> {
    let wanted = Wanted {
        optional: columns.to_vec(),
        ..Wanted::default()
    };
    let records = read(path, &path.display().to_string(), &wanted)?;
    Ok(records.into_iter().map(|record| record.cells).collect())
}

/// Parses JSON as Python and JavaScript write it.
pub fn parse_json(text: &str) -> serde_json::Result<Value> {
    crate::decision::json::parse(&dialects::as_strict_json(text))
}

/// Each reader counts its rows before it builds them, since a million take much memory.
fn within_limit(name: &str, rows: usize) -> Result<()> {
    ensure!(
        rows <= MAX_ROWS,
        "{name} is over the limit of {MAX_ROWS} rows; save a part of it"
    );
    Ok(())
}

fn within_size(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= MAX_ROW_BYTES,
        "the row is over the limit of 16 MiB; shorten it, or look for where it should end"
    );
    Ok(())
}
