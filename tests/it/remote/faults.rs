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

/// The request is sent `attempts` times and journalled as failed. The rest of the run stands, and cannot pass.
fn fails(fault: fn(&Seen) -> Say, keys: &str, attempts: usize, why: &str) {
    let mock = Mock::start(move |seen| if is_hit(seen) { fault(seen) } else { exact(seen) });
    let sandbox = sandbox(&mock.url, 3, &format!("{GATE}\n{keys}"));
    let (stdout, _) = sandbox.exits(0, &RUN);
    assert!(stdout.contains("Requests failed") && stdout.contains(why), "{stdout}");
    assert_eq!(hits(&mock), attempts);
    let figures = |topology| ["decisions", "failed", "flips"].map(|column| figure(&sandbox, topology, column));
    assert_eq!([figures("independent"), figures("together")], [["12", "0", "0"], ["12", "4", "0"]]);

    let (journal, sent) = (sandbox.read("out/journal.jsonl"), mock.seen().len());
    let (verdict, _) = sandbox.exits(3, &["check", "spec.yaml", "--out", "out"]);
    assert!(verdict.contains("4 decisions"), "{verdict}");
    assert_eq!((sandbox.read("out/journal.jsonl"), mock.seen().len()), (journal, sent));
}

#[test]
fn a_lasting_429_or_500_fails_after_two_retries() {
    fails(|_| Say::Raw(429, "retry-after-ms: 1", String::new()), "", 3, "status 429");
    fails(|_| Say::status(500, "out of memory"), "", 3, "status 500: out of memory");
}

#[test]
fn a_wait_that_is_over_the_budget_is_not_begun() {
    fails(|_| Say::Raw(429, "retry-after: 3600", String::new()), "", 1, "status 429");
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
    fails(|_| Say::Raw(200, "", "{\"answers\": {".into()), "", 1, "not a valid JSON object");
    let partial = |seen: &Seen| {
        let mut reply = reply(seen, || 0.75);
        reply["answers"].as_object_mut().unwrap().remove("gate");
        Say::Json(reply)
    };
    fails(partial, "", 1, "no answer to \"gate\"");
    fails(|_| Say::status(400, "too many tokens"), "", 1, "status 400: too many tokens");
}

#[test]
fn a_passing_fault_leaves_no_trace() {
    let mut faults = vec![Say::HangUp, Say::Raw(429, "retry-after: 0", String::new())];
    let mock = Mock::start(move |seen| is_hit(seen).then(|| faults.pop()).flatten().unwrap_or_else(|| exact(seen)));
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
    let output = sandbox.command(&RUN).env("TYPESAFE_API_KEY", format!("{KEY}\n")).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!((output.status.code(), mock.seen().len()), (Some(2), 20), "{said}");
    assert_eq!(mock.seen()[0].headers["authorization"], format!("Bearer {KEY}"));
    assert!(said.contains("check the key in TYPESAFE_API_KEY") && !said.contains(KEY), "{said}");
    let (journal, finished) = (sandbox.read("out/journal.jsonl"), sandbox.open("out").decisions().len());
    assert!(journal.contains("not with Bearer [key]") && (3..6).contains(&finished), "{journal}");

    mock.rescript(exact);
    sandbox.exits(0, &RUN);
    assert!(sandbox.read("out/journal.jsonl").starts_with(&journal));
    assert_eq!(sandbox.open("out").decisions().len(), 6);
    assert_eq!(files_with(&sandbox.path("out"), KEY), NOWHERE);
}

#[test]
fn a_complaint_that_quotes_the_state_is_not_kept_without_keep_text() {
    let mock = Mock::start(|seen| if is_hit(seen) { Say::status(422, &seen.text) } else { exact(seen) });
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
        assert_eq!(summary.contains("more than one model"), models == 2, "{summary}");
        assert_eq!(sandbox.read("out/journal.jsonl").matches("\"responder\"").count(), models);
        assert!(sandbox.read("out/report/report.md").contains("when asked for jev"));
        sandbox.exits(if models == 2 { 3 } else { 0 }, &["check", "out", "--budget", "together.max_drift=0"]);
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
        (lost.url.replace("://", "://me:hunter2@"), "give the base URL alone"),
        (format!("{}?key=hunter2", lost.url), "give the base URL alone"),
    ] {
        let sandbox = sandbox(&url, 2, "");
        let (_, stderr) = sandbox.exits(2, &RUN);
        assert!(stderr.contains(why) && !stderr.contains("hunter2"), "{stderr}");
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
    let mock = Mock::start(|seen| Say::status(400, &format!("cannot read {}", seen.body["state"].as_str().unwrap())));
    for keep_text in [true, false] {
        let sandbox = sandbox(&mock.url, 1, &format!("keep_text: {keep_text}"));
        sandbox.exits(0, &RUN);
        let journal = sandbox.read("out/journal.jsonl");
        assert!(journal.contains("status 400"));
        assert_eq!(journal.contains("cannot read Plot 0"), keep_text);
    }
}
