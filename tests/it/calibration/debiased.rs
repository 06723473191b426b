//! Rotations and content-free states.

use std::cell::RefCell;

use isolab::calibration::Debias;
use isolab::decider::Debiased;
use isolab::topology::Topology;

use super::*;

const TRUTH: [f64; 4] = [1.0, 0.0, -0.5, 0.25];
const BIAS: [f64; 4] = [0.0, 3.0, -1.0, 0.5];

fn request(state: &str) -> Request {
    let questions = json!({
        "q": {"type": "choice", "criteria": {"a": null, "b": null, "c": null, "d": null}},
        "q (rotation 1)": {"type": "noul", "instructions": "Is an id ever mistaken for another?"},
        "one": {"type": "score", "criteria": ["only"]},
    });
    Request::from_wire(&json!({"state": state, "questions": questions})).unwrap()
}

/// The truth about the state "real" and nothing about others, plus the bias of each option's place.
fn biased(request: &Request, question: &Question) -> Vec<f64> {
    let signal = match &*request.state().text() {
        "real" => 1.0,
        "broken" => f64::NAN,
        _ => 0.0,
    };
    let place = |option| {
        question
            .listing()
            .iter()
            .position(|&listed| listed == option)
            .unwrap()
    };
    (0..question.options().len())
        .map(|option| signal * TRUTH[option] + BIAS[place(option)])
        .collect()
}

fn debias(word: &str) -> Debias {
    word.parse().unwrap()
}

#[test]
fn rotations_and_content_free_take_out_a_planted_position_bias_exactly() {
    for (word, topology, tokens) in [
        ("rotations", Topology::Trie, 7),
        ("rotations-9", Topology::Independent, 7),
        ("rotations", Topology::Sheet, 12),
        ("content-free", Topology::Tree, 12),
        ("content-free", Topology::Chain, 12),
    ] {
        let outcome = Debiased::new(Planted(biased), debias(word))
            .under(topology)
            .decide(&request("real"))
            .unwrap();
        assert_eq!(
            (outcome.decisions.len(), outcome.cost.tokens),
            (3, tokens),
            "{word} under {topology}"
        );
        for (decision, options) in outcome.decisions.iter().zip([4, 2, 1]) {
            assert_close(
                decision.distribution.probabilities(),
                &softmax(&TRUTH[..options]),
            );
            assert_close(
                &softmax(decision.log_scores.as_ref().unwrap()),
                &softmax(&TRUTH[..options]),
            );
        }
    }
}

#[test]
fn some_rotations_are_spread_evenly_and_no_sheet_holds_a_question_twice() {
    let seen = RefCell::new(Vec::new());
    let spy = Planted(|request: &Request, question: &Question| {
        if question.options().len() == 4 {
            seen.borrow_mut()
                .push((request.questions().len(), question.listing().to_vec()));
        }
        biased(request, question)
    });
    Debiased::new(spy, debias("rotations-2"))
        .under(Topology::SheetBatch)
        .decide(&request("real"))
        .unwrap();
    assert_eq!(
        seen.into_inner(),
        [(3, vec![0, 1, 2, 3]), (3, vec![2, 3, 0, 1])]
    );
}

#[test]
fn a_failed_request_in_a_batch_leaves_the_others_their_own_answers() {
    let (decider, requests) = (
        Debiased::new(Planted(biased), Debias::ContentFree),
        ["dull", "broken", "real"].map(request),
    );
    let outcomes = decider.decide_all(&requests.each_ref());
    assert!(outcomes[1].is_err());
    assert_close(
        outcomes[0].as_ref().unwrap().decisions[0]
            .distribution
            .probabilities(),
        &[0.25; 4],
    );
    assert_close(
        outcomes[2].as_ref().unwrap().decisions[0]
            .distribution
            .probabilities(),
        &softmax(&TRUTH),
    );
}

#[test]
fn ask_with_rotations_is_the_geometric_mean_of_asking_in_each_order_and_shares_their_tokens() {
    let (sandbox, flags) = (
        Sandbox::new(0, ""),
        ["--readout", "letters", "--temperature", "2"],
    );
    let request = |names: [&str; 3]| {
        let criteria: Value = names.into_iter().map(|name| (name, Value::Null)).collect();
        json!({"state": "An old oak.", "questions": {"tree": {"type": "choice", "instructions": "Which?", "criteria": criteria}}})
    };
    let orders = [
        ["oak", "elm", "ash"],
        ["elm", "ash", "oak"],
        ["ash", "oak", "elm"],
    ];
    let plain = orders.map(|order| ask(&sandbox, &request(order), &flags));
    let mean = [0, 1, 2].map(|option| {
        plain
            .iter()
            .map(|reply| trees(reply)[option].ln() / 3.0)
            .sum()
    });
    let under = |topology| {
        ask(
            &sandbox,
            &request(orders[0]),
            &[
                &flags[..],
                &["--debias", "rotations", "--topology", topology],
            ]
            .concat(),
        )
    };
    let [tree, alone] = ["tree", "independent"].map(under);
    assert_close(&trees(&tree), &softmax(&mean));
    assert_close(&trees(&alone), &softmax(&mean));
    let tokens = |reply: &Value| reply["usage"]["input_tokens"].as_u64().unwrap();
    assert_eq!(tokens(&alone), plain.iter().map(tokens).sum::<u64>());
    assert!(tokens(&tree) < 2 * tokens(&plain[0]));
}

#[test]
fn ask_stops_at_a_layer_and_refuses_what_it_cannot_do() {
    let sandbox = Sandbox::new(0, "");
    let [first, last, whole] =
        [&["--layer", "1"][..], &["--layer", "3"], &[]].map(|flags| ask(&sandbox, &row(0), flags));
    assert_eq!(last, whole);
    assert_ne!(trees(&first), trees(&whole));
    assert_eq!(
        [
            whole["answers"]["tree"].get("x_fit"),
            whole["answers"]["tree"].get("x_verdict")
        ],
        [None; 2]
    );
    for (flags, named) in [
        (["--layer", "4"], "no layer 4; this model has 1 to 3"),
        (["--debias", "prior"], "isolab calibrate"),
        (["--debias", "rotation"], "did you mean \"rotations\""),
    ] {
        assert!(refusal(&sandbox, &flags).contains(named), "{flags:?}");
    }
}
