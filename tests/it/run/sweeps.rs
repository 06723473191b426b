//! Each axis reaches the model, and work that is shared gives the answers of work that is not.

use serde_json::{Value, json};

use super::sandbox::{ROOT, Sandbox};

#[test]
fn isolated_topologies_equal_independent_and_the_others_do_not() {
    let topologies = "[independent, shared-prefix, shared-batch, tree, trie, sheet, sheet-batch, \
                      chain, generate]";
    let run = Sandbox::new(2, &format!("sweep: {{topology: {topologies}}}")).run("out", &[]);
    let scores = |topology| run.scores(json!({"topology": topology}));
    assert_eq!(scores("independent").len(), 8);
    for topology in ["shared-prefix", "shared-batch", "tree", "trie"] {
        assert_eq!(scores(topology), scores("independent"), "{topology}");
    }
    for topology in ["sheet", "sheet-batch", "chain"] {
        assert_ne!(scores(topology), scores("independent"), "{topology}");
    }
    assert_eq!(run.measurements(json!({"topology": "generate"})).len(), 2);
}

#[test]
fn a_three_cycle_of_options_is_mapped_back_to_the_datasets_order() {
    let sandbox = Sandbox::new(0, "sweep: {topology: tree, readout: letters}");
    let scores = |out, criteria: Value, order| {
        let question =
            json!({"type": "choice", "instructions": "Which tree?", "criteria": criteria});
        sandbox.write(
            "data.jsonl",
            json!({"id": "a", "state": "A tree.", "questions": {"q": question}}).to_string(),
        );
        sandbox
            .run(out, &[order])
            .scores(json!({}))
            .remove(&(0, 0))
            .unwrap()
    };
    let rotated = scores(
        "a",
        json!({"oak": null, "elm": null, "ash": null}),
        "sweep.option_order=rotation-1",
    );
    let shown = scores(
        "b",
        json!({"elm": null, "ash": null, "oak": null}),
        "sweep.option_order=original",
    );
    for (option, place) in [2, 0, 1].into_iter().enumerate() {
        assert!(
            (rotated[option] - shown[place]).abs() < 1e-12,
            "{rotated:?} against {shown:?}"
        );
    }
    assert!(
        (shown[0] - shown[1]).abs() > 1e-3 && (shown[1] - shown[2]).abs() > 1e-3,
        "{shown:?} hides a mix-up"
    );
}

#[test]
fn every_axis_changes_what_a_sheet_answers() {
    let sandbox = Sandbox::new(
        1,
        "wordings: {brief: {system: Be brief.}}\nsweep: {topology: sheet, wording: default}",
    );
    let changes: [&[&str]; 15] = [
        &[],
        &["sweep.size=2"],
        &["sweep.pointer='{n})'"],
        &["sweep.option_order=reversed"],
        &["sweep.question_order=reversed"],
        &["sweep.distractors=unrelated"],
        &["sweep.distractors=near-duplicate"],
        &["sweep.distractors=contradictory"],
        &["sweep.distractors=instruction-like"],
        &["sweep.state_tokens=80"],
        &["sweep.state_tokens=80", "sweep.evidence=middle"],
        &["sweep.state_tokens=80", "sweep.evidence=end"],
        &["sweep.readout=letters"],
        &["sweep.wording=brief"],
        &["sweep.topology=chain"],
    ];
    let mut seen = Vec::new();
    for (n, sets) in changes.iter().enumerate() {
        let scores = sandbox.run(&format!("out{n}"), sets).scores(json!({}));
        assert_eq!(
            scores.len(),
            4,
            "{sets:?} scores the targets and nothing else"
        );
        assert!(!seen.contains(&scores), "{sets:?} changed nothing");
        seen.push(scores);
    }
}

#[test]
fn an_isolated_answer_ignores_its_companions_and_its_place() {
    let sweep = "sweep: {topology: tree, distractors: [none, instruction-like], question_order: \
                 [original, reversed]}";
    let run = Sandbox::new(1, sweep).run("out", &[]);
    let crowded = json!({"distractors": "instruction-like", "question_order": "reversed"});
    assert_eq!(
        run.scores(crowded.clone()),
        run.scores(json!({"distractors": "none", "question_order": "original"}))
    );
    let request = run.measurements(crowded)[0];
    let places = request["answers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|answer| json!([answer["question"], answer["place"]]));
    assert_eq!(
        places.collect::<Value>(),
        json!([[3, 1], [2, 3], [1, 5], [0, 7]])
    );
    assert_eq!(request["timing"]["questions"], 8);
}

#[test]
fn a_longer_state_costs_its_extra_tokens() {
    let run = Sandbox::new(1, "sweep: {topology: tree, state_tokens: [100, 300]}").run("out", &[]);
    let tokens = |length| {
        run.measurements(json!({"state_tokens": length}))[0]["timing"]["cold"]["tokens"].as_u64()
    };
    // The filler's last token may merge with the template's next one.
    assert!((tokens(300).unwrap() - tokens(100).unwrap()).abs_diff(200) <= 1);
}

#[test]
fn temperatures_share_one_inference() {
    let run = Sandbox::new(2, "sweep: {topology: tree, temperature: [0.5, 1, 2]}").run("out", &[]);
    let cells: Vec<_> = run
        .entries("measurement")
        .iter()
        .map(|measurement| &measurement["cells"])
        .collect();
    assert_eq!(cells, [&json!([0, 1, 2]); 2]);
}

#[test]
fn untimed_states_and_a_tree_reference_give_the_answers_of_the_full_study() {
    let sweep = "sweep: {topology: [independent, tree, sheet-batch, chain], questions: [1, 3], \
                 distractors: [none, unrelated], option_order: [original, {shuffles: 1}]}";
    let sandbox = Sandbox::new(3, sweep);
    let full = sandbox.run("full", &["time_cached=false"]);
    assert_eq!(
        sandbox.run("untimed", &["timed_states=0"]).decisions(),
        full.decisions()
    );
    let by_tree = sandbox.run("by-tree", &["timed_states=1", "reference=tree"]);
    assert_eq!(by_tree.decisions(), full.decisions());
    for (topology, stands_in) in [("independent", true), ("tree", true), ("chain", false)] {
        for measurement in by_tree.measurements(json!({"topology": topology})) {
            assert_eq!(
                measurement["stand_in"] == true,
                stands_in && measurement["state"] != 0
            );
        }
    }
}

#[test]
fn tree_stands_in_only_for_a_cell_whose_own_twin_was_timed() {
    let sweep = "sweep: {questions: [1, 3], exclude: {topology: tree, questions: 3}}";
    let run =
        Sandbox::new(2, &format!("timed_states: 1\nreference: tree\n{sweep}")).run("out", &[]);
    let stands_in = |questions| {
        let lines = run.measurements(json!({"topology": "independent", "questions": questions}));
        lines.iter().any(|line| line["stand_in"] == true)
    };
    assert_eq!([1, 3].map(stands_in), [true, false]);
}

#[test]
fn tree_is_no_reference_once_it_has_drifted() {
    let sandbox = Sandbox::new(2, "timed_states: 1\nreference: tree");
    let mut entries = sandbox.run("out", &[]).entries;
    entries.retain(|entry| entry["measurement"]["state"] != 1);
    entries
        .last_mut()
        .unwrap()
        .as_object_mut()
        .unwrap()
        .remove("crc");
    let score = &mut entries.last_mut().unwrap()["measurement"]["answers"][0]["scores"]["log"][0];
    *score = score.as_f64().unwrap().next_down().into();
    sandbox.write(
        "out/journal.jsonl",
        entries
            .iter()
            .map(|entry| format!("{entry}\n"))
            .collect::<String>(),
    );

    let (_, stderr) = sandbox.exits(0, &["run", "spec.yaml", "--out", "out"]);
    assert!(
        stderr.contains("tree drifted on the timed states"),
        "{stderr}"
    );
    let run = sandbox.open("out");
    assert_eq!(
        run.entries("measurement")
            .iter()
            .filter(|line| line["stand_in"] != true)
            .count(),
        4
    );
}

#[test]
fn each_model_and_precision_is_loaded_once() {
    let sandbox = Sandbox::new(2, "sweep: {precision: [native, bf16, f32]}");
    let run = sandbox.run(
        "out",
        &[&format!("model=[./model, '{ROOT}/fixtures/tiny/qwen2']")],
    );
    let precisions: Vec<_> = run
        .entries("load")
        .iter()
        .map(|load| &load["precision"])
        .collect();
    assert_eq!(precisions, ["bf16", "f32", "bf16", "f32"]);
    assert_eq!(run.entries("measurement").len(), 16);
}

#[test]
fn precision_reaches_the_weights() {
    let sandbox = Sandbox::new(
        1,
        "time_cached: false\nsweep: {topology: tree, questions: 1, precision: [bf16, int8]}",
    );
    let run = sandbox.run("out", &[&format!("model={ROOT}/fixtures/ternary/unpacked")]);
    let bytes = |load: usize| run.entries("load")[load]["weight_bytes"].as_u64().unwrap();
    assert!(bytes(1) < bytes(0));
}

#[test]
fn keep_text_false_leaves_no_text_in_the_run_folder() {
    let sandbox = Sandbox::new(1, "");
    let holds_text = |out: &str, set| {
        sandbox.run(out, &[set]);
        let files = sandbox.read(&format!("{out}/journal.jsonl"))
            + &sandbox.read(&format!("{out}/manifest.json"));
        assert!(
            !files.contains(sandbox.path("").to_str().unwrap()),
            "the record holds an absolute path"
        );
        ["old oak", "Is there a pond?"].map(|text| files.contains(text))
    };
    assert_eq!(holds_text("kept", "keep_text=true"), [true; 2]);
    assert_eq!(holds_text("dropped", "keep_text=false"), [false; 2]);
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_change_nothing() {
    let sandbox = Sandbox::new(2, "");
    let clean = sandbox.run("clean", &[]);
    for file in ["spec.yaml", "data.jsonl"] {
        sandbox.write(
            file,
            format!(
                "\u{feff}\r\n{}",
                sandbox.read(file).replace('\n', "\r\n  \r\n")
            ),
        );
    }
    let windows = sandbox.run("windows", &[]);
    assert_eq!(windows.decisions(), clean.decisions());
    assert_eq!(windows.manifest["key"], clean.manifest["key"]);
}
