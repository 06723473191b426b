//! What a report says, apart from its format. Every string is plain text, which each format
//! escapes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use super::chart::{Chart, colour_code};
use super::figure;
use crate::spec::Arm;

#[derive(Serialize)]
pub struct Document {
    pub title: String,
    /// The answer, in a sentence.
    pub headline: String,
    /// What stands under the headline.
    pub lead: Vec<Block>,
    pub sections: Vec<Section>,
}

#[derive(Serialize)]
pub struct Section {
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

impl Section {
    /// None if there is nothing to show under the introduction.
    pub fn new(
        title: &'static str,
        introduction: &str,
        blocks: impl IntoIterator<Item = Block>,
    ) -> Option<Self> {
        let blocks: Vec<Block> = [Block::Text(introduction.to_owned())]
            .into_iter()
            .chain(blocks)
            .collect();
        (blocks.len() > 1).then_some(Self { title, blocks })
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "lowercase")]
pub enum Block {
    Text(String),
    Warning(String),
    /// Shown line for line.
    Verbatim(String),
    Table(Table),
    Charts(Vec<Chart>),
    /// A JPEG file in Base64.
    Picture(String),
    /// A place that a [`Link`] can lead to. A browser opens the folds around it.
    Anchor(String),
    /// Closed until the reader opens it.
    Folded {
        summary: String,
        blocks: Vec<Block>,
    },
}

impl Block {
    /// Up to three charts, or else the first two and the rest folded away.
    pub fn charts(mut charts: Vec<Chart>) -> Vec<Self> {
        let rest = if charts.len() > 3 {
            charts.split_off(2)
        } else {
            Vec::new()
        };
        let summary = figure::count(rest.len(), "more chart");
        let folded = (!rest.is_empty()).then(|| Self::Folded {
            summary,
            blocks: vec![Self::Charts(rest)],
        });
        (!charts.is_empty())
            .then_some(Self::Charts(charts))
            .into_iter()
            .chain(folded)
            .collect()
    }

    /// The picture in a journal's data URL. A journal may come from anyone, so anything else is none.
    pub fn picture(url: &str) -> Option<Self> {
        let encoded = url.strip_prefix("data:image/jpeg;base64,")?;
        BASE64_STANDARD.decode(encoded).ok()?;
        Some(Self::Picture(encoded.to_owned()))
    }

    /// The table unless it is empty. A long one shows its first rows, and the rest are folded away.
    pub fn table(mut table: Table) -> Vec<Self> {
        match table.rows.len() {
            0 => Vec::new(),
            1..=18 => vec![Self::Table(table)],
            _ => {
                let rest = Table {
                    caption: String::new(),
                    columns: table.columns.clone(),
                    rows: table.rows.split_off(10),
                };
                let summary = figure::count(rest.rows.len(), "more row");
                vec![
                    Self::Table(table),
                    Self::Folded {
                        summary,
                        blocks: vec![Self::Table(rest)],
                    },
                ]
            }
        }
    }

    /// The charts in this block, folded or not.
    pub fn all_charts(&self) -> Vec<&Chart> {
        match self {
            Self::Charts(charts) => charts.iter().collect(),
            Self::Folded { blocks, .. } => blocks.iter().flat_map(Self::all_charts).collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Table {
    pub caption: String,
    pub columns: Vec<Column>,
    pub rows: Vec<TableRow>,
}

#[derive(Clone, Serialize)]
pub struct Column {
    pub title: String,
    /// Figures are aligned right and never wrapped.
    pub is_figure: bool,
}

#[derive(Clone, Serialize)]
pub struct TableRow {
    /// The colour of the topology that the row is about.
    pub colour: Option<String>,
    pub cells: Vec<String>,
    pub link: Option<Link>,
}

/// Makes a link of one of a row's cells.
#[derive(Clone, Serialize)]
pub struct Link {
    /// The title of the cell's column.
    pub column: &'static str,
    /// A relative address, or `#` and a [`Block::Anchor`].
    pub target: String,
}

impl Table {
    /// A table whose rows start with `words` and go on with `figures`.
    pub fn new(caption: &str, words: &[&str], figures: &[&str]) -> Self {
        let column = |is_figure| {
            move |title: &&str| Column {
                title: (*title).to_owned(),
                is_figure,
            }
        };
        let columns = words
            .iter()
            .map(column(false))
            .chain(figures.iter().map(column(true)))
            .collect();
        Self {
            caption: caption.to_owned(),
            columns,
            rows: Vec::new(),
        }
    }

    pub fn push(&mut self, arm: Option<Arm>, cells: impl IntoIterator<Item = String>) {
        let cells: Vec<String> = cells.into_iter().collect();
        assert_eq!(
            cells.len(),
            self.columns.len(),
            "a row of {:?} does not fit its columns",
            self.caption
        );
        self.rows.push(TableRow {
            colour: arm.map(colour_code),
            cells,
            link: None,
        });
    }

    /// Has the last row's cell in `column` lead to `target`, if there is one.
    pub fn link(&mut self, column: &'static str, target: Option<String>) {
        if let Some(row) = self.rows.last_mut() {
            row.link = target.map(|target| Link { column, target });
        }
    }

    /// Drops the columns that say nothing in any row.
    pub fn trimmed(mut self) -> Self {
        for index in (0..self.columns.len()).rev() {
            if self
                .rows
                .iter()
                .all(|row| ["", figure::MISSING].contains(&row.cells[index].as_str()))
            {
                self.columns.remove(index);
                self.rows
                    .iter_mut()
                    .for_each(|row| drop(row.cells.remove(index)));
            }
        }
        self
    }
}
