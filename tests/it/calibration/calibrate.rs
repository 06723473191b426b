//! From a run to a profile to an answer.

use super::*;

/// States that name their tree, which the tiny model cannot read but a probe can.
fn orchard(states: usize, sweep: &str) -> Sandbox {
    let sandbox = Sandbox::new(
        0,
        &format!(
            "timed_states: 0\nfolds: 3\ntarget_error: 0.3\nsweep: {{topology: tree, {sweep}}}"
        ),
    );
    sandbox.write(
        "data.jsonl",
        (0..states)
            .map(|n| format!("{}\n", plot(n)))
            .collect::<String>(),
    );
    sandbox.run("run", &[]);
    sandbox
}

fn plot(n: usize) -> Value {
    let tree = ["oak", "elm", "ash"][n % 3];
    let (state, question) = (
        format!("{} {n}", [tree; 8].join(" ")),
        &row(0)["questions"]["tree"],
    );
    json!({"id": n.to_string(), "state": state, "questions": {"tree": question}, "expected": {"tree": tree}})
}

fn calibrate(sandbox: &Sandbox, code: i32, flags: &[&str]) -> String {
    let (stdout, stderr) = sandbox.exits(
        code,
        &[&["calibrate", "run", "--out", "new/profile.json"], flags].concat(),
    );
    stdout + &stderr
}

fn saved(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("new/profile.json")).unwrap()
}

const PROFILE: [&str; 2] = ["--profile", "new/profile.json"];

#[test]
fn a_temperature_is_applied_by_ask_and_an_unseen_question_says_whose_fit_it_got() {
    let sandbox = orchard(48, "");
    assert!(
        calibrate(&sandbox, 0, &["--calibration", "temperature"])
            .contains("No threshold can promise an error of at most 30.0%")
    );
    let temperature = saved(&sandbox)["fit"]["maps"]["choice"]["temperature"].to_string();
    let mut request = row(0);
    request["questions"]["new"] =
        json!({"type": "choice", "criteria": {"left": null, "right": null}});
    let (reply, by_hand) = (
        ask(&sandbox, &request, &PROFILE),
        ask(&sandbox, &request, &["--temperature", &temperature]),
    );
    assert_close(&trees(&reply), &trees(&by_hand));
    assert_eq!(
        ["tree", "new", "gate"].map(|id| &reply["answers"][id]["x_fit"]),
        ["question", "type", "all"]
    );
    assert_eq!(reply["answers"]["tree"]["x_verdict"], "escalate");
}

#[test]
fn the_best_remedy_is_saved_and_a_probe_answers_fresh_states_from_its_layer() {
    let sandbox = orchard(60, "layer: [1, last, best], probe: [none, ridge]");
    let printed = calibrate(&sandbox, 0, &[]);
    assert!(
        printed.contains("1 of 1 question can be acted on") && saved(&sandbox)["probe"] == "ridge",
        "{printed}"
    );
    for only in ["layer=1", "layer=best"] {
        calibrate(&sandbox, 0, &["--where", only]);
        assert!(only != "layer=1" || saved(&sandbox)["layer"] == 1);
        let answers =
            [61, 62, 63].map(|n| ask(&sandbox, &plot(n), &PROFILE)["answers"]["tree"].clone());
        assert_eq!(
            answers.each_ref().map(|answer| &answer["choice"]),
            ["elm", "ash", "oak"]
        );
        assert!(answers.iter().any(|answer| answer["x_verdict"] == "act"));
    }
}

#[test]
fn a_profile_carries_its_debiasing() {
    let sandbox = orchard(3, "debias: [none, rotations], readout: [names, letters]");
    assert!(
        calibrate(&sandbox, 2, &[]).contains("names, letters; choose as in --where readout=names")
    );
    calibrate(
        &sandbox,
        0,
        &[
            "--where",
            "readout=letters",
            "--where",
            "debias=rotations",
            "--calibration",
            "none",
        ],
    );
    let [profiled, debiased] = [PROFILE, ["--debias", "rotations"]].map(|flags| {
        ask(
            &sandbox,
            &plot(9),
            &[flags, ["--readout", "letters"]].concat(),
        )
    });
    assert_close(&trees(&profiled), &trees(&debiased));
    assert_eq!(profiled["answers"]["tree"]["x_fit"], "none");
}

#[test]
fn what_cannot_be_calibrated_is_refused_and_no_other_file_is_overwritten() {
    let sandbox = orchard(6, "calibration: [none, temperature]");
    for (flags, named) in [
        (
            &[][..],
            "needs 30 labelled decisions to fit on, and has 4 with one fold of 3 held out; give \
             the run 45",
        ),
        (&["--where", "debais=none"], "did you mean \"debias\""),
        (
            &["--where", "probe=lda"],
            "no cell is left with probe=lda; there is none",
        ),
        (&["--where", "probe"], "as in debias=rotations"),
        (&["--target-error", "5%"], "between 0 and 1"),
    ] {
        let message = calibrate(&sandbox, 2, flags);
        assert!(
            message.contains(named) && !sandbox.path("new").exists(),
            "{message}"
        );
    }
    let spec = sandbox.read("spec.yaml");
    assert!(
        sandbox
            .exits(2, &["calibrate", "run", "--out", "spec.yaml"])
            .1
            .contains("is no profile")
    );
    assert_eq!(sandbox.read("spec.yaml"), spec);
}

#[test]
fn a_shard_and_an_unfinished_run_are_not_calibrated() {
    let sandbox = Sandbox::new(40, "timed_states: 0\nsweep: {topology: tree}");
    sandbox.exits(0, &["run", "spec.yaml", "--shard", "1/2", "--out", "shard"]);
    sandbox.run("cut", &[]);
    sandbox.write(
        "cut/journal.jsonl",
        sandbox.read("cut/journal.jsonl").trim_end(),
    );
    for (run, cause) in [
        ("shard", "only shard 1/2"),
        ("cut", "unfinished, with 39 of 40 requests"),
    ] {
        assert!(
            sandbox
                .exits(2, &["calibrate", run, "--out", "profile.json"])
                .1
                .contains(cause)
        );
    }
    assert!(!sandbox.path("profile.json").exists());
}
