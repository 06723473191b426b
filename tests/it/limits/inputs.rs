//! Specs, requests and datasets that are past a limit.

use serde_json::{Value, json};

use super::*;

const DRY_RUN: [&str; 3] = ["run", "spec.yaml", "--dry-run"];

#[track_caller]
fn assert_spec_refused(keys: &str, parts: &[&str]) {
    assert_refused(&sandbox(1, keys), &DRY_RUN, parts);
}

/// A YAML list of what `item` makes of 1 to `count`.
fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    format!("[{}]", (1..=count).map(item).collect::<Vec<_>>().join(","))
}

fn numbers(count: usize) -> String {
    list(count, |n| n.to_string())
}

#[test]
fn a_spec_may_fill_its_limit_and_no_more_even_from_an_endless_stream() {
    let sandbox = sandbox(1, "");
    let spec = sandbox.read("spec.yaml");
    let full = format!("{spec}{}", "#".repeat((1 << 20) - spec.len()));
    sandbox.write("spec.yaml", &full);
    sandbox.exits(0, &DRY_RUN);
    sandbox.write("spec.yaml", full + "#");
    assert_refused(
        &sandbox,
        &DRY_RUN,
        &["spec.yaml", "over the limit of 1 MiB"],
    );
    assert_refused(
        &sandbox,
        &["run", "/dev/zero"],
        &["/dev/zero", "over the limit of 1 MiB"],
    );
}

#[test]
fn aliases_are_refused_by_what_they_stand_for() {
    let tenfold = |level| {
        format!(
            "a{level}: &a{level} {}\n",
            list(10, |_| format!("*a{}", level - 1))
        )
    };
    let billion = format!("a0: &a0 x\n{}", (1..=9).map(tenfold).collect::<String>());
    assert_spec_refused(
        &billion,
        &["spec.yaml:", "aliases expanded", "limit of 10000 values"],
    );
    let gigabyte = format!(
        "a: &a {}\nb: {}",
        "x".repeat(500_000),
        list(2000, |_| "*a".into())
    );
    assert_spec_refused(
        &gigabyte,
        &["spec.yaml:", "aliases expanded", "limit of 1 MiB"],
    );
    assert_spec_refused(
        "sweep: &own {include: [*own]}",
        &["spec.yaml:4", "an alias inside its own anchor"],
    );
}

#[test]
fn an_alias_in_ordinary_use_is_followed() {
    let sandbox = sandbox(
        1,
        "gate: {tree: &exact {max_drift: 0}, trie: *exact}\nsweep: {topology: [tree, trie]}",
    );
    assert_eq!(
        sandbox.run("out", &[]).manifest["gate"]["trie"],
        json!({"max_drift": 0.0})
    );
}

#[test]
fn nesting_of_any_kind_is_refused_however_deep_it_goes() {
    for open in ["[", "{a: ", "[\n ", "[a, "] {
        assert_spec_refused(
            &format!("sweep: {}", open.repeat(4096)),
            &["spec.yaml:", "limit of 32 levels"],
        );
        assert_spec_refused(
            &format!("sweep: {}", open.repeat(200_000)),
            &["spec.yaml:", "4096 opening brackets"],
        );
    }
    assert_spec_refused(
        &format!("sweep:\n {}", "- ".repeat(200_000)),
        &["spec.yaml:5", "limit of 32 levels"],
    );
    let set = format!("sweep={}", "[".repeat(500));
    assert_refused(
        &sandbox(1, ""),
        &["run", "spec.yaml", "--set", &set],
        &["limit of 32 levels"],
    );
    let set = format!("{}a=1", "a.".repeat(500));
    assert_refused(
        &sandbox(1, ""),
        &["run", "spec.yaml", "--set", &set],
        &["limit of 32 levels"],
    );
}

#[test]
fn cells_are_counted_before_they_are_listed() {
    let (sheets, sizes, pointers) = (
        list(3000, |_| "sheet".into()),
        numbers(3000),
        list(3000, |n| format!("'{{n}}x{n}'")),
    );
    let sweep = format!("sweep: {{topology: {sheets}, size: {sizes}, pointer: {pointers}}}");
    assert_spec_refused(
        &sweep,
        &[
            "spec.yaml:4: sweep",
            "27000000000 cells, over the limit of 100000",
        ],
    );
    let sweep = "sweep: {topology: tree, option_order: {shuffles: 255}, question_order: \
                 {shuffles: 255}, questions: [1, 2]}";
    assert_spec_refused(sweep, &["130050 cells"]);
    let sweep = format!(
        "sweep: {{topology: tree, temperature: {}, state_tokens: {}}}",
        numbers(9091),
        numbers(11)
    );
    assert_spec_refused(&sweep, &["100001 cells"]);
}

#[test]
fn sizes_and_pointers_count_for_sheets_alone() {
    let pointers = list(1000, |n| format!("'{{n}}x{n}'"));
    let sandbox = sandbox(
        1,
        &format!(
            "sweep: {{topology: tree, size: {}, pointer: {pointers}}}",
            numbers(1000)
        ),
    );
    assert_ends(
        &after(CAPS, &sandbox, &DRY_RUN).output().unwrap(),
        0,
        &["checking 1 request"],
    );
}

#[test]
fn numbers_that_multiply_the_work_are_limited() {
    assert_spec_refused(
        "repeats: 1000000000000",
        &["spec.yaml:4: repeats", "1 to 10000"],
    );
    assert_spec_refused("folds: 1000000000000", &["spec.yaml:4: folds", "2 to 100"]);
    assert_spec_refused(
        "sweep: {state_tokens: 1048577}",
        &["sweep.state_tokens", "1 to 1048576"],
    );
    assert_spec_refused(
        "sweep: {option_order: {shuffles: 256}}",
        &["sweep.option_order", "1 to 255"],
    );
}

#[test]
fn a_question_may_have_255_options_and_no_more() {
    let sandbox = sandbox(1, "");
    let write = |options: usize| {
        let criteria: Value = (0..options).map(|n| (format!("o{n}"), ())).collect();
        let row = json!({"id": "a", "state": "s", "questions": {"q": {"type": "choice", "criteria": criteria}}});
        sandbox.write("request.json", row.to_string());
        sandbox.write("data.jsonl", row.to_string());
    };
    write(255);
    sandbox.exits(0, &DRY_RUN);
    for options in [256, 100_000] {
        write(options);
        let why = format!("it has {options} options; give 1 to 255");
        assert_refused(&sandbox, &ASK, &["request.json", &why]);
        assert_refused(&sandbox, &DRY_RUN, &["data.jsonl:1", &why]);
    }
}

#[test]
fn deeply_nested_json_is_refused() {
    let sandbox = sandbox(1, "");
    let row = format!(r#"{{"id": "a", "state": {}"#, "[".repeat(500_000));
    sandbox.write("request.json", &row);
    sandbox.write("data.jsonl", &row);
    assert_refused(&sandbox, &ASK, &["request.json", "recursion limit"]);
    assert_refused(&sandbox, &DRY_RUN, &["data.jsonl:1", "recursion limit"]);
}

#[test]
fn a_line_a_dataset_and_a_request_are_limited_in_size() {
    let sandbox = sandbox(1, "");
    lengthen(&sandbox, "data.jsonl", 17 << 20);
    assert_refused(
        &sandbox,
        &DRY_RUN,
        &["data.jsonl:2", "over the limit of 16 MiB"],
    );
    lengthen(&sandbox, "data.jsonl", 8 << 30);
    assert_refused(
        &sandbox,
        &DRY_RUN,
        &["data.jsonl is over the limit of 1 GiB"],
    );
    lengthen(&sandbox, "request.json", (16 << 20) + 1);
    assert_refused(
        &sandbox,
        &ASK,
        &["request.json is over the limit of 16 MiB"],
    );
    let endless = after(
        &format!("{CAPS}; exec < /dev/zero"),
        &sandbox,
        &["ask", "-", "--model", "./model"],
    )
    .output();
    assert_ends(
        &endless.unwrap(),
        2,
        &["standard input is over the limit of 16 MiB"],
    );
}

#[test]
fn a_file_of_over_a_million_rows_is_refused() {
    let sandbox = sandbox(
        1,
        "columns: {state: s}\nquestions: {q: {type: noul, instructions: Is it}}",
    );
    for (file, header, row) in [
        ("a.jsonl", "", "{\"s\":1}\n"),
        ("a.json", "", "{\"s\":1} "),
        ("a.csv", "s\n", "a\n"),
    ] {
        sandbox.write(file, header.to_owned() + &row.repeat(1_000_001));
        let dataset = format!("dataset={file}");
        assert_refused(
            &sandbox,
            &[&DRY_RUN[..], &["--set", &dataset]].concat(),
            &[file, "limit of 1000000 rows"],
        );
    }
}

#[test]
fn a_profile_is_limited_in_size() {
    let sandbox = sandbox(1, "");
    sandbox.write("profile.json", "{");
    lengthen(&sandbox, "profile.json", 8 << 30);
    assert_refused(
        &sandbox,
        &[&ASK[..], &["--profile", "profile.json"]].concat(),
        &["over the limit of 256 MiB"],
    );
}

#[test]
fn a_journal_line_with_an_impossible_count_or_time_is_named_as_damaged() {
    let sandbox = sandbox(1, "");
    let last = sandbox.run("out", &[]).entries.pop().unwrap();
    let journal = sandbox.read("out/journal.jsonl");
    let (earlier, _) = journal.trim_end().rsplit_once('\n').unwrap();
    for (place, number) in [
        ("/timing/questions", json!(u64::MAX)),
        ("/answers/0/place", json!(u64::MAX)),
        ("/timing/cold/state_ms", json!(1e308)),
        ("/timing/cold/state_ms", json!(-1)),
    ] {
        let mut line = last.clone();
        // With no checksum, as in format 1, only the value can give the damage away.
        line.as_object_mut().unwrap().remove("crc");
        *line["measurement"].pointer_mut(place).unwrap() = number;
        sandbox.write("out/journal.jsonl", format!("{earlier}\n{line}\n"));
        assert!(
            sandbox
                .exits(0, &["report", "out"])
                .0
                .contains("Line 4 of the journal of \"spec\" is damaged")
        );
    }
}

#[test]
fn a_prompt_far_over_the_context_is_refused_before_it_is_all_tokenized() {
    let questions = |count| {
        Value::from_iter((0..count).map(|n| (format!("q{n}"), row(0)["questions"]["gate"].clone())))
    };
    let long = "The parcel is late. ".repeat(400_000);
    for (state, count, sweep) in [
        (&*long, 32, "{}"),
        (&*long, 1, "{state_tokens: 512}"),
        ("Late.", 4000, "{topology: sheet}"),
        ("Late.", 4000, "{topology: chain}"),
    ] {
        let sandbox = sandbox(0, &format!("sweep: {sweep}"));
        sandbox.write(
            "data.jsonl",
            json!({"state": state, "questions": questions(count)}).to_string(),
        );
        assert_refused(&sandbox, &RUN, &["over the model's context of 8192"]);
    }
    assert_refused(
        &sandbox(1, "sweep: {state_tokens: 1000000}"),
        &RUN,
        &["no room in the model's context"],
    );
}

#[test]
fn a_template_or_a_wording_that_loops_is_refused() {
    const LOOP: &str =
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
    let sandbox = sandbox(1, &format!("wordings: {{slow: {{system: '{LOOP}'}}}}"));
    assert_refused(&sandbox, &RUN, &["wordings.slow", "look for a loop"]);
    sandbox.write("model/chat_template.jinja", LOOP);
    assert_refused(&sandbox, &ASK, &["chat template", "look for a loop"]);
    sandbox.write(
        "model/chat_template.jinja",
        "{% for a in range(99999) %}{% set b = ('a' * 9999999) | upper %}{% endfor %}",
    );
    assert_refused(&sandbox, &ASK, &["chat template", "over the limit of 2 s"]);
}

#[test]
fn a_manifest_is_limited_in_size_and_in_its_counts() {
    let sandbox = sandbox(1, "");
    let mut manifest = sandbox.run("out", &[]).manifest;
    manifest["states"] = json!(u64::MAX);
    sandbox.write("out/manifest.json", manifest.to_string());
    assert_refused(
        &sandbox,
        &["report", "out"],
        &["manifest.json", "impossible"],
    );
    lengthen(&sandbox, "out/manifest.json", 4 << 30);
    assert_refused(
        &sandbox,
        &["report", "out"],
        &["manifest.json is over the limit of 128 MiB"],
    );
}

#[test]
fn a_few_states_are_drawn_from_a_large_table_without_holding_every_rows_questions() {
    let question = |n| {
        format!(
            "  q{n}: {{type: choice, instructions: Who takes {n}?, criteria: [billing, \
             shipping]}}\n"
        )
    };
    let sandbox = sandbox(
        0,
        &format!(
            "states: 2\nquestions:\n{}",
            String::from_iter((0..32).map(question))
        ),
    );
    sandbox.write(
        "t.csv",
        format!(
            "state\n{}",
            String::from_iter((0..8000).map(|n| format!("Ticket {n}\n")))
        ),
    );
    // A copy of the questions for each row would take over 200 MiB.
    let output = after(
        "ulimit -d 131072",
        &sandbox,
        &["run", "spec.yaml", "--dry-run", "--set", "dataset=t.csv"],
    )
    .output();
    assert_ends(&output.unwrap(), 0, &["checking 4 requests"]);
}
