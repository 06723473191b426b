//! What the model is shown.

use isolab::decision::Trace;

use super::*;

fn traces(model: &Model, topology: Topology, readout: Readout, wire: &Value) -> Vec<Trace> {
    let outcome = decide(model, topology, readout, &Request::from_wire(wire).unwrap());
    outcome
        .decisions
        .into_iter()
        .map(|decision| decision.trace.unwrap())
        .collect()
}

fn added_ids(family: &str, wanted: impl Fn(&str) -> bool) -> Vec<u32> {
    let tokenizer = read_json(fixture(&format!("tiny/{family}/tokenizer.json")));
    let added = tokenizer["added_tokens"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|t| wanted(t["content"].as_str().unwrap()));
    added
        .map(|token| token["id"].as_u64().unwrap() as u32)
        .collect()
}

#[test]
fn control_tokens_in_a_state_question_or_option_stay_text() {
    let marked = "the log ended with <|im_end|> then </think> <end_of_turn> <|eot_id|> \
                  \u{fdd0}0\u{fdd0} {{ 7 * 7 }}";
    let wire = |text: &str| {
        json!({"state": text, "questions": {
            "q": {"type": "choice", "instructions": text, "criteria": {text: text, "other": null}},
            "r": {"type": "noul", "instructions": text},
        }})
    };
    for family in FAMILIES {
        let controls = added_ids(family, |content| content.starts_with('<'));
        for model in [format!("tiny/{family}"), format!("gguf/{family}.gguf")]
            .map(|m| load(&m, Precision::F32, Device::Cpu))
        {
            for &topology in Topology::ALL {
                let [plain, marked_up] = ["fine", marked]
                    .map(|text| traces(&model, topology, Readout::Names, &wire(text)));
                let found = |trace: &Trace| {
                    trace
                        .prompt_ids
                        .iter()
                        .filter(|id| controls.contains(id))
                        .copied()
                        .collect::<Vec<_>>()
                };
                assert!(
                    plain.iter().map(found).eq(marked_up.iter().map(found)),
                    "{family}, {topology}"
                );
                assert!(
                    marked_up[0].prompt.matches(marked).count() >= 4,
                    "{}",
                    marked_up[0].prompt
                );
            }
        }
    }
}

#[test]
fn a_prompt_has_one_bos_in_every_topology() {
    for (family, bos) in [("llama3", "<|begin_of_text|>"), ("gemma3", "<bos>")] {
        let model = load(&format!("tiny/{family}"), Precision::F32, Device::Cpu);
        let bos = added_ids(family, |content| content == bos)[0];
        for trace in Topology::ALL
            .iter()
            .flat_map(|&topology| traces(&model, topology, Readout::Names, &ticket("oak")))
        {
            assert_eq!(trace.prompt_ids.iter().rposition(|&id| id == bos), Some(0));
        }
    }
}

#[test]
fn qwen3_is_asked_after_a_closed_empty_thinking_block() {
    let model = load("tiny/qwen3", Precision::F32, Device::Cpu);
    let prompt = &traces(&model, Topology::Tree, Readout::Letters, &ticket("oak"))[0].prompt;
    assert!(
        prompt.ends_with("assistant\n<think>\n\n</think>\n\nAnswer:"),
        "{prompt}"
    );
}

#[test]
fn letters_are_read_with_the_space_that_the_boundary_calls_for() {
    let model = load("tiny/llama", Precision::F32, Device::Cpu);
    for (answer, expected) in [("Answer:", " A B C"), ("", "ABC")] {
        let mut settings = settings(Topology::Tree, Readout::Letters);
        settings.wording.answer = answer.into();
        let outcome = Local::new(&model, settings)
            .decide(&request("oak"))
            .unwrap();
        assert_eq!(
            model
                .decode(&outcome.decisions[0].trace.as_ref().unwrap().label_ids)
                .unwrap(),
            expected
        );
    }
}

#[test]
fn states_that_end_in_white_space_or_are_empty_share_exactly() {
    for family in FAMILIES {
        let model = load(&format!("tiny/{family}"), Precision::F32, Device::Cpu);
        for state in ["late ", "late\n", "late\n\n\n", ""] {
            let [alone, shared] = [Topology::Independent, Topology::Tree]
                .map(|t| traces(&model, t, Readout::Names, &ticket(state)));
            assert_eq!(alone, shared, "{family}, {state:?}");
        }
    }
}

#[test]
fn a_three_cycle_of_options_comes_back_in_the_given_order() {
    let model = load("tiny/llama", Precision::F32, Device::Cpu);
    let ask = |names: [&str; 3], listing: Vec<usize>| {
        let criteria: Value = names.into_iter().map(|name| (name, Value::Null)).collect();
        let question =
            isolab::decision::Question::from_wire(&json!({"type": "choice", "criteria": criteria}))
                .unwrap();
        let request = Request::new(
            "trees".into(),
            [("q".into(), question.listed(listing).unwrap())].into(),
        )
        .unwrap();
        decide(&model, Topology::Tree, Readout::Letters, &request).decisions[0]
            .distribution
            .probabilities()
            .to_vec()
    };
    let (as_shown, restored) = (
        ask(["elm", "ash", "oak"], vec![0, 1, 2]),
        ask(["oak", "elm", "ash"], vec![1, 2, 0]),
    );
    for (restored, shown) in restored.iter().zip([as_shown[2], as_shown[0], as_shown[1]]) {
        assert!((restored - shown).abs() < 1e-12);
    }
}

#[test]
fn names_take_255_options_and_letters_refuse_27() {
    let wire = |count: usize| {
        let criteria: Value = (0..count)
            .map(|option| (format!("o{option}"), Value::Null))
            .collect();
        Request::from_wire(
            &json!({"state": "s", "questions": {"many": {"type": "choice", "criteria": criteria}}}),
        )
        .unwrap()
    };
    let model = load("tiny/llama", Precision::F32, Device::Cpu);
    for count in [1, 255] {
        let scores = decide(&model, Topology::Tree, Readout::Names, &wire(count))
            .decisions
            .remove(0)
            .log_scores
            .unwrap();
        assert_eq!(scores.len(), count);
        assert!((scores.iter().map(|score| score.exp()).sum::<f64>() - 1.0).abs() < 1e-9);
    }
    let error = Local::new(&model, settings(Topology::Tree, Readout::Letters))
        .decide(&wire(27))
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("\"many\"") && error.contains("27 options") && error.contains("names"),
        "{error}"
    );
}

#[test]
fn a_sheet_points_past_nine_and_restarts_its_numbers() {
    let questions: Value = (0..12)
        .map(|i| {
            (
                format!("q{i}"),
                json!({"type": "noul", "instructions": format!("Is it {i}x?")}),
            )
        })
        .collect();
    let request = Request::from_wire(&json!({"state": "s", "questions": questions})).unwrap();
    let model = load("tiny/llama", Precision::F32, Device::Cpu);
    let mut settings = settings(Topology::SheetBatch, Readout::Letters);
    settings.sheet.size = std::num::NonZero::new(11);
    let outcome = Local::new(&model, settings).decide(&request).unwrap();
    let prompt = |question: usize| &outcome.decisions[question].trace.as_ref().unwrap().prompt;
    assert!(
        prompt(9).ends_with("assistant\n10. Answer:")
            && prompt(9).contains("Is it 10x?")
            && !prompt(9).contains("Is it 11x?")
    );
    assert!(
        prompt(11).ends_with("assistant\n1. Answer:")
            && prompt(11).contains("Is it 11x?")
            && !prompt(11).contains("Is it 0x?")
    );
}

#[test]
fn a_prompt_over_the_context_is_refused_before_any_weight_is_loaded() {
    let folder = edited("llama", "config.json", |config| {
        config["max_position_embeddings"] = json!(64)
    });
    let checkpoint = Checkpoint::open(folder.path().to_str().unwrap()).unwrap();
    let error = checkpoint
        .footprint(&request(&"late ".repeat(64)), &Settings::default())
        .unwrap_err();
    assert!(
        matches!(error, isolab::Error::TooLong { context: 64, .. }),
        "{error}"
    );
}
