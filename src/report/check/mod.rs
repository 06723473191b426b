//! A gate's verdict, for people and for CI systems.

mod json;
mod junit;

use anyhow::Result;

use super::document::{Block, Document, Table};
use super::{figure, format};
use crate::gate::{Check, Finding, GateVerdict};
use crate::record::Manifest;
use crate::results::CellNames;

/// How `isolab check` prints.
#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum VerdictFormat {
    /// A table.
    #[default]
    Terminal,
    /// One JSON object.
    Json,
    /// JUnit XML, with a test case per limit and cell.
    Junit,
    /// For a pull request or a GitHub step summary.
    Markdown,
}

/// The verdict on the run that has `manifest`, without a final newline.
pub fn render(check: &Check, manifest: &Manifest, format: VerdictFormat) -> Result<String> {
    let labels = CellNames::new(&manifest.cells);
    let text = match format {
        VerdictFormat::Terminal => {
            format::terminal::render(&blocks(check, &labels), &headline(check))
        }
        VerdictFormat::Json => json::render(check, &manifest.name)?,
        VerdictFormat::Junit => junit::render(check, &manifest.name, &labels)?,
        VerdictFormat::Markdown => format::markdown::render(&Document {
            title: format!("isolab check: {}", manifest.name),
            headline: headline(check),
            lead: blocks(check, &labels),
            sections: Vec::new(),
        }),
    };
    Ok(text.trim_end().to_owned())
}

pub(super) fn headline(check: &Check) -> String {
    let count = |verdict| {
        check
            .findings()
            .filter(|(_, finding)| finding.verdict == verdict)
            .count()
    };
    let [passed, undecided, failed] = [
        GateVerdict::Pass,
        GateVerdict::Inconclusive,
        GateVerdict::Fail,
    ]
    .map(count);
    let verdict = check.verdict().name().to_uppercase();
    let gaps = if check.gaps.is_empty() {
        String::new()
    } else {
        format!(", {}", figure::count(check.gaps.len(), "gap"))
    };
    format!("{verdict}: {passed} passed, {failed} failed, {undecided} inconclusive{gaps}.")
}

/// The findings from the worst to the best, and then the gaps.
pub(super) fn blocks(check: &Check, labels: &CellNames) -> Vec<Block> {
    let mut findings: Vec<_> = check.findings().collect();
    findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.verdict));
    let mut table = Table::new(
        "",
        &[
            "Cell",
            "Verdict",
            "Budget",
            "Observed (90% interval)",
            "States",
            "Note",
        ],
        &[],
    );
    for (cell, finding) in findings {
        let cells = [
            labels.cell(cell),
            finding.verdict.name().to_owned(),
            figure::limit(&finding.limit),
            figure::observed(finding),
            figure::or_missing(finding.observed, |observed| observed.states.to_string()),
            advice(finding).unwrap_or_default(),
        ];
        table.push(Some(cell.topology), cells);
    }
    let table = (!table.rows.is_empty()).then(|| Block::Table(table.trimmed()));
    table
        .into_iter()
        .chain(check.gaps.iter().cloned().map(Block::Warning))
        .collect()
}

fn advice(finding: &Finding) -> Option<String> {
    (finding.verdict == GateVerdict::Inconclusive).then(|| figure::advice(finding))
}
