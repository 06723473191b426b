//! Reads the pictures that a row names.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::column::{cell, nested};
use crate::decision::Picture;
use crate::decision::picture::check_count;
use crate::decision::quote::excerpt;

/// The pictures in `columns` of a record. A path starts from `folder`.
pub fn of_record(cells: &Value, columns: &[String], folder: &Path) -> Result<Vec<Picture>> {
    let mut items = Vec::new();
    for column in columns {
        let found = match cell(cells, column)?.unwrap_or_default() {
            // A flat table holds a list as JSON text.
            Value::String(text) if text.trim_start().starts_with("[\"") || text.trim() == "[]" => {
                nested(text.into(), column)?
            }
            found => found,
        };
        let listed = match found {
            Value::Array(listed) => listed,
            one => vec![one],
        };
        let is_blank = |item: &Value| {
            item.is_null() || item.as_str().is_some_and(|text| text.trim().is_empty())
        };
        items.extend(
            listed
                .into_iter()
                .filter(|item| !is_blank(item))
                .map(|item| (column, item)),
        );
    }
    check_count(items.len())?;
    let read = |(column, item): &(&String, Value)| {
        picture(item, folder).with_context(|| format!("the column {column:?}"))
    };
    items.iter().map(read).collect()
}

/// Whether a cell is a picture's data URL, as it stands or as the hub stores one, or a list of them.
pub fn is_picture(cell: &Value) -> bool {
    match cell {
        Value::String(text) => text.starts_with("data:image/") && is_inside(text),
        Value::Array(items) => items.iter().any(is_picture),
        Value::Object(fields) => fields.get("bytes").is_some_and(is_picture),
        _ => false,
    }
}

/// Whether `text` has a picture's data URL anywhere in it.
pub fn is_inside(text: &str) -> bool {
    text.contains("data:image/") && text.contains(";base64,")
}

fn picture(item: &Value, folder: &Path) -> Result<Picture> {
    // The hub's image columns have the file's bytes, or else its path.
    let written = [item, &item["bytes"], &item["path"]]
        .into_iter()
        .find_map(Value::as_str);
    match written
        .context("give a picture's path or a data URL, or a list of them")?
        .trim()
    {
        url if url.starts_with("data:") => Ok(Picture::from_data_url(url)?),
        url if url.contains("://") => {
            bail!("nothing is fetched from an address; download the picture, and give its path")
        }
        path => read_picture(&folder.join(path))
            .with_context(|| format!("{:?}, from the dataset's folder", excerpt(path))),
    }
}

/// Reads no more of the file than the limit allows.
pub fn read_picture(path: &Path) -> Result<Picture> {
    ensure!(path.is_file(), "there is no such file");
    let mut bytes = Vec::new();
    File::open(path)?
        .take(Picture::MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(Picture::new(bytes)?)
}
