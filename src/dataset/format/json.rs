//! JSON Lines, and JSON files that hold a list of rows.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::error::Category;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use super::dialects::as_strict_json;
use super::{Record, parse_json, within_limit, within_size};
use crate::dataset::column::Wanted;

const NOT_JSON: &str = "JSON allows no Infinity, comments, code fences or trailing commas";

/// One record from each line that is not blank.
pub fn read_lines(text: &str, name: &str, wanted: &Wanted) -> Result<Vec<Record>> {
    if text.trim_start().starts_with('[') {
        return read(text, name, wanted);
    }
    let lines = (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim_start_matches('\u{feff}').trim().is_empty());
    within_limit(name, lines.clone().count())?;
    let records = lines
        .map(|(number, line)| record(line, format!("{name}:{number}")))
        .collect::<Result<Vec<_>>>()?;
    check_are_rows(&records, name, wanted)?;
    Ok(records)
}

/// The items of a list, or objects one after another, as in the many `.json` files that are JSON
/// Lines.
pub fn read(text: &str, name: &str, wanted: &Wanted) -> Result<Vec<Record>> {
    let invalid = |error: serde_json::Error| {
        let cure = if error.is_eof() {
            "it is cut off"
        } else {
            NOT_JSON
        };
        anyhow!(
            "{name}:{}: the file is not valid JSON ({error}); {cure}",
            error.line()
        )
    };
    let text = &*as_strict_json(text);
    let is_list = text.trim_start().starts_with('[');
    let items: Vec<&RawValue> = match is_list {
        true => serde_json::from_str(text).map_err(invalid)?,
        false => Deserializer::from_str(text)
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(invalid)?,
    };
    within_limit(name, items.len())?;
    let (mut line, mut counted) = (1, 0);
    let records = (1..).zip(items).map(|(number, item)| {
        let start = item.get().as_ptr().addr() - text.as_ptr().addr();
        (line, counted) = (line + text[counted..start].matches('\n').count(), start);
        record(
            item.get(),
            if is_list {
                format!("{name}:{line}, row {number}")
            } else {
                format!("{name}:{line}")
            },
        )
    });
    let records = records.collect::<Result<Vec<_>>>()?;
    if !is_list {
        check_are_rows(&records, name, wanted)?;
    }
    Ok(records)
}

/// A table by columns would otherwise be read as one row, whose state is every text at once.
fn check_are_rows(records: &[Record], name: &str, wanted: &Wanted) -> Result<()> {
    let all = |cells: &Value, test: fn(&Value) -> bool| {
        cells
            .as_object()
            .is_some_and(|cells| cells.values().all(test))
    };
    let is_by_row_number = |cell: &Value| {
        cell.as_object().is_some_and(|rows| {
            !rows.is_empty() && rows.keys().all(|key| key.parse::<u64>().is_ok())
        })
    };
    let is_table = match records {
        [] => false,
        [Record { cells, .. }] => {
            let columns = cells.as_object().into_iter().flatten();
            let read: Vec<&Value> = columns
                .filter(|(column, _)| wanted.reads(column))
                .map(|(_, cell)| cell)
                .collect();
            let reads_whole_columns = read
                .iter()
                .all(|cell| cell.is_array() || is_by_row_number(cell));
            let is_nested = all(cells, |cell| cell.is_object() || cell.is_array());
            let is_by_columns = if read.is_empty() {
                cells["data"].is_array()
            } else {
                reads_whole_columns
            };
            cells["questions"].is_null() && (is_nested || is_by_columns)
        }
        // Tables that were appended to one file.
        many => many
            .iter()
            .all(|record| all(&record.cells, is_by_row_number)),
    };
    ensure!(
        !is_table,
        "{name} holds a table as one object, not a list of rows; take the list out of it, as `jq \
         .data` does, or save it from pandas with orient=\"records\". If it is one row, put it \
         between [ and ]"
    );
    Ok(())
}

pub fn record(text: &str, origin: String) -> Result<Record> {
    Ok(Record {
        cells: object(text).with_context(|| origin.clone())?,
        origin,
    })
}

fn object(text: &str) -> Result<Value> {
    within_size(text.len())?;
    let is_array = text
        .trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with('[');
    ensure!(
        !is_array,
        "this starts a JSON array; write one object per line, as `jq -c '.[]'` does"
    );
    let value = parse_json(text).map_err(|error| {
        // The parser counts lines from the start of the row.
        let cause = error
            .to_string()
            .replace(" at line 1 column ", " at column ");
        match error.classify() {
            Category::Eof => anyhow!("the row is cut off ({cause}); complete it on this one line"),
            Category::Data => anyhow!(cause),
            _ => anyhow!(
                "the row is not valid JSON ({cause}); write one object per line, or name a table \
                 .csv or .tsv. {NOT_JSON}"
            ),
        }
    })?;
    ensure!(
        value.is_object(),
        "the row is no JSON object; write it as {{\"state\": ...}}"
    );
    Ok(value)
}
