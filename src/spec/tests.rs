//! Specs from their text to their cells, or to the message that refuses them.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::*;
use crate::engine::Precision;

const HEAD: &str = "model: m\ndataset: d.jsonl\n";

fn source(body: &str, sets: &[&str]) -> Source {
    let sets: Vec<Override> = sets.iter().map(|set| set.parse().unwrap()).collect();
    Source::new(Path::new("specs/s.yaml"), &format!("{HEAD}{body}"), &sets)
}

/// The cells on a dataset of 8 questions with up to 4 options, and a model in bf16.
fn expand(source: &Source) -> Result<Vec<Cell>> {
    let extent = |asked: Option<usize>| {
        Ok(Extent {
            questions: asked.or(Some(8)),
            most_questions: asked.unwrap_or(8),
            most_options: 4,
        })
    };
    Spec::new(source)?.cells(source, extent, |_| Ok(Precision::Bf16))
}

/// Each cell's values on `axes`.
fn cells(sweep: &str, axes: &[&str]) -> Vec<String> {
    let cells = expand(&source(&format!("sweep: {{{sweep}}}"), &[])).unwrap();
    let word = |cell: &Cell, axis| {
        cell.axes()[axis]
            .to_string()
            .replace('"', "")
            .replace("null", "-")
    };
    cells
        .iter()
        .map(|cell| {
            axes.iter()
                .map(|&axis| word(cell, axis))
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect()
}

fn refusal(body: &str, sets: &[&str]) -> String {
    format!("{:#}", expand(&source(body, sets)).unwrap_err())
}

#[test]
fn axes_multiply_and_a_scalar_is_a_list_of_one() {
    let swept = cells(
        "topology: [tree, chain], questions: [1, 4], readout: letters",
        &["topology", "questions", "readout"],
    );
    assert_eq!(
        swept,
        [
            "tree 1 letters",
            "chain 1 letters",
            "tree 4 letters",
            "chain 4 letters"
        ]
    );
}

#[test]
fn a_cells_content_leaves_every_default_out() {
    let body = "sweep: {topology: [tree, sheet], state_tokens: 64, temperature: [1, 2], readout: \
                names, debias: none}";
    let contents = expand(&source(body, &[]))
        .unwrap()
        .iter()
        .map(|cell| json!(cell.content()))
        .collect::<Vec<_>>();
    let plain = json!({"model": "m", "questions": 8, "state_tokens": 64, "evidence": "start"});
    let sheet = json!({"model": "m", "questions": 8, "state_tokens": 64, "evidence": "start", "topology": "sheet",
        "pointer": "{n}. Answer:", "temperature": 2.0});
    assert_eq!([&contents[0], &contents[3]], [&plain, &sheet]);
}

#[test]
fn size_and_pointer_multiply_only_sheets() {
    let sweep = r#"topology: [tree, sheet, {sheet-batch: {size: 2, pointer: ["{n}", "{n})"]}}], size: [1, all]"#;
    let expected = [
        "tree - -",
        "sheet 1 {n}. Answer:",
        "sheet all {n}. Answer:",
        "sheet-batch 2 {n}",
        "sheet-batch 2 {n})",
    ];
    assert_eq!(cells(sweep, &["topology", "size", "pointer"]), expected);
}

#[test]
fn evidence_multiplies_only_padded_states() {
    let sweep = "topology: tree, state_tokens: [native, 64], evidence: [start, end]";
    assert_eq!(
        cells(sweep, &["state_tokens", "evidence"]),
        ["native -", "64 start", "64 end"]
    );
}

#[test]
fn question_order_does_not_multiply_independent_nor_temperature_generate() {
    let swept = cells(
        "topology: [independent, chain], question_order: [original, reversed]",
        &["topology", "question_order"],
    );
    assert_eq!(
        swept,
        ["independent original", "chain original", "chain reversed"]
    );
    let swept = cells(
        "topology: [tree, generate], temperature: [2, 1]",
        &["topology", "temperature"],
    );
    assert_eq!(swept, ["tree 2.0", "tree 1.0", "generate 1.0"]);
}

#[test]
fn families_of_orders_expand_to_fit_the_data() {
    let swept = cells(
        "topology: tree, option_order: [original, rotations, {shuffles: 2}]",
        &["option_order"],
    );
    assert_eq!(
        swept,
        [
            "original",
            "rotation-1",
            "rotation-2",
            "rotation-3",
            "shuffle-1",
            "shuffle-2"
        ]
    );
    let swept = cells(
        "topology: chain, questions: [1, 2], question_order: rotations",
        &["questions", "question_order"],
    );
    assert_eq!(swept, ["1 original", "2 original", "2 rotation-1"]);
}

#[test]
fn include_keeps_and_exclude_then_drops() {
    let sweep = "topology: [tree, sheet, chain], questions: [1, 4], include: [{questions: 4}, \
                 {topology: [tree, chain]}], exclude: {topology: chain, temperature: 1, \
                 questions: 1}";
    assert_eq!(
        cells(sweep, &["topology", "questions"]),
        ["tree 1", "tree 4", "sheet 4", "chain 4"]
    );
}

#[test]
fn a_pattern_drops_no_cell_over_an_axis_that_does_not_apply_to_it() {
    let sweep = "topology: [independent, sheet], size: [2, all], include: [{size: 2}]";
    assert_eq!(
        cells(sweep, &["topology", "size"]),
        ["independent -", "sheet 2"]
    );
    for pattern in [
        "include: {question_order: reversed}",
        "exclude: {question_order: original}",
    ] {
        let sweep = format!(
            "topology: [independent, chain], question_order: [original, reversed], {pattern}"
        );
        assert_eq!(
            cells(&sweep, &["topology", "question_order"]),
            ["independent original", "chain reversed"]
        );
    }
}

#[test]
fn a_pattern_takes_a_value_as_the_spec_writes_it_or_as_the_tables_show_it() {
    for (questions, precision) in [("all", "native"), ("8", "bf16")] {
        let exclude = format!("[{{questions: {questions}}}, {{precision: {precision}}}]");
        let sweep = format!(
            "topology: tree, questions: [1, all], precision: [native, f32], exclude: {exclude}"
        );
        assert_eq!(cells(&sweep, &["questions", "precision"]), ["1 f32"]);
    }
}

#[test]
fn text_that_is_no_mapping_is_refused_without_being_quoted() {
    let error = Spec::new(&Source::new(Path::new("a.csv"), "model,flips\nm,3\n", &[])).unwrap_err();
    assert_eq!(
        error.to_string(),
        "a.csv is no spec; a spec is one mapping of keys, as `isolab init` writes"
    );
}

#[test]
fn the_wordings_that_a_spec_defines_are_swept() {
    let cells = expand(&source(
        "wordings: {a: {system: A}, b: {system: B}}\nsweep: {topology: tree}",
        &[],
    ))
    .unwrap();
    assert!(cells.iter().map(|cell| &cell.wording).eq(["a", "b"]));
}

#[test]
fn set_replaces_adds_and_removes_keys() {
    let sets = [
        "seed=7",
        "states=",
        "gate.chain.flip_rate=0.1",
        "sweep.questions=[1,2]",
    ];
    let spec = Spec::new(&source("seed: 1\nstates: 3", &sets)).unwrap();
    assert_eq!(
        (
            spec.name.as_str(),
            spec.seed,
            spec.states,
            spec.sweep.questions.len()
        ),
        ("s", 7, None, 2)
    );
    assert_eq!(spec.gate.budgets().next().unwrap().1.flip_rate, Some(0.1));
}

#[test]
fn a_path_starts_from_where_it_was_written() {
    let source = source("", &["model=./folder"]);
    assert_eq!(
        (source.base("model"), source.base("dataset")),
        (Path::new(""), Path::new("specs"))
    );
}

#[test]
fn a_recorded_spec_reads_back_as_itself() {
    let body = "sweep: {topology: [tree, {sheet: {size: [2, all]}}], option_order: [rotations, \
                {shuffles: 2}], state_tokens: [native, 64], exclude: {size: 2}}\ngate: {tree: \
                {max_drift: 0}}";
    let spec = Spec::new(&source(body, &[])).unwrap();
    let recorded = spec.recorded().unwrap().to_string();
    assert_eq!(
        Spec::new(&Source::new(Path::new("other.yaml"), &recorded, &[])).unwrap(),
        spec
    );
}

#[test]
fn yaml_text_stays_as_typed_or_is_refused_with_a_call_for_quotes() {
    let system = |word| {
        Spec::new(&source(
            &format!("wordings: {{w: {{system: {word}}}}}"),
            &[],
        ))
    };
    for word in ["Yes", "No", "True", "1.10", "007", "null"] {
        match system(word) {
            Ok(spec) => assert_eq!(spec.wording("w").system, word),
            Err(error) => assert!(error.to_string().ends_with("put it in quotes"), "{error}"),
        }
    }
}

#[test]
fn a_refusal_names_the_file_the_line_the_key_and_the_cure() {
    let cases = [
        (
            "stats: 3",
            r#":3: stats: unknown key "stats"; did you mean "states"?"#,
        ),
        (
            "questions: 3",
            r#":3: questions: "questions" is an axis; put it under sweep, as sweep.questions"#,
        ),
        (
            "sweep:\n  topolgy:\n    - tree",
            r#":4: sweep.topolgy: unknown key "topolgy"; did you mean "topology"?"#,
        ),
        (
            "sweep:\n  topology:\n    - chain\n    - tre",
            r#":6: sweep.topology[1]: unknown topology "tre"; did you mean "tree"?"#,
        ),
        (
            "sweep:\n  readout: leters",
            r#":4: sweep.readout: unknown readout "leters"; did you mean "letters"?"#,
        ),
        (
            "sweep:\n  questions: []",
            ":4: sweep.questions: the list is empty; give a value",
        ),
        (
            "sweep:\n  questions: 0",
            r#":4: sweep.questions: 0 is no count; give "all" or a whole number above 0"#,
        ),
        (
            "sweep:\n  temperature: .nan",
            ":4: sweep.temperature: found NaN; give a number above 0",
        ),
        (
            "sweep:\n  topology: {tree: {size: 2}}",
            ":4: sweep.topology: tree takes no parameters; write its name alone",
        ),
        (
            "gate:\n  tre: {ece: 0}",
            r#":4: gate.tre: unknown topology "tre"; did you mean "tree"?"#,
        ),
        (
            "gate:\n  tree:\n    flip_rate: 5",
            ":5: gate.tree.flip_rate: found 5; give a number from 0 to 1, such as 0.05 for 5%",
        ),
        (
            "gate:\n  tree: {}",
            ":4: gate.tree: it sets no limit; add one, such as flip_rate: 0.05",
        ),
        (
            "name: ../up",
            ":3: name: it names a folder under results/; use --out to write elsewhere",
        ),
        (
            "seed: 1\nseed: 2",
            r#":4: the key "seed" is repeated; keep one"#,
        ),
        (
            "gate:\n  tree: {ece: 0}\n  tree: {ece: 1}",
            r#":5: gate: the key "tree" is repeated; keep one"#,
        ),
        (
            "sweep:\n  exclude:\n    - size: 1\n      questions: 1\n      size: 2",
            r#":7: sweep.exclude[0]: the key "size" is repeated; keep one"#,
        ),
        (
            "sweep:\n  include: {size: 2}",
            ":4: sweep.include[0]: size applies to no cell of this sweep; take it out of the \
             pattern",
        ),
        (
            "sweep:\n  exclude:\n    - {topology: tre}",
            r#":5: sweep.exclude[0]: unknown topology "tre"; did you mean "tree"? (a pattern can only name what is swept)"#,
        ),
        (
            "sweep:\n  exclude: {readout: names}",
            ":3: sweep: include and exclude leave no cell; loosen one of them",
        ),
        (
            "reference: tree\nsweep: {topology: tree}",
            ":3: reference: tree must first match independent; sweep both, and time at least one \
             state",
        ),
    ];
    for (body, message) in cases {
        assert_eq!(refusal(body, &[]), format!("specs/s.yaml{message}"));
    }
}

#[test]
fn a_bad_set_is_blamed_on_the_flag_and_not_the_file() {
    let message = refusal("sweep: {topology: tree}", &["sweep.topology=[chain,tre]"]);
    assert_eq!(
        message,
        r#"--set sweep.topology=[chain,tre]: unknown topology "tre"; did you mean "tree"?"#
    );
    assert!(
        refusal("", &["swep.topology=tree"])
            .starts_with(r#"--set swep.topology=tree: unknown key "swep""#)
    );
}
