//! A disk that fills up, and a folder that cannot be written.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use super::*;

const SIGXFSZ: i32 = 25;

/// The tables and the report, without the hidden drafts that a kill leaves.
fn outputs(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = ["out", "out/report"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(sandbox.path(folder)).unwrap());
    let shown = paths
        .map(Result::unwrap)
        .filter(|file| !file.file_name().to_string_lossy().starts_with('.'));
    let files = shown.map(|file| file.path()).filter(|path| path.is_file());
    files
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

/// Lets files grow by half at each attempt, until `args` succeed. `check` sees each attempt that
/// the limit ended.
fn with_growing_room(sandbox: &Sandbox, trap: &str, args: &[&str], mut check: impl FnMut(Output)) {
    for blocks in std::iter::successors(Some(0), |blocks| Some(blocks + 1 + blocks / 2)).take(24) {
        match after(&format!("{trap}; ulimit -f {blocks}"), sandbox, args)
            .output()
            .unwrap()
        {
            output if output.status.success() => return,
            output => check(output),
        }
    }
    panic!("{args:?} never succeeded");
}

#[test]
fn a_disk_that_fills_up_at_any_stage_is_named_and_no_finished_request_is_lost() {
    let sandbox = sandbox(3, "timed_states: 0");
    let (mut messages, mut kept) = (String::new(), String::new());
    with_growing_room(&sandbox, "trap '' XFSZ", &RUN, |output| {
        assert_ends(&output, 2, &["cannot write", "File too large"]);
        messages += &String::from_utf8_lossy(&output.stderr);
        let journal = sandbox.read("out/journal.jsonl");
        assert!(journal.starts_with(&kept));
        kept = journal[..journal.rfind('\n').map_or(0, |end| end + 1)].to_owned();
    });
    for stage in [
        "manifest.json",
        "journal.jsonl; the same command resumes",
        "summary.parquet",
    ] {
        assert!(
            messages.contains(&format!("out/{stage}")),
            "{stage} is not in: {messages}"
        );
    }
    assert!(kept.contains("measurement") && sandbox.read("out/journal.jsonl").starts_with(&kept));
    assert_eq!(
        sandbox.open("out").decisions(),
        sandbox.run("whole", &[]).decisions()
    );
}

#[test]
fn a_kill_in_the_middle_of_any_write_leaves_every_table_whole() {
    let sandbox = sandbox(1, "");
    sandbox.run("out", &[]);
    let (whole, mut kills) = (outputs(&sandbox), 0);
    with_growing_room(&sandbox, "trap - XFSZ", &["report", "out"], |output| {
        assert_eq!(output.status.signal(), Some(SIGXFSZ));
        assert!(
            outputs(&sandbox)
                .iter()
                .all(|(path, bytes)| whole[path] == *bytes)
        );
        kills += 1;
    });
    assert!(kills > 5 && outputs(&sandbox) == whole);
}

/// A comparison writes its pages before its larger tables, so here the limit meets them.
#[test]
fn a_page_that_was_never_finished_is_not_taken_for_a_file_of_the_users() {
    let (sandbox, mut messages) = (sandbox(1, ""), String::new());
    sandbox.run("out", &[]);
    with_growing_room(
        &sandbox,
        "trap '' XFSZ",
        &["compare", "out", "out", "--out", "pages"],
        |output| {
            assert_ends(&output, 2, &["cannot write pages/", "File too large"]);
            messages += &String::from_utf8_lossy(&output.stderr);
        },
    );
    assert!(messages.contains("pages/index.html"), "{messages}");
}

#[test]
fn output_to_a_full_disk_is_an_error_and_progress_to_one_is_not() {
    let (sandbox, full) = (sandbox(1, ""), || File::create("/dev/full").unwrap());
    assert_ends(
        &sandbox.command(&ASK).stdout(full()).output().unwrap(),
        2,
        &["No space left on device"],
    );
    assert_ends(
        &sandbox.command(&RUN).stderr(full()).output().unwrap(),
        0,
        &[],
    );
    assert_eq!(
        sandbox.open("out").decisions(),
        sandbox.run("whole", &[]).decisions()
    );
}

#[test]
fn a_read_only_folder_is_named_before_any_weights_load_and_its_run_can_still_be_judged() {
    let sandbox = sandbox(1, "gate: {tree: {max_drift: 0}}");
    sandbox.run("out", &[]);
    let before = outputs(&sandbox);
    chmod(&sandbox, "a-w", "");
    for (args, place) in [
        (
            &RUN[..],
            "cannot write out/journal.jsonl; choose another folder with --out",
        ),
        (
            &RUN[..2],
            "cannot write results/spec/journal.jsonl; choose another folder with --out",
        ),
        (&["report", "out"], "cannot write out/decisions.parquet"),
        (&["init", "new"], "cannot make new"),
    ] {
        let output = after(CAPS, &sandbox, args).output().unwrap();
        assert_ends(&output, 2, &[place, "Permission denied"]);
        assert!(!String::from_utf8_lossy(&output.stderr).contains("loading"));
    }
    assert_ends(
        &after(CAPS, &sandbox, &["check", "out"]).output().unwrap(),
        0,
        &[],
    );
    assert!(outputs(&sandbox) == before);
    chmod(&sandbox, "u+w", "");
}

#[test]
fn init_on_a_full_disk_leaves_nothing_in_the_way_of_the_next_attempt() {
    let (sandbox, mut refusals) = (sandbox(0, ""), 0);
    with_growing_room(&sandbox, "trap '' XFSZ", &["init", "new"], |output| {
        assert_ends(&output, 2, &["cannot write new/"]);
        refusals += 1;
    });
    assert!(refusals > 2);
}
