//! Finds a table's header: the row that has the columns which the spec names. Where two rows could
//! be it, none is chosen.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::delimited::{Dialect, Line};
use super::{MAX_ROW_BYTES, within_size};
use crate::dataset::column::Wanted;
use crate::dataset::text::fold;

/// How far down a header is looked for, in rows that are not blank.
const HEADER_ROWS: usize = 20;

/// The header as each of `dialects` reads it, for those in which it has the wanted columns. A blank
/// file has none.
pub fn find<'a>(
    text: &'a str,
    name: &str,
    dialects: &[Dialect],
    wanted: &Wanted,
) -> Result<Vec<(Dialect, Line<'a>)>> {
    let mut tops = Vec::new();
    for &dialect in dialects {
        let lines = dialect
            .lines(text)
            .skip_while(|line| Some(line.number) < wanted.header);
        let lines = lines
            .take(HEADER_ROWS)
            .take_while(|line| wanted.header.is_none_or(|named| named == line.number));
        tops.extend(
            lines
                .filter(|line| line.text.len() <= MAX_ROW_BYTES)
                .map(|line| (dialect, line)),
        );
    }
    let lacking = |line: &Line| wanted.lacking(&line.names()).count();
    // Where none has them all, the message is about the nearest.
    let nearest = tops.iter().map(|(_, line)| line).min_by_key(|line| {
        let names = line.names().len();
        (
            lacking(line),
            lacking(line) > 0 && names < 2,
            line.number,
            Reverse(names),
        )
    });
    let Some(nearest) = nearest else {
        within_size(text.len()).with_context(|| name.to_owned())?;
        ensure!(
            wanted.header.is_none(),
            "{name}: no row starts on the line that columns.header names"
        );
        return Ok(Vec::new());
    };
    wanted
        .check(&nearest.names())
        .with_context(|| format!("{name}:{}", nearest.number))?;

    let number = nearest.number;
    tops.retain(|(_, line)| lacking(line) == 0);
    let (headers, others): (Vec<_>, Vec<_>) = tops
        .into_iter()
        .partition(|(_, line)| line.number == number);
    // A title of one cell is a header under every separator, so a rival under any of them counts.
    if let Some((_, rival)) = others
        .iter()
        .find(|(_, line)| !headers.iter().any(|(_, own)| line.repeats(own)))
    {
        bail!(two_headers(name, number, rival.number, wanted));
    }
    Ok(headers)
}

/// Refuses a row that may be another table's header, under which the cells could be in other
/// places.
pub fn check_is_data(line: &Line, header: &Line, name: &str, wanted: &Wanted) -> Result<()> {
    let folded = |line: &Line| BTreeSet::from_iter(line.names().into_iter().map(fold));
    let has_the_columns = wanted.lacking(&line.names()).next().is_none();
    // Once the header is named, a row of data may hold a column's name, though not two of them.
    let is_header = has_the_columns
        && (wanted.header.is_none() || folded(line).intersection(&folded(header)).count() > 1);
    ensure!(
        !is_header,
        two_headers(name, header.number, line.number, wanted)
    );
    Ok(())
}

fn two_headers(name: &str, first: usize, second: usize, wanted: &Wanted) -> String {
    let otherwise = match wanted.header {
        None => format!("say which line it is, as in `columns: {{header: {first}}}`"),
        Some(_) => "rename a column".to_owned(),
    };
    format!(
        "{name}: lines {first} and {second} could both be a header, as both hold the spec's \
         column names. If files were joined, give them the same header or list them under \
         dataset; if not, {otherwise}"
    )
}
