//! Each way that a request can go wrong, as `docs/remote.md` lists them.

use std::path::PathBuf;

use super::mock::{closed_port, files_with};
use super::*;

const GATE: &str = "gate: {together: {max_drift: 0}}";
const NOWHERE: [PathBuf; 0] = [];

/// The one request of a three-state study that a fault hits.
fn is_hit(seen: &Seen) -> bool {
    is_together(seen) && seen.text.contains("Plot 1")
}

fn hits(mock: &Mock) -> usize {
    mock.seen().iter().filter(|seen| is_hit(seen)).count()
}

/// The request is sent `attempts` times and journalled as failed. The rest of the run stands, and
/// cannot pass.
fn fails(fault: fn(&Seen) -> Say, keys: &str, attempts: usize, why: &str) {
    let mock = Mock::start(move |seen| {
        if is_hit(seen) {
            fault(seen)
        } else {
            exact(seen)
        }
    });
    let sandbox = sandbox(&mock.url, 3, &format!("{GATE}\n{keys}"));
    let (stdout, _) = sandbox.exits(0, &RUN);
    assert!(
        stdout.contains("Requests failed") && stdout.contains(why),
        "{stdout}"
    );
    assert_eq!(hits(&mock), attempts);
    let figures = |topology| {
        ["decisions", "failed", "flips"].map(|column| figure(&sandbox, topology, column))
    };
    assert_eq!(
        [figures("independent"), figures("together")],
        [["12", "0", "0"], ["12", "4", "0"]]
    );
    let (verdict, _) = sandbox.exits(3, &["check", "out"]);
    assert!(verdict.contains("4 decisions"), "{verdict}");
}

#[test]
fn a_lasting_500_on_one_request_fails_after_two_retries() {
    fails(
        |_| Say::status(500, "out of memory"),
        "",
        3,
        "status 500: out of memory",
    );
}

#[test]
fn a_refusal_that_holds_for_every_request_stops_the_run_and_is_never_a_wrong_answer() {
    type Fault = fn() -> Say;
    let faults: [(Fault, usize, &str); 8] = [
        (
            || Say::status(402, "no credits"),
            1,
            "status 402: no credits",
        ),
        (|| Say::status(501, "not a decision model"), 1, "status 501"),
        (
            || Say::Raw(429, "retry-after: 3600", String::new()),
            1,
            "a wait of 3600 s",
        ),
        (
            || Say::Raw(429, "retry-after-ms: 1", String::new()),
            3,
            "status 429",
        ),
        (
            || Say::Raw(503, "retry-after-ms: 1", String::new()),
            3,
            "status 503",
        ),
        // These could be about one request, so three control requests follow.
        (|| Say::status(400, "Unknown model"), 4, "Unknown model"),
        (
            || Say::Raw(200, "", "<h1>Log in</h1>".into()),
            4,
            "not a valid JSON object",
        ),
        (
            || Say::Raw(500, "retry-after-ms: 1", String::new()),
            12,
            "status 500",
        ),
    ];
    for (fault, refused, why) in faults {
        let mut sent = 0;
        let mock = Mock::start(move |seen| {
            sent += 1;
            if sent <= 10 { exact(seen) } else { fault() }
        });
        let sandbox = sandbox(&mock.url, 2, GATE);
        let (_, stderr) = sandbox.exits(2, &RUN);
        assert!(stderr.contains(why), "{stderr}");
        assert_eq!(mock.seen().len(), 10 + refused, "{why}");
        mock.rescript(exact);
        sandbox.exits(0, &["check", "spec.yaml", "--out", "out"]);
        // What was left: the second state's four questions, each alone twice.
        assert_eq!(
            (mock.seen().len(), figure(&sandbox, "independent", "failed")),
            (8, "0".into()),
            "{why}"
        );
    }
}

#[test]
fn a_finished_run_of_a_server_is_measured_anew_and_the_old_one_is_kept() {
    for (out, folder) in [(&[][..], "results/spec"), (&["--out", "out"], "out")] {
        let mock = Mock::start(exact);
        let (sandbox, check) = (
            sandbox(&mock.url, 2, GATE),
            [&["check", "spec.yaml"], out].concat(),
        );
        sandbox.exits(0, &check);
        mock.rescript(|seen| Say::Json(reply(seen, || if is_together(seen) { 0.1 } else { 0.75 })));
        sandbox.exits(1, &check);
        let earlier = format!("{folder}/earlier/1");
        sandbox.exits(0, &["check", &earlier]);
        sandbox.exits(1, &["check", folder, "--against", &earlier]);
    }
}

#[test]
fn a_damaged_line_does_not_make_a_servers_finished_run_an_interrupted_one() {
    let mock = Mock::start(exact);
    let (sandbox, check) = (
        sandbox(&mock.url, 2, GATE),
        ["check", "spec.yaml", "--out", "out"],
    );
    sandbox.exits(0, &check);
    sandbox.write(
        "out/journal.jsonl",
        sandbox
            .read("out/journal.jsonl")
            .replacen(r#""cells":[0]"#, r#""cells":[7]"#, 1),
    );
    mock.rescript(|seen| Say::Json(reply(seen, || if is_together(seen) { 0.1 } else { 0.75 })));
    sandbox.exits(1, &check);
}

#[test]
fn a_server_that_refuses_a_type_of_question_or_any_company_stops_the_run() {
    let refused: [fn(&Seen) -> bool; 2] = [
        |seen| seen.body.to_string().contains(r#""choice""#),
        is_together,
    ];
    for is_refused in refused {
        let mock = Mock::start(move |seen| {
            if is_refused(seen) {
                Say::status(400, "not supported")
            } else {
                exact(seen)
            }
        });
        assert!(
            sandbox(&mock.url, 2, GATE)
                .exits(2, &RUN)
                .1
                .contains("not supported")
        );
    }
}

#[test]
fn the_time_of_a_second_attempt_is_left_out_and_settles_no_speedup() {
    let mut faults = vec![Say::HangUp];
    let mock = Mock::start(move |seen| {
        is_hit(seen)
            .then(|| faults.pop())
            .flatten()
            .unwrap_or_else(|| exact(seen))
    });
    let sandbox = sandbox(&mock.url, 4, "");
    assert!(
        sandbox
            .exits(0, &RUN)
            .0
            .contains("had to be sent again for together: 1")
    );
    assert_eq!(
        ["independent", "together"].map(|arm| figure(&sandbox, arm, "timed_requests")),
        ["4", "3"]
    );
    assert!(
        sandbox
            .exits(3, &["check", "out", "--budget", "together.speedup=1e-9"])
            .0
            .contains("1 gap")
    );
}

#[test]
fn a_key_is_not_sent_to_an_address_that_only_the_spec_names() {
    let mock = Mock::start(|_| Say::status(401, "who is this?"));
    let sandbox = sandbox(&mock.url, 1, "");
    for owner in ["", "http://127.0.0.1:1", &format!("{}/other", mock.url)] {
        let mut command = sandbox.command(&RUN);
        let output = command
            .env("TYPESAFE_API_KEY", "sk-mock")
            .env("TYPESAFE_BASE_URL", owner)
            .output()
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(
            stderr.contains(&format!("set TYPESAFE_BASE_URL={}", mock.url)),
            "{stderr}"
        );
    }
    assert_eq!(
        Vec::from_iter(
            mock.seen()
                .iter()
                .map(|seen| seen.headers.contains_key("authorization"))
        ),
        [false; 3]
    );
}

#[test]
fn a_hang_fails_after_two_retries() {
    fails(|_| Say::Hang, "timeout: 2", 3, "no reply within 2 s");
}

#[test]
fn a_reply_that_stalls_halfway_is_a_hang() {
    fails(|_| Say::Stall, "timeout: 2", 3, "no reply within 2 s");
}

#[test]
fn invalid_json_a_missing_answer_and_a_400_fail_with_no_retry() {
    fails(
        |_| Say::Raw(200, "", "{\"answers\": {".into()),
        "",
        1,
        "not a valid JSON object",
    );
    let partial = |seen: &Seen| {
        let mut reply = reply(seen, || 0.75);
        reply["answers"].as_object_mut().unwrap().remove("gate");
        Say::Json(reply)
    };
    fails(partial, "", 1, "no answer to \"gate\"");
    fails(
        |_| Say::status(400, "too many tokens"),
        "",
        1,
        "status 400: too many tokens",
    );
}

#[test]
fn a_passing_fault_costs_no_answer() {
    let mut faults = vec![Say::HangUp, Say::Raw(429, "retry-after: 0", String::new())];
    let mock = Mock::start(move |seen| {
        is_hit(seen)
            .then(|| faults.pop())
            .flatten()
            .unwrap_or_else(|| exact(seen))
    });
    sandbox(&mock.url, 3, GATE).exits(0, &["check", "spec.yaml", "--out", "out"]);
    assert_eq!(hits(&mock), 3);
}

#[test]
fn a_refused_key_stops_the_run_is_never_written_and_loses_no_finished_row() {
    const KEY: &str = "sk-mock/5e1f";
    let mut sent = 0;
    let mock = Mock::start(move |seen| {
        sent += 1;
        let echo = format!("not with {}", seen.headers["authorization"]);
        match sent {
            1 => Say::status(400, &echo),
            2..20 => exact(seen),
            _ => Say::status(401, &echo),
        }
    });
    let sandbox = sandbox(&mock.url, 3, "");
    let mut command = sandbox.command(&RUN);
    command.env("TYPESAFE_BASE_URL", format!("{}/v1/", mock.url));
    let output = command
        .env("TYPESAFE_API_KEY", format!("{KEY}\n"))
        .output()
        .unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(
        (output.status.code(), mock.seen().len()),
        (Some(2), 20),
        "{said}"
    );
    assert_eq!(
        mock.seen()[0].headers["authorization"],
        format!("Bearer {KEY}")
    );
    assert!(
        said.contains("check the key in TYPESAFE_API_KEY") && !said.contains(KEY),
        "{said}"
    );
    let (journal, finished) = (
        sandbox.read("out/journal.jsonl"),
        sandbox.open("out").decisions().len(),
    );
    assert!(
        journal.contains("not with Bearer [key]") && (3..6).contains(&finished),
        "{journal}"
    );

    mock.rescript(exact);
    sandbox.exits(0, &RUN);
    assert!(sandbox.read("out/journal.jsonl").starts_with(&journal));
    assert_eq!(sandbox.open("out").decisions().len(), 6);
    assert_eq!(files_with(&sandbox.path("out"), KEY), NOWHERE);
}

#[test]
fn a_complaint_that_quotes_the_state_is_not_kept_without_keep_text() {
    let mock = Mock::start(|seen| {
        if is_hit(seen) {
            Say::status(422, &seen.text)
        } else {
            exact(seen)
        }
    });
    let sandbox = sandbox(&mock.url, 2, "keep_text: false");
    assert!(sandbox.exits(0, &RUN).0.contains("status 422"));
    assert_eq!(files_with(&sandbox.path("out"), "Plot 1"), NOWHERE);
}

#[test]
fn the_report_names_the_model_that_answered_and_warns_if_it_changed() {
    let steady = Mock::start(exact);
    let swapped = Mock::start(|seen| {
        let mut reply = reply(seen, || 0.75);
        reply["model"] = json!(if is_hit(seen) { "mock-2" } else { "mock-1" });
        Say::Json(reply)
    });
    for (mock, models) in [(steady, 1), (swapped, 2)] {
        let sandbox = sandbox(&mock.url, 2, "");
        let (summary, _) = sandbox.exits(0, &RUN);
        assert_eq!(
            summary.contains("more than one model"),
            models == 2,
            "{summary}"
        );
        assert_eq!(
            sandbox
                .read("out/journal.jsonl")
                .matches("\"responder\"")
                .count(),
            models
        );
        assert!(
            sandbox
                .read("out/report/report.md")
                .contains("when asked for jev")
        );
        sandbox.exits(
            if models == 2 { 3 } else { 0 },
            &["check", "out", "--budget", "together.max_drift=0"],
        );
    }
}

#[test]
fn a_wrong_address_stops_the_run_and_names_the_cause() {
    let (closed, _held) = closed_port();
    let lost = Mock::start(|_| Say::Raw(404, "", "Not Found".into()));
    let moved = Mock::start(|_| Say::Raw(307, "location: /elsewhere", String::new()));
    for (url, why) in [
        (closed, "cannot connect"),
        (lost.url.clone(), "serves POST /v1/systemone"),
        (moved.url.clone(), "redirects are not followed"),
        (lost.url.replace("http://", ""), "no http or https URL"),
        (
            lost.url.replace("://", "://me:hunter2@"),
            "give the base URL alone",
        ),
        (
            format!("{}?key=hunter2", lost.url),
            "give the base URL alone",
        ),
    ] {
        let sandbox = sandbox(&url, 2, "");
        let (_, stderr) = sandbox.exits(2, &RUN);
        assert!(
            stderr.contains(why) && !stderr.contains("hunter2"),
            "{stderr}"
        );
        assert_eq!(
            files_with(&sandbox.path(""), "hunter2").len(),
            usize::from(url.contains("hunter2")),
            "the spec alone"
        );
    }
    assert_eq!((lost.seen().len(), moved.seen().len()), (1, 1));
}

#[test]
fn an_error_that_quotes_the_request_is_cut_short_when_no_text_is_kept() {
    let mock = Mock::start(|seen| {
        Say::status(
            400,
            &format!("cannot read {}", seen.body["state"].as_str().unwrap()),
        )
    });
    for keep_text in [true, false] {
        let sandbox = sandbox(&mock.url, 1, &format!("keep_text: {keep_text}"));
        let (_, stderr) = sandbox.exits(2, &RUN);
        assert!(stderr.contains("status 400"));
        assert_eq!(stderr.contains("cannot read Plot 0"), keep_text);
    }
}
