//! GitHub-flavoured Markdown, with charts as links to their files.

use crate::console::{line, printable};
use crate::report::document::{Block, Document, Table};

pub fn render(document: &Document) -> String {
    let opening = [
        format!("# {}", escape(&document.title)),
        format!("**{}**", escape(&document.headline)),
    ];
    let sections = document
        .sections
        .iter()
        .map(|section| format!("## {}\n\n{}", section.title, blocks(&section.blocks)));
    let parts = opening
        .into_iter()
        .chain(document.lead.iter().map(block))
        .chain(sections);
    parts.collect::<Vec<_>>().join("\n\n") + "\n"
}

fn blocks(blocks: &[Block]) -> String {
    let shown = blocks.iter().map(block).filter(|text| !text.is_empty());
    shown.collect::<Vec<_>>().join("\n\n")
}

fn block(block: &Block) -> String {
    match block {
        Block::Text(text) => escape(text),
        Block::Warning(text) => format!("> **Warning:** {}", escape(text)),
        Block::Verbatim(text) => {
            let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest_run.max(2) + 1);
            format!("{fence}text\n{}\n{fence}", printable(text).trim_end())
        }
        Block::Table(content) if content.caption.is_empty() => table(content),
        Block::Table(content) => format!("### {}\n\n{}", escape(&content.caption), table(content)),
        Block::Anchor(_) => String::new(),
        Block::Picture(encoded) => {
            format!("![A picture of the state](data:image/jpeg;base64,{encoded})")
        }
        Block::Charts(charts) => {
            let images = charts
                .iter()
                .map(|chart| format!("![{}]({})", escape(&chart.description), chart.file));
            images.collect::<Vec<_>>().join("\n")
        }
        Block::Folded {
            summary,
            blocks: inside,
        } => {
            // Markdown is not parsed on a line that starts with a tag.
            let summary = minijinja::HtmlEscape(&line(summary)).to_string();
            format!(
                "<details><summary>{summary}</summary>\n\n{}\n\n</details>",
                blocks(inside)
            )
        }
    }
}

fn table(table: &Table) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let titles = row(table
        .columns
        .iter()
        .map(|column| escape(&column.title))
        .collect());
    let rule = row(table
        .columns
        .iter()
        .map(|column| if column.is_figure { "--:" } else { "---" }.into())
        .collect());
    let rows = table
        .rows
        .iter()
        .map(|body| row(body.cells.iter().map(|cell| escape(cell)).collect()));
    [titles, rule]
        .into_iter()
        .chain(rows)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Text that stays text inside a line. Every paragraph starts with our own words, so list markers
/// need no care.
fn escape(text: &str) -> String {
    let text: Vec<char> = line(text).chars().collect();
    let is_inside_word = |at: usize| {
        at > 0
            && text[at - 1].is_alphanumeric()
            && text.get(at + 1).is_some_and(|next| next.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (at, &c) in text.iter().enumerate() {
        let starts_link = c == ':' && text.get(at + 1) == Some(&'/');
        if "\\`*[]<>|~&#$@".contains(c) || c == '_' && !is_inside_word(at) || starts_link {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_in_a_line_and_in_a_fence() {
        assert_eq!(
            escape("a|b\n<i>[x](y) _z_ flip_rate"),
            r"a\|b \<i\>\[x\](y) \_z\_ flip_rate"
        );
        assert_eq!(
            block(&Block::Verbatim("````\n# out".into())),
            "`````text\n````\n# out\n`````"
        );
    }
}
