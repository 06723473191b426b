//! Reports in a real browser. These tests need `chromium` on the PATH, so they run only with
//! `--ignored`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::report_pages::known_flips;
use crate::synthetic::{Synthetic, TOPOLOGIES, cell, cells, wide_sweep};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
                     --disable-background-networking --disable-component-update --disable-sync \
                     --dump-dom";

/// What `browser.html` finds in the run's report, at the width of a phone and of a desktop.
fn inspect(run: Synthetic) -> Vec<Value> {
    let run = run.write();
    run.report();
    let report = json!(run.read("report/index.html"))
        .to_string()
        .replace('<', "\\u003c");
    let page = run.run.join("browser.html");
    fs::write(
        &page,
        include_str!("browser.html").replace("REPORT", &report),
    )
    .unwrap();

    let mut chromium = Command::new("chromium");
    chromium.args(FLAGS.split(' ')).arg(format!(
        "--user-data-dir={}",
        run.run.join("profile").display()
    ));
    // Chromium does not start as root with its sandbox. Our new file's owner is who we are.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&fs::metadata(&page).unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = chromium
        .arg(page)
        .output()
        .expect("chromium is on the PATH");
    let dom = String::from_utf8(output.stdout).unwrap();
    let found = dom
        .split_once("<xmp>")
        .and_then(|(_, rest)| rest.rsplit_once("</xmp>"));
    let widths: Vec<Value> =
        serde_json::from_str(found.expect("chromium shows the page").0).unwrap();
    assert_eq!(widths.len(), 2);
    widths
}

#[test]
#[ignore = "needs chromium"]
fn markup_in_a_state_a_question_an_option_or_an_axis_is_displayed_as_text() {
    const MARKUP: &str = "</pre></svg></td><marquee \
                          class=\"user\">&amp;</marquee><script>document.title = 1</script>";
    let cells = [
        ("independent", "a"),
        ("independent", MARKUP),
        ("sheet", MARKUP),
    ];
    let cells = cells.map(|(topology, wording)| cell(topology, json!({"wording": wording})));
    for page in inspect(Synthetic {
        text: MARKUP,
        ..Synthetic::new(cells.into(), 12)
    }) {
        let text = page["text"].as_str().unwrap();
        for shown in ["The build failed.", "Which is it?", "oak"] {
            assert!(text.contains(&format!("{MARKUP}{shown}")), "{shown}");
        }
        assert_eq!(
            (&page["injected"], &page["faults"]),
            (&json!(0), &json!([]))
        );
    }
}

#[test]
#[ignore = "needs chromium"]
fn no_text_overlaps_or_is_clipped_with_one_cell_or_two_hundred() {
    for cells in [cells(&["independent"]), cells(&TOPOLOGIES), wide_sweep()] {
        for page in inspect(Synthetic::new(cells, 4)) {
            assert!(page["labels"].as_u64().unwrap() > 50);
            assert_eq!(page["faults"], json!([]));
        }
    }
}

#[test]
#[ignore = "needs chromium"]
fn every_point_of_a_frontier_is_seen_with_three_cells_or_thirty() {
    // All but the first few take the same time, and many drift alike.
    let sheets = (1..=22).map(|size| cell("sheet-batch", json!({"size": size})));
    let crowd = Vec::from_iter(cells(&TOPOLOGIES).into_iter().chain(sheets));
    for cells in [cells(&["independent", "tree", "trie"]), crowd] {
        // Each has a marker on the chart, and one in the legend.
        let markers = 2 * cells.len();
        for page in inspect(Synthetic::new(cells, 4)) {
            assert_eq!(
                (&page["markers"], &page["faults"]),
                (&json!([markers]), &json!([]))
            );
        }
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_flip_count_opens_that_cell_s_flips() {
    let expected = json!([
        {"count": "15 of 40", "heading": "sheet: 15 flips against independent", "opened": true},
        {"count": "1 of 40", "heading": "chain: 1 flip against independent", "opened": true},
    ]);
    for page in inspect(known_flips(10)) {
        assert_eq!(page["flips"], expected);
    }
}
