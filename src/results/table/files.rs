//! Writes rows to a file a batch at a time, so that a table is never whole in memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use polars::prelude::*;

const BATCH_ROWS: usize = 1 << 16;

/// Turns a batch of rows, possibly empty, into columns.
type Frame<R> = fn(&[R]) -> PolarsResult<DataFrame>;

pub fn parquet<R>(path: &Path, rows: impl Iterator<Item = R>, frame: Frame<R>) -> Result<()> {
    write(path, |file| {
        let mut writer = ParquetWriter::new(file).batched(frame(&[])?.schema())?;
        batches(rows).try_for_each(|batch| writer.write_batch(&frame(&batch)?))?;
        finish_parquet(&writer)
    })
}

/// The writer's own `finish` would embed an Arrow schema with string views, which pandas cannot
/// read inside a list.
pub fn finish_parquet(
    writer: &polars::io::parquet::write::BatchedWriter<impl Write>,
) -> PolarsResult<()> {
    let mut file = writer.get_writer().lock().expect("only this thread writes");
    file.end(Some(Vec::new())).map(drop)
}

pub fn csv<R>(path: &Path, rows: impl Iterator<Item = R>, frame: Frame<R>) -> Result<()> {
    write(path, |file| {
        let mut writer = CsvWriter::new(file).batched(frame(&[])?.schema())?;
        batches(rows)
            .try_for_each(|batch| writer.write_batch(&without_formulas(&frame(&batch)?)?))?;
        writer.finish()
    })
}

fn write(path: &Path, fill: impl FnOnce(&mut BufWriter<File>) -> PolarsResult<()>) -> Result<()> {
    crate::whole::write_whole(path, |file| Ok(fill(file)?))
}

fn batches<R>(mut rows: impl Iterator<Item = R>) -> impl Iterator<Item = Vec<R>> {
    std::iter::from_fn(move || {
        Some(Vec::from_iter(rows.by_ref().take(BATCH_ROWS))).filter(|batch| !batch.is_empty())
    })
}

/// Whether a spreadsheet would run `text`.
pub fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Puts an apostrophe before any text that a spreadsheet would run.
fn without_formulas(frame: &DataFrame) -> PolarsResult<DataFrame> {
    let columns = frame.columns().iter().map(|column| match column.try_str() {
        Some(texts) => texts
            .apply_values(|text| {
                if is_formula(text) {
                    Cow::Owned(format!("'{text}"))
                } else {
                    Cow::Borrowed(text)
                }
            })
            .into_column(),
        None => column.clone(),
    });
    DataFrame::new(frame.height(), columns.collect())
}
