//! `frozen`, the topologies that keep their questions, and rechecking.

use std::sync::Arc;

use isolab::decider::{
    Checkpoint, Decider, LiveByKind, Local, Model, Outcome, Preparation, QuestionMeans, Rechecked,
    StateCache,
};
use isolab::decision::{Kind, Request};
use isolab::engine::{Device, Precision};
use isolab::prompt::Readout;
use isolab::topology::{Live, Topology, Window};
use serde_json::{Value, json};

use super::{
    FAMILIES, TENSORS, decide, drift, fixture, load, read_json, request, settings, ticket,
};

const EXAMPLES: [&str; 3] = [
    "It is late.",
    "I was charged twice, and I am not happy",
    "All is well now, thanks!",
];
const STATE: &str = "The parcel was due on Monday and has not arrived.";

fn live(first: usize, last: usize, share: f64) -> LiveByKind {
    let live = Live {
        window: Window { first, last },
        share,
        tapers: false,
    };
    Kind::ALL.iter().map(|&kind| (kind, live)).collect()
}

fn frozen(model: &Model, examples: &[Request], live: &LiveByKind) -> Local {
    let settings = settings(Topology::Frozen, Readout::Names);
    let means = QuestionMeans::new(model, &settings, examples, None).unwrap();
    Local::new(model, settings).with_preparation(Arc::new(means.freeze(live)))
}

fn partly_frozen() -> (Model, Local) {
    let model = load("tiny/llama", Precision::F32, Device::Cpu);
    let local = frozen(&model, &EXAMPLES.map(request), &live(2, 2, 0.5));
    (model, local)
}

fn scores(outcome: &Outcome) -> Vec<Vec<f64>> {
    outcome
        .decisions
        .iter()
        .map(|decision| decision.log_scores.clone().unwrap())
        .collect()
}

fn matches_pytorch(is_wanted: fn(&str) -> bool) {
    let reference = read_json(fixture("frozen.json"));
    let ask = |state: &Value| {
        let questions = reference["questions"].as_array().unwrap().iter();
        let questions = questions.map(|text| {
            (
                text.as_str().unwrap(),
                json!({"type": "noul", "instructions": text}),
            )
        });
        Request::from_wire(&json!({"state": state, "questions": questions.collect::<Value>()}))
            .unwrap()
    };
    let examples = Vec::from_iter(reference["examples"].as_array().unwrap().iter().map(ask));
    let cases = reference["cases"].as_array().unwrap().iter();
    let cases = Vec::from_iter(cases.filter(|case| is_wanted(case["model"].as_str().unwrap())));
    assert!(!cases.is_empty());
    for case in cases {
        let (name, share) = (
            case["model"].as_str().unwrap(),
            case["share"].as_f64().unwrap(),
        );
        let [first, last] = serde_json::from_value(case["window"].clone()).unwrap();
        let expected: Vec<Vec<f32>> = serde_json::from_value(case["logits"].clone()).unwrap();
        let error = |outcome: Outcome| {
            let logits = outcome
                .decisions
                .into_iter()
                .flat_map(|decision| decision.trace.unwrap().logits);
            logits
                .zip(expected.concat())
                .map(|(ours, theirs)| (ours - theirs).abs())
                .fold(0.0, f32::max)
        };
        for device in [Device::Cpu, TENSORS] {
            let model = Checkpoint::open(name)
                .unwrap()
                .load(Precision::F32, device)
                .unwrap();
            let request = ask(&reference["state"]);
            let found = error(
                frozen(&model, &examples, &live(first, last, share))
                    .decide(&request)
                    .unwrap(),
            );
            println!("{name} on {device}: {found:e}");
            assert!(found < 1e-3, "{name} on {device} is off by {found}");
            assert!(error(decide(&model, Topology::Tree, Readout::Names, &request)) > 0.01);
        }
    }
}

#[test]
fn a_fixed_window_gives_the_logits_of_a_plain_pytorch_version() {
    matches_pytorch(|model| model.starts_with("fixtures/"));
}

#[test]
#[ignore = "downloads SmolLM2-135M-Instruct"]
fn smollm2_135m_frozen_gives_the_logits_of_a_plain_pytorch_version() {
    matches_pytorch(|model| model.contains("135M"));
}

#[test]
fn with_everything_live_it_equals_tree_to_the_bit_and_with_less_the_tensor_path_agrees() {
    for family in FAMILIES.into_iter().filter(|&family| family != "qwen3_5") {
        let name = format!("tiny/{family}");
        let layers = Checkpoint::open(&fixture(&name)).unwrap().layers();
        let answer = |model: &Model, live| {
            frozen(model, &EXAMPLES.map(request), &live)
                .decide(&request(STATE))
                .unwrap()
        };
        for precision in [Precision::F32, Precision::Int8, Precision::W8a8] {
            let model = load(&name, precision, Device::Cpu);
            let whole = answer(&model, live(1, layers, 1.0));
            assert!(whole.decisions.iter().all(|decision| decision.prepared));
            assert_eq!(
                scores(&whole),
                scores(&decide(
                    &model,
                    Topology::Tree,
                    Readout::Names,
                    &request(STATE)
                )),
                "{family}"
            );
        }
        let [own, tensors] = [Device::Cpu, TENSORS].map(|device| {
            answer(
                &load(&name, Precision::F32, device),
                live(2, layers - 1, 0.5),
            )
        });
        assert!(drift(&own, &tensors) < 1e-4, "{family}");
    }
}

/// The means of one state are that state's own rows, so nothing is lost by freezing them.
#[test]
fn on_the_state_that_was_averaged_nothing_need_be_live() {
    for family in FAMILIES.into_iter().filter(|&family| family != "qwen3_5") {
        let model = load(&format!("tiny/{family}"), Precision::F32, Device::Cpu);
        let exact = decide(&model, Topology::Tree, Readout::Names, &request(STATE));
        for live in [live(1, 1, 0.0), live(2, 2, 0.5)] {
            let outcome = frozen(&model, &[STATE; 2].map(request), &live)
                .decide(&request(STATE))
                .unwrap();
            assert_eq!(scores(&outcome), scores(&exact), "{family}");
            assert!(outcome.cost.tokens < exact.cost.tokens / 2);
        }
    }
}

#[test]
fn an_answer_depends_on_no_other_question_or_request_and_one_that_was_not_prepared_is_exact() {
    let (model, local) = partly_frozen();
    let together = scores(&local.decide(&request(STATE)).unwrap());
    assert_ne!(
        together,
        scores(&decide(
            &model,
            Topology::Tree,
            Readout::Names,
            &request(STATE)
        ))
    );

    let mood = ticket(STATE)["questions"]["mood"].clone();
    let new = json!({"type": "noul", "instructions": "Really: Is it late?"});
    let other =
        Request::from_wire(&json!({"state": STATE, "questions": {"new": new, "renamed": mood}}))
            .unwrap();
    let exact = scores(&decide(&model, Topology::Tree, Readout::Names, &other));
    let cached = local.clone().with_cache(&StateCache::new(1 << 30));
    for local in [&local, &cached, &cached] {
        let outcomes = local.decide_all(&[&request(EXAMPLES[0]), &other, &request(STATE)]);
        let [_, other, whole] = [0, 1, 2].map(|place| outcomes[place].as_ref().unwrap());
        assert_eq!(scores(other), [exact[0].clone(), together[3].clone()]);
        assert_eq!(
            (other.decisions[0].prepared, other.decisions[1].prepared),
            (false, true)
        );
        assert_eq!(scores(whole), together);
    }
}

#[test]
fn a_recurrent_family_and_another_models_preparation_are_refused() {
    let settings = settings(Topology::Frozen, Readout::Names);
    let checkpoint = Checkpoint::open(&fixture("tiny/qwen3_5")).unwrap();
    let refusal = checkpoint
        .footprint(&request(STATE), &settings)
        .unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("frozen cannot apply to the family qwen3_5")
    );

    let [one, other] = [(); 2].map(|()| load("tiny/llama", Precision::F32, Device::Cpu));
    let means = QuestionMeans::new(&one, &settings, &EXAMPLES.map(request), None).unwrap();
    let local =
        Local::new(&other, settings).with_preparation(Arc::new(means.freeze(&live(2, 2, 0.5))));
    assert!(
        local
            .decide(&request(STATE))
            .unwrap_err()
            .to_string()
            .contains("another model")
    );
}

#[test]
fn close_calls_get_the_exact_answer_without_the_state_being_computed_again() {
    let (model, frozen) = partly_frozen();
    let exact = decide(&model, Topology::Tree, Readout::Names, &request(STATE));
    let sheet = Local::new(&model, settings(Topology::SheetBatch, Readout::Names));
    for local in [frozen, sheet] {
        let first = local.decide(&request(STATE)).unwrap();
        let margins = Vec::from_iter(
            first
                .decisions
                .iter()
                .map(|decision| decision.distribution.margin()),
        );
        let least = margins.iter().copied().fold(1.0, f64::min);
        for margin in [0.0, least, 1.0] {
            let outcome = Rechecked::new(local.clone(), margin)
                .decide(&request(STATE))
                .unwrap();
            for (place, own) in margins.iter().enumerate() {
                let source = if *own <= margin { &exact } else { &first };
                assert_eq!(scores(&outcome)[place], scores(source)[place]);
                assert_eq!(outcome.decisions[place].rechecked, *own <= margin);
            }
            if margin == 1.0 {
                let state = outcome.cost.cached_tokens - first.cost.cached_tokens;
                assert!(
                    state
                        >= Checkpoint::open(&fixture("tiny/llama"))
                            .unwrap()
                            .count_tokens(STATE)
                            .unwrap()
                );
                assert_eq!(
                    outcome.cost.tokens,
                    first.cost.tokens + exact.cost.tokens - state
                );
            }
        }
    }
}

#[test]
fn questions_before_the_state_are_kept_across_states_and_change_no_bit() {
    for family in ["llama", "qwen3_5", "gemma4"] {
        let model = load(&format!("tiny/{family}"), Precision::F32, Device::Cpu);
        for topology in [Topology::QuestionsFirst, Topology::SheetFirst] {
            let settings = settings(topology, Readout::Names);
            let plain = Local::new(&model, settings.clone());
            let cold = plain.decide(&request(STATE)).unwrap();
            let prompt = &cold.decisions[1].trace.as_ref().unwrap().prompt;
            assert!(
                prompt.find("Is it late?").unwrap() < prompt.find(STATE).unwrap(),
                "{prompt}"
            );

            let prepare = |examples: &[&str]| {
                Preparation::of_openings(
                    &model,
                    &settings,
                    examples.iter().map(|state| request(state)),
                )
                .unwrap()
                .0
            };
            assert_eq!(prepare(&EXAMPLES[..1]).bytes(), 0);
            let cached = plain.clone().with_cache(&StateCache::new(1 << 30));
            cached.decide(&request(EXAMPLES[0])).unwrap();
            for local in [plain.with_preparation(Arc::new(prepare(&EXAMPLES))), cached] {
                let outcome = local.decide(&request(STATE)).unwrap();
                assert_eq!(scores(&outcome), scores(&cold), "{family}, {topology}");
                assert!(outcome.cost.cached_tokens > outcome.cost.tokens / 2);
            }
        }
    }
}
