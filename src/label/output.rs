//! Writes the user's rows with their answers, as CSV, TSV, JSON Lines or Parquet.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use polars::prelude::{DataFrame, ParquetWriter};
use serde_json::{Map, Value, json};

use super::answers::RowAnswers;
use super::parquet_copy::ParquetSource;
use super::survey::{CellType, Survey};
use super::{Destination, LabelCounts};
use crate::dataset::{TableStream, extension};
use crate::decision::Verdict;
use crate::results::table::builder::TableBuilder;
use crate::results::table::files::{finish_parquet, is_formula};
use crate::whole::write_whole;

const BATCH_ROWS: usize = 8192;

#[derive(Clone, Copy, PartialEq, Eq)]
enum OutputFormat {
    Delimited(u8),
    JsonLines,
    Parquet,
}

pub struct TableWriter<'a> {
    table: &'a Path,
    destination: &'a Destination<'a>,
    format: OutputFormat,
}

pub type ColumnTypes = IndexMap<String, CellType>;
pub type Cells = Map<String, Value>;

/// The columns of the output: the table's own, and then the new ones.
pub struct OutputColumns {
    own: ColumnTypes,
    added: ColumnTypes,
}

impl<'a> TableWriter<'a> {
    /// Refuses a destination that would lose something.
    pub fn new(table: &'a Path, destination: &'a Destination<'a>) -> Result<Self> {
        let Destination {
            path,
            may_overwrite,
            ..
        } = *destination;
        let name = path.display().to_string();
        let format = match extension(&name).as_str() {
            "csv" => OutputFormat::Delimited(b','),
            "tsv" => OutputFormat::Delimited(b'\t'),
            "jsonl" | "ndjson" => OutputFormat::JsonLines,
            "parquet" | "pq" => OutputFormat::Parquet,
            _ => bail!("{name} has no known format; end it in .csv, .tsv, .jsonl or .parquet"),
        };
        ensure!(
            !same_file::is_same_file(table, path).unwrap_or(false),
            "{name} is the table itself; name a new file"
        );
        ensure!(!path.is_dir(), "{name} is a folder; name a file");
        ensure!(
            !path.exists() || may_overwrite,
            "{name} is there already; add --overwrite, or name another"
        );
        Ok(Self {
            table,
            destination,
            format,
        })
    }

    /// Whether the table's own columns pass from Parquet to Parquet, and so keep their types.
    pub fn copies_parquet(&self) -> bool {
        let is_parquet =
            ["parquet", "pq"].contains(&extension(&self.table.to_string_lossy()).as_str());
        is_parquet && self.format == OutputFormat::Parquet
    }

    pub fn columns(&self, survey: &Survey, has_verdicts: bool) -> Result<OutputColumns> {
        let mut added = ColumnTypes::new();
        for (id, &is_noul) in &survey.questions {
            added.insert(self.name(id, "answer"), CellType::Text);
            added.insert(self.name(id, "probability"), CellType::Number);
            added.extend(is_noul.then(|| (self.name(id, "p_yes"), CellType::Number)));
            added.extend(has_verdicts.then(|| (self.name(id, "verdict"), CellType::Text)));
        }
        added.insert(self.name("isolab", "error"), CellType::Text);
        let mut own = survey.columns.clone();
        if self.copies_parquet() {
            let source = ParquetSource::open(self.table)?;
            own = source
                .column_names()
                .map(|name| (name.to_owned(), CellType::Empty))
                .collect();
        }
        if let Some(name) = added.keys().find(|name| own.contains_key(*name)) {
            bail!("the table already has a column {name:?}; give the new ones a --prefix");
        }
        Ok(OutputColumns { own, added })
    }

    pub fn write(
        &self,
        stream: &TableStream,
        columns: &OutputColumns,
        mut answers: impl Iterator<Item = Result<RowAnswers>>,
    ) -> Result<LabelCounts> {
        let mut counts = LabelCounts::default();
        let mut next_answers = || {
            answers
                .next()
                .context("an answer is missing; the same command asks for it again")?
        };
        if self.copies_parquet() {
            let next_row = || {
                let answers = next_answers()?;
                counts.add(
                    &answers,
                    &format!("{}, row {}", self.table.display(), counts.rows + 1),
                );
                Ok(self.cells(answers))
            };
            let source = ParquetSource::open(self.table)?;
            write_whole(self.destination.path, |file| {
                source.copy(file, &columns.added, next_row)
            })?;
            return Ok(counts);
        }
        let mut each_row = |write: &mut dyn FnMut(Cells) -> Result<()>| {
            stream.for_each(|record| {
                let answers = next_answers()?;
                counts.add(&answers, &record.origin);
                let Value::Object(mut cells) = record.cells else {
                    unreachable!("a record is an object")
                };
                cells.extend(columns.added.keys().map(|name| (name.clone(), Value::Null)));
                cells.extend(self.cells(answers));
                write(cells)
            })
        };
        write_whole(self.destination.path, |file| match self.format {
            OutputFormat::JsonLines => {
                each_row(&mut |cells| Ok(writeln!(file, "{}", Value::from(cells))?))
            }
            OutputFormat::Delimited(separator) => {
                // Without it, a spreadsheet would read the text in its own code page.
                if stream.has_byte_order_mark()? {
                    file.write_all("\u{feff}".as_bytes())?;
                }
                let mut writer = csv::WriterBuilder::new()
                    .delimiter(separator)
                    .from_writer(file);
                // A spreadsheet's own cells go back exactly as they came.
                let own = columns
                    .own
                    .keys()
                    .map(|name| (name, !stream.is_delimited()));
                let names =
                    Vec::from_iter(own.chain(columns.added.keys().map(|name| (name, true))));
                writer.write_record(
                    names
                        .iter()
                        .map(|&(name, is_guarded)| spelt(Some(&json!(name)), is_guarded)),
                )?;
                each_row(&mut |cells| {
                    Ok(writer.write_record(
                        names
                            .iter()
                            .map(|&(name, is_guarded)| spelt(cells.get(name), is_guarded)),
                    )?)
                })?;
                Ok(writer.flush()?)
            }
            OutputFormat::Parquet => write_parquet(file, columns, each_row),
        })?;
        Ok(counts)
    }

    fn cells(&self, RowAnswers { answers, error }: RowAnswers) -> Cells {
        let mut cells = Cells::from_iter([(self.name("isolab", "error"), json!(error))]);
        for (id, answer) in answers {
            cells.insert(self.name(&id, "answer"), json!(answer.option));
            cells.insert(self.name(&id, "probability"), json!(answer.probability));
            cells.extend(answer.yes.map(|yes| (self.name(&id, "p_yes"), json!(yes))));
            cells.extend(
                answer
                    .verdict
                    .map(|verdict| (self.name(&id, "verdict"), json!(verdict))),
            );
        }
        cells
    }

    fn name(&self, id: &str, part: &str) -> String {
        format!("{}{id}_{part}", self.destination.prefix)
    }
}

impl LabelCounts {
    fn add(&mut self, row: &RowAnswers, origin: &str) {
        let with = |verdict| {
            row.answers
                .values()
                .filter(|answer| answer.verdict == Some(verdict))
                .count()
        };
        self.rows += 1;
        self.acted += with(Verdict::Act);
        self.escalated += with(Verdict::Escalate);
        if let Some(why) = &row.error {
            self.unanswered += 1;
            self.first_error
                .get_or_insert_with(|| format!("{origin}: {why}"));
        }
    }
}

/// A cell as text, with anything nested as JSON. Guarded, what a spreadsheet would run gets an
/// apostrophe before it.
fn spelt(cell: Option<&Value>, is_guarded: bool) -> String {
    match cell {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text))
            if is_guarded && is_formula(text) && text.parse::<f64>().is_err() =>
        {
            format!("'{text}")
        }
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

fn write_parquet(
    file: &mut BufWriter<File>,
    columns: &OutputColumns,
    each_row: impl FnOnce(&mut dyn FnMut(Cells) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let mut types = columns.own.clone();
    types.extend(columns.added.clone());
    let mut writer = ParquetWriter::new(file).batched(frame(&[], &types)?.schema())?;
    let mut batch = Vec::new();
    each_row(&mut |cells| {
        if batch.len() == BATCH_ROWS {
            writer.write_batch(&frame(&batch, &types)?)?;
            batch.clear();
        }
        batch.push(cells);
        Ok(())
    })?;
    writer.write_batch(&frame(&batch, &types)?)?;
    Ok(finish_parquet(&writer)?)
}

fn frame(rows: &[Cells], columns: &ColumnTypes) -> Result<DataFrame> {
    let mut table = TableBuilder::new(rows);
    for (name, cell_type) in columns {
        match cell_type {
            CellType::Flag => table.flag(name, |row| row.get(name)?.as_bool()),
            CellType::Integer | CellType::LargeInteger => {
                table.integer(name, |row| row.get(name)?.as_i64())
            }
            CellType::Number => table.number(name, |row| row.get(name)?.as_f64()),
            CellType::Empty | CellType::Text => table.text(name, |row| {
                row.get(name)
                    .filter(|cell| !cell.is_null())
                    .map(|cell| spelt(Some(cell), false))
            }),
        }
    }
    Ok(table.finish()?)
}
