//! The format-1 fixture, which holds every kind of fit in round numbers and must be read alike for
//! ever.

use std::path::{Path, PathBuf};

use isolab::decider::{Profile, Profiled, Settings};
use isolab::decision::wire_answers;

use super::*;

fn fixture() -> PathBuf {
    Path::new(ROOT).join("fixtures/calibration/profile-1.json")
}

fn soil() -> Value {
    json!({"type": "choice", "instructions": "Which soil?", "criteria": {"clay": null, "sand": null}})
}

#[test]
fn format_1_gives_the_answers_of_arithmetic() {
    let questions = json!({
        "soil": soil(),
        "renamed": row(0)["questions"]["tree"],
        "gate": {"type": "noul", "instructions": "Is there a gate?"},
        "age": {"type": "score", "criteria": ["young", "old"]},
        "new": {"type": "choice", "criteria": {"left": null, "right": null}},
    });
    let request = Request::from_wire(&json!({"state": "A plot.", "questions": questions})).unwrap();
    let profile = Profile::read(&fixture()).unwrap();
    // The profile's temperature of 0.5 doubles these.
    let scores = Planted(|_: &Request, question: &Question| {
        [2.0, 0.0, 1.0][..question.options().len()].to_vec()
    });
    let decisions = Profiled::new(scores, &profile)
        .decide(&request)
        .unwrap()
        .decisions;

    let raw = softmax(&[4.0, 0.0]);
    let isotonic = [0.6 + (1.0 + raw[0]) / 200.0, 0.3 + (1.0 + raw[1]) / 200.0].map(f64::ln);
    let expected = [
        (
            vec![1.5 / 0.5 / 2.0, (-2.0 / 0.5 - 1.0) / 2.0],
            "question",
            "act",
        ),
        (vec![2.0, 1.0, 1.0], "question", "escalate"),
        // Sure enough, but the threshold was not proven on these questions.
        (vec![5.0 / 2.0, 2.0 / 2.0], "type", "escalate"),
        (isotonic.into(), "type", "escalate"),
        (vec![1.0, 0.0], "all", "escalate"),
    ];
    let answers = wire_answers(&request, &decisions);
    for ((id, decision), (scores, fit, verdict)) in
        request.questions().keys().zip(&decisions).zip(expected)
    {
        assert_close(decision.distribution.probabilities(), &softmax(&scores));
        assert_eq!(
            [&answers[id]["x_fit"], &answers[id]["x_verdict"]],
            [fit, verdict],
            "{id}"
        );
    }
    let mut settings = Settings::default();
    profile.configure(&mut settings);
    assert_eq!(
        (settings.layer.map(usize::from), settings.hidden),
        (Some(2), true)
    );
}

#[test]
fn a_mismatch_is_refused_by_name() {
    let (sandbox, text) = (
        Sandbox::new(0, ""),
        std::fs::read_to_string(fixture()).unwrap(),
    );
    sandbox.write(
        "profile.json",
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    );
    assert_eq!(
        ask(&sandbox, &row(0), &["--profile", "profile.json"])["answers"]["tree"]["x_fit"],
        "question"
    );

    let refused = |flags: &[&str], named: &str| {
        let message = refusal(&sandbox, &[&["--profile", "profile.json"], flags].concat());
        assert!(message.contains(named), "{message}");
    };
    refused(
        &["--readout", "letters"],
        "profile.json: the profile was fitted with the readout names (this is letters)",
    );
    refused(&["--precision", "f32"], "the precision bf16 (this is f32)");
    refused(&["--temperature", "2"], "cannot be used with");
    for (from, to, named) in [
        (
            "3becab24",
            "00000000",
            "the model fixtures/tiny/llama (this one differs in its weights)",
        ),
        (
            "\"format\": 1",
            "\"format\": 3",
            "has format 3, and this isolab reads 2",
        ),
        (
            "\"acting\"",
            "\"action\"",
            "is damaged or is no profile (missing field `acting`)",
        ),
        (
            "[0.5, 0.5, 0.5]",
            "[0.5]",
            "does not suit the scores of question \"tree\"",
        ),
        (
            "\"temperature\": 0.5,\n  \"acting",
            "\"temperature\": 0,\n  \"acting",
            "the temperature is 0",
        ),
    ] {
        sandbox.write("profile.json", text.replace(from, to));
        refused(&[], named);
    }
}

#[test]
fn a_profile_of_format_1_brings_its_wording() {
    let (sandbox, text) = (
        Sandbox::new(0, ""),
        std::fs::read_to_string(fixture()).unwrap(),
    );
    let probabilities = |profile: &str| {
        sandbox.write("profile.json", profile);
        ask(&sandbox, &row(0), &["--profile", "profile.json"])["answers"]["tree"]["probabilities"]
            .take()
    };
    let reworded = text.replace("\"wording\": {}", "\"wording\": {\"answer\": \"Reply:\"}");
    assert_ne!(probabilities(&text), probabilities(&reworded));
}

#[test]
fn a_threshold_holds_only_for_the_prompts_that_it_was_proven_on() {
    let (sandbox, request) = (
        Sandbox::new(0, ""),
        json!({"state": "A plot.", "questions": {"soil": soil()}}),
    );
    let mut profile: Value =
        serde_json::from_str(&std::fs::read_to_string(fixture()).unwrap()).unwrap();
    (
        profile["probe"],
        profile["fit"]["probes"],
        profile["acting"]["threshold"],
    ) = (json!("none"), json!({}), json!(0.5));
    let verdict = |profile: &Value, flags: &str| {
        sandbox.write("profile.json", profile.to_string());
        let flags = Vec::from_iter(
            ["--profile", "profile.json"]
                .into_iter()
                .chain(flags.split(' ')),
        );
        ask(&sandbox, &request, &flags)["answers"]["soil"]["x_verdict"].take()
    };
    assert_eq!(
        ["--topology trie", "--topology chain"].map(|flags| verdict(&profile, flags)),
        ["act", "escalate"]
    );
    profile["fitted_on"]["topology"] = json!("sheet");
    profile["fitted_on"]["sheet"] = json!({"size": 1, "pointer": "{n}:"});
    for (flags, expected) in [
        ("--size 1 --pointer {n}:", "act"),
        ("--size 1", "escalate"),
        ("--pointer {n}:", "escalate"),
    ] {
        assert_eq!(
            verdict(&profile, &format!("--topology sheet-batch {flags}")),
            expected,
            "{flags}"
        );
    }
}
