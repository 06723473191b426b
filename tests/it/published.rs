//! The published pages are what the code writes today, and the manual leads to each of them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::run::sandbox::{ROOT, Sandbox};

/// The published comparisons, each with its baseline and its candidate.
const COMPARISONS: [[&str; 3]; 2] = [
    ["audit-q8_0", "local-f32", "llama-cpp-q8_0"],
    ["audit-q4_k_m", "local-f32", "llama-cpp-q4_k_m"],
];

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// The pages and charts under `folder`, by their paths from it.
fn pages(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for path in entries(folder) {
        let name = Path::new(path.file_name().unwrap());
        if path.is_dir() {
            let inner = pages(&path).into_iter();
            found.extend(inner.map(|(inner, text)| (name.join(inner), text)));
        } else if path
            .extension()
            .is_some_and(|kind| kind != "parquet" && kind != "csv")
        {
            found.insert(name.to_owned(), fs::read_to_string(&path).unwrap());
        }
    }
    found
}

fn manual() -> Vec<(PathBuf, String)> {
    let root = Path::new(ROOT);
    let mut files = entries(&root.join("docs"));
    files.extend(["README.md", "CHANGELOG.md", "datasets/README.md"].map(|name| root.join(name)));
    let read = |file: PathBuf| (file.clone(), fs::read_to_string(file).unwrap());
    files.into_iter().map(read).collect()
}

#[test]
fn the_published_pages_are_what_the_code_writes() {
    let sandbox = Sandbox::new(0, "");
    sandbox.copy(
        &Path::new(ROOT).join("results/published"),
        "results/published",
    );
    sandbox.exits(0, &["report", "results/published"]);
    for [name, baseline, candidate] in COMPARISONS {
        let [baseline, candidate] =
            [baseline, candidate].map(|run| format!("results/published/{run}"));
        let out = format!("reports/published/{name}");
        sandbox.exits(0, &["compare", &baseline, &candidate, "--out", &out]);
    }

    let written = pages(&sandbox.path("reports/published"));
    let published = pages(&Path::new(ROOT).join("reports/published"));
    let names = written.keys().chain(published.keys());
    let stale = Vec::from_iter(names.filter(|&name| written.get(name) != published.get(name)));
    assert!(
        stale.is_empty(),
        "run `isolab report results/published`, and `isolab compare` for an audit: {stale:#?}"
    );
}

#[test]
fn a_published_study_opens_with_the_answer_to_its_own_question() {
    for (study, words) in [
        (
            "quickstart",
            "tree is the fastest topology that meets the budget",
        ),
        ("option-order", "The worst order of options"),
        ("depth-time", "Stopping at layer 11 is"),
        // 42.5% with the remedy, where the commonest answer gets 46.2%.
        (
            "rotations-time",
            "Even with it, the model is near its floor.",
        ),
    ] {
        let page =
            fs::read_to_string(format!("{ROOT}/reports/published/{study}/report.md")).unwrap();
        let headline = page.lines().nth(2).unwrap();
        assert!(headline.contains(words), "{headline}");
        assert!(study != "quickstart" || !page.contains("Warning"), "{page}");
    }
}

#[test]
fn the_manual_cites_every_published_report() {
    let manual: String = manual().into_iter().map(|(_, text)| text).collect();
    let folders = entries(&Path::new(ROOT).join("reports/published"));
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        let link = format!(
            "reports/published/{}/",
            folder.file_name().unwrap().display()
        );
        assert!(manual.contains(&link), "nothing cites {link}");
    }
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let words = words.replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_within_the_manual_leads_somewhere() {
    let mut broken = Vec::new();
    for (file, text) in manual() {
        let links = text.split("](").skip(1);
        let links = links.filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match path {
                "" => file.clone(),
                path => file.with_file_name(path),
            };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.to_owned());
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", file.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
