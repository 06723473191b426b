//! Plain text, the same on a terminal and in a pipe.

use comfy_table::{CellAlignment, presets};

use crate::console::{line, printable};
use crate::report::document::{Block, Table};

/// The blocks, then the headline last, where the eye lands. Charts are left out.
pub fn render(blocks: &[Block], headline: &str) -> String {
    blocks
        .iter()
        .flat_map(block)
        .chain([line(headline)])
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn block(content: &Block) -> Vec<String> {
    match content {
        Block::Text(text) => vec![line(text)],
        Block::Warning(text) => vec![format!("warning: {}", line(text))],
        Block::Verbatim(text) => vec![printable(text)],
        Block::Table(content) => vec![table(content)],
        Block::Charts(_) | Block::Picture(_) | Block::Anchor(_) => Vec::new(),
        Block::Folded { blocks, .. } => blocks.iter().flat_map(block).collect(),
    }
}

fn table(table: &Table) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_preset(presets::NOTHING)
        .set_header(table.columns.iter().map(|column| line(&column.title)));
    grid.add_rows(
        table
            .rows
            .iter()
            .map(|row| row.cells.iter().map(|cell| line(cell)).collect::<Vec<_>>()),
    );
    for (drawn, column) in grid.column_iter_mut().zip(&table.columns) {
        drawn.set_padding((0, 2));
        drawn.set_cell_alignment(if column.is_figure {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    grid.trim_fmt()
}
