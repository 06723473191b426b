//! A document as HTML, Markdown or terminal text.

mod html;
pub mod markdown;
pub mod terminal;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::chart::Chart;
use super::document::{Block, Document};
use crate::whole::write_whole;

/// Writes `index.html`, `report.md` and each chart's SVG into `folder`. It first refuses a folder
/// where one of those, or of the `tables` that the caller writes next, would replace a file of the
/// user's.
pub fn write(document: &Document, folder: &Path, tables: &[&str]) -> Result<()> {
    let page = html::render(document)?;
    let blocks = document
        .lead
        .iter()
        .chain(document.sections.iter().flat_map(|section| &section.blocks));
    let charts: Vec<&Chart> = blocks.flat_map(Block::all_charts).collect();
    if let Some(file) = foreign_file(folder, &charts, tables) {
        bail!(
            "{} is not from isolab and would be overwritten; move it, or choose another --out",
            file.display()
        );
    }
    let cleared = fs::create_dir_all(folder).and_then(|()| remove_charts(folder));
    cleared.with_context(|| format!("cannot write the report in {}", folder.display()))?;
    let write = |name: &str, text: &str| {
        write_whole(&folder.join(name), |file| {
            Ok(file.write_all(text.as_bytes())?)
        })
    };
    charts
        .iter()
        .try_for_each(|chart| write(&chart.file, &chart.svg))?;
    write("report.md", &markdown::render(document))?;
    write("index.html", &page)
}

/// Pages and charts carry their own marks. The tables are ours where a page beside them is.
fn foreign_file(folder: &Path, charts: &[&Chart], tables: &[&str]) -> Option<PathBuf> {
    let judge = |name: &str, is_ours: fn(&[u8]) -> bool| {
        let path = folder.join(name);
        fs::read(&path)
            .ok()
            .map(|content| (path, is_ours(&content)))
    };
    let markdown = judge("report.md", |text| text.starts_with(b"# isolab "));
    let page = judge("index.html", |text| {
        String::from_utf8_lossy(text).contains("\n<title>isolab ")
    });
    let has_report = [&markdown, &page]
        .into_iter()
        .flatten()
        .any(|(_, is_ours)| *is_ours);
    let tables = tables
        .iter()
        .map(|name| folder.join(name))
        .filter(|path| path.exists())
        .map(|path| (path, has_report));
    let charts = charts
        .iter()
        .filter_map(|chart| judge(&chart.file, Chart::is_ours));
    let mut files = markdown.into_iter().chain(page).chain(tables).chain(charts);
    files.find(|(_, is_ours)| !is_ours).map(|(path, _)| path)
}

/// A chart left from another report would pass for part of this one. Other people's files stay.
fn remove_charts(folder: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "svg")
            && Chart::is_ours(&fs::read(&path)?)
        {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
