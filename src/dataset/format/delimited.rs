//! CSV and TSV. The spec names the columns, so the header and the separator are whichever yield
//! those names.

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};

use super::{MAX_ROWS, Record, header, within_limit, within_size};
use crate::dataset::column::Wanted;
use crate::decision::quote::excerpt;
use crate::observer;

#[derive(Clone, Copy)]
pub struct Dialect {
    separator: u8,
    quoting: bool,
}

const fn quoted(separator: u8) -> Dialect {
    Dialect {
        separator,
        quoting: true,
    }
}

const UNQUOTED_TABS: Dialect = Dialect {
    separator: b'\t',
    quoting: false,
};

pub const CSV: &[Dialect] = &[quoted(b','), quoted(b';'), quoted(b'\t'), quoted(b'|')];
/// Spreadsheets quote a TSV cell as they do a CSV cell. Scripts write quotation marks as they come.
pub const TSV: &[Dialect] = &[quoted(b'\t'), UNQUOTED_TABS, quoted(b','), quoted(b';')];

/// A row, and the line that it starts on.
pub struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
    cells: StringRecord,
}

/// Takes the first of `dialects` that finds the header and can read every row under it.
pub fn read(text: &str, name: &str, dialects: &[Dialect], wanted: &Wanted) -> Result<Vec<Record>> {
    let mut refusal = None;
    for (dialect, header) in header::find(text, name, dialects, wanted)? {
        match dialect.records(text, name, &header, wanted) {
            Ok(records) => {
                let mut rows = dialect.lines(text).filter(|line| line.is_under(&header));
                rows.try_for_each(|line| dialect.check_quoting_is_meant(&line, name, &header))?;
                let mut above = text.lines().take(header.number - 1);
                if wanted.header.is_none() && above.any(|line| line.contains(char::is_alphanumeric))
                {
                    observer::notice(format!(
                        "{name}: the header is on line {}; what is above it is not read",
                        header.number
                    ));
                }
                return Ok(records);
            }
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    refusal.map_or(Ok(Vec::new()), Err)
}

impl Dialect {
    /// The rows that are not blank. A quoted cell may span lines.
    pub fn lines(self, text: &str) -> impl Iterator<Item = Line<'_>> {
        let mut reader = ReaderBuilder::new();
        reader
            .has_headers(false)
            .flexible(true)
            .delimiter(self.separator)
            .quoting(self.quoting);
        let (mut reader, mut start, mut next) = (reader.from_reader(text.as_bytes()), 0, 1);
        let lines = std::iter::from_fn(move || {
            let mut cells = StringRecord::new();
            // A flexible reader of text in memory has no way to fail.
            reader.read_record(&mut cells).ok().filter(|&more| more)?;
            let span = &text[start..reader.position().byte() as usize];
            let number = next + span.len() - span.trim_start_matches('\n').len();
            (start, next) = (start + span.len(), next + span.matches('\n').count());
            Some(Line {
                number,
                text: span.trim_matches('\n'),
                cells,
            })
        });
        lines.filter(|line| line.cells.iter().any(|cell| !cell.trim().is_empty()))
    }

    fn records(
        self,
        text: &str,
        name: &str,
        header: &Line,
        wanted: &Wanted,
    ) -> Result<Vec<Record>> {
        let rows = || self.lines(text).filter(|line| line.is_under(header));
        within_limit(name, rows().take(MAX_ROWS + 1).count())?;
        let read = self.reader(name, header, wanted)?;
        rows().map(|line| read(&line)).collect()
    }

    /// What turns a row under `header` into a record.
    pub fn reader<'a>(
        self,
        name: &'a str,
        header: &'a Line,
        wanted: &'a Wanted,
    ) -> Result<impl Fn(&Line) -> Result<Record> + 'a> {
        let read = header
            .cells
            .iter()
            .map(str::trim)
            .enumerate()
            .filter(|(_, column)| wanted.reads(column));
        let mut read = Vec::from_iter(read.map(|(place, column)| (place, column.to_owned())));
        // A spreadsheet saves every column that was ever used, with a name or not.
        for (place, column) in read
            .iter_mut()
            .filter(|(_, column)| column.is_empty())
            .skip(1)
        {
            *column = format!("Unnamed: {place}");
        }
        for (place, column) in &read {
            let is_repeated = read
                .iter()
                .any(|(other, same)| other < place && same == column);
            ensure!(
                !is_repeated,
                "{name}:{}: the column {column:?} is repeated; rename one",
                header.number
            );
        }
        Ok(move |line: &Line| {
            let origin = format!("{name}:{}", line.number);
            header::check_is_data(line, header, name, wanted)?;
            self.check(line, header).with_context(|| origin.clone())?;
            Ok(Record {
                origin,
                cells: read
                    .iter()
                    .map(|(place, column)| (column, &line.cells[*place]))
                    .collect(),
            })
        })
    }

    /// A script's TSV has quotation marks as they come, and two of them may seem to enclose the
    /// rows between.
    pub fn check_quoting_is_meant(self, line: &Line, name: &str, header: &Line) -> Result<()> {
        let is_spanning = self.separator == b'\t' && self.quoting && line.text.contains('\n');
        let is_whole_row = |part: Line| part.cells.len() == header.cells.len();
        ensure!(
            !(is_spanning && UNQUOTED_TABS.lines(line.text).all(is_whole_row)),
            "{name}:{}: a quotation mark here either opens a cell of several lines, or is text in \
             the first of several rows; save the table as CSV or JSON Lines, where that is clear",
            line.number
        );
        Ok(())
    }

    /// The reader forgives a stray quotation mark, and then swallows the rows that follow it into
    /// one cell.
    fn check(self, line: &Line, header: &Line) -> Result<()> {
        within_size(line.text.len())?;
        let (separator, mut rest) = (char::from(self.separator), line.text);
        for cell in line.cells.iter().filter(|_| self.quoting) {
            let quoted = || format!("\"{}\"", cell.trim_end_matches(' ').replace('"', "\"\""));
            let after = match rest.starts_with('"') {
                true => rest
                    .strip_prefix(&format!("\"{}\"", cell.replace('"', "\"\"")))
                    .or_else(|| {
                        // Spaces after the closing mark end up in the cell, from which they are
                        // trimmed.
                        rest.strip_prefix(&quoted())
                            .map(|after| after.trim_start_matches(' '))
                    }),
                false if separator != '\t' && cell.trim_start().starts_with('"') => {
                    bail!(
                        "a space comes before the quoted cell {}; take out the spaces after \
                         {separator:?}",
                        excerpt(cell.trim())
                    )
                }
                false => rest.strip_prefix(cell),
            };
            let after = after.with_context(|| {
                format!(
                    "a quotation mark is left open in {}; close it, and double any inside the cell",
                    excerpt(rest)
                )
            })?;
            rest = after.strip_prefix(separator).unwrap_or(after);
        }
        let (found, columns) = (line.cells.len(), header.cells.len());
        ensure!(
            found == columns,
            "the header has {columns} cells and this row has {found}; quote any cell that holds \
             {separator:?} or a line break, and take out lines that are not rows"
        );
        Ok(())
    }
}

impl Line<'_> {
    /// Whether it is a row of the table that has `header`. Files that were joined end to end repeat
    /// theirs.
    pub fn is_under(&self, header: &Self) -> bool {
        self.number > header.number && !self.repeats(header)
    }

    /// Whether this has the cells of `header`, however they are quoted.
    pub fn repeats(&self, header: &Self) -> bool {
        let bare = |cell| {
            str::trim_matches(cell, |c: char| {
                c.is_whitespace() || ['"', '\u{feff}'].contains(&c)
            })
        };
        self.cells
            .iter()
            .map(bare)
            .eq(header.cells.iter().map(bare))
    }

    pub fn names(&self) -> Vec<&str> {
        self.cells
            .iter()
            .map(str::trim)
            .filter(|cell| !cell.is_empty())
            .collect()
    }
}
