//! Parquet, of which only the wanted columns are decoded.

use std::cell::Cell;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Once;

use anyhow::{Context, Result, anyhow, bail};
use parquet::basic::Type as Physical;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use polars::prelude::{ParquetReader, SerReader};
use serde_json::Value;

use super::{Record, time, within_limit, within_size};
use crate::dataset::column::Wanted;
use crate::decision::Picture;
use crate::decision::picture::data_url;

pub fn read(path: &Path, name: &str, wanted: &Wanted) -> Result<Vec<Record>> {
    let (count, records) = stream(path, name, wanted)?;
    within_limit(name, count)?;
    records.collect()
}

/// The number of records, and each as it is decoded.
pub fn stream<'a>(
    path: &Path,
    name: &'a str,
    wanted: &Wanted,
) -> Result<(usize, impl Iterator<Item = Result<Record>> + use<'a>)> {
    // The library asserts, where some damage should make it return an error.
    let (count, mut records) =
        catch_quietly(|| records(path, name, wanted)).unwrap_or_else(|| Err(damaged(name)))?;
    let next = move || {
        catch_quietly(AssertUnwindSafe(|| records.next()))
            .unwrap_or_else(|| Some(Err(damaged(name))))
    };
    Ok((count, std::iter::from_fn(next)))
}

/// The library's own words are left out, since they name its internals and may quote a row.
fn damaged(name: &str) -> anyhow::Error {
    anyhow!("{name} is cut off, damaged or no Parquet file; save or download it again")
}

/// What `work` gives, or none if it panics. The panic's text is not printed.
fn catch_quietly<T>(work: impl FnOnce() -> T + UnwindSafe) -> Option<T> {
    thread_local!(static IS_QUIET: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_QUIET.get() {
                usual(panic);
            }
        }));
    });
    IS_QUIET.set(true);
    let outcome = panic::catch_unwind(work);
    IS_QUIET.set(false);
    outcome.ok()
}

fn records<'a>(
    path: &Path,
    name: &'a str,
    wanted: &Wanted,
) -> Result<(usize, impl Iterator<Item = Result<Record>> + use<'a>)> {
    let open = || File::open(path).with_context(|| format!("cannot read {name}"));
    let reader = SerializedFileReader::new(open()?).map_err(|_| damaged(name))?;
    let metadata = reader.metadata().file_metadata();
    let count = usize::try_from(metadata.num_rows()).map_err(|_| damaged(name))?;
    let (schema, columns) = (metadata.schema(), metadata.schema().get_fields());
    wanted
        .check(&Vec::from_iter(columns.iter().map(|column| column.name())))
        .with_context(|| name.to_owned())?;
    if let Some(column) = columns
        .iter()
        .find(|column| column.is_group() && wanted.holds_questions(column.name()))
    {
        bail!(
            "{name}: the column {:?} is nested, and Parquet gives every row the questions and \
             options of all the others; store it as JSON text",
            column.name()
        );
    }
    let old_times = metadata
        .schema_descr()
        .columns()
        .iter()
        .filter(|leaf| leaf.physical_type() == Physical::INT96);
    if let Some(column) = old_times
        .filter_map(|leaf| leaf.path().parts().first())
        .find(|column| wanted.reads(column))
    {
        bail!(
            "{name}: the column {column:?} holds INT96 times, which would lose their last digits; \
             store it as text"
        );
    }
    let arrow = ParquetReader::new(open()?)
        .schema()
        .map_err(|_| damaged(name))?;
    for column in arrow
        .iter_values()
        .filter(|column| wanted.reads(&column.name))
    {
        time::check(column.dtype()).map_err(|why| {
            anyhow!(
                "{name}: the column {:?} {why}; store it as text",
                column.name
            )
        })?;
    }

    let read: Vec<_> = columns
        .iter()
        .filter(|column| wanted.reads(column.name()))
        .cloned()
        .collect();
    let projection = Type::group_type_builder(schema.name())
        .with_fields(read.clone())
        .build();
    let rows = projection
        .and_then(|projection| reader.into_iter().project(Some(projection)))
        .map_err(|_| damaged(name))?;
    let records = (1..).zip(rows).map(move |(number, row)| {
        let origin = format!("{name}, row {number}");
        let fields = row
            .map_err(|_| damaged(name))?
            .into_columns()
            .into_iter()
            .zip(&read);
        let cells = fields.map(|((column, field), kind)| {
            let cell = cell(&field, kind)
                .map_err(|why| anyhow!("{origin}: the column {column:?} {why}"))?;
            Ok((column, cell))
        });
        let cells: Value = cells.collect::<Result<_>>()?;
        within_size(cells.to_string().len()).with_context(|| origin.clone())?;
        Ok(Record { cells, origin })
    });
    Ok((count, records))
}

/// The value of `field`, whose type is `kind` or lies inside it.
fn cell(field: &Field, kind: &Type) -> Result<Value> {
    Ok(match field {
        Field::Bytes(bytes) => match Picture::format_of(bytes.data()) {
            Some(format) => data_url(format, bytes.data()).into(),
            // Older writers store text as plain bytes, which the library would turn into Base64.
            None => bytes
                .as_utf8()
                .ok()
                .context("is not UTF-8 text, or a PNG, JPEG or WebP file")?
                .into(),
        },
        Field::ListInternal(list) => list
            .elements()
            .iter()
            .map(|item| cell(item, kind))
            .collect::<Result<_>>()?,
        Field::Group(row) => {
            let names: Vec<&str> = row
                .get_column_iter()
                .map(|(name, _)| name.as_str())
                .collect();
            let kinds = inside(kind, |group| {
                group
                    .iter()
                    .map(|kind| kind.name())
                    .eq(names.iter().copied())
            });
            let fields = row.get_column_iter().zip(kinds.get_fields());
            fields
                .map(|((name, field), kind)| Ok((name, cell(field, kind)?)))
                .collect::<Result<_>>()?
        }
        Field::MapInternal(map) => {
            let pair = inside(kind, |_| false).get_fields();
            let entry = |(key, value): &(Field, Field)| {
                let key = cell(key, &pair[0])?;
                Ok((
                    key.as_str().map_or_else(|| key.to_string(), str::to_owned),
                    cell(value, &pair[1])?,
                ))
            };
            map.entries().iter().map(entry).collect::<Result<_>>()?
        }
        // JSON has no number for these.
        Field::Double(number) if number.is_infinite() => number.to_string().into(),
        Field::Float(number) if number.is_infinite() => number.to_string().into(),
        // With no decimal places, the library still writes the point.
        Field::Decimal(_) => field.to_string().trim_end_matches('.').into(),
        // Widened, 0.1 would read 0.10000000149011612.
        Field::Float(number) => number.to_string().parse::<f64>()?.into(),
        other => time::text(other, inside(kind, |_| false))?
            .map_or_else(|| other.to_json_value(), Value::from),
    })
}

/// The type under the groups of one field that Parquet wraps a list's items in. It stops at a group
/// that `is_wanted`.
fn inside(mut kind: &Type, is_wanted: impl Fn(&[std::sync::Arc<Type>]) -> bool) -> &Type {
    while kind.is_group() && kind.get_fields().len() == 1 && !is_wanted(kind.get_fields()) {
        kind = &kind.get_fields()[0];
    }
    kind
}
