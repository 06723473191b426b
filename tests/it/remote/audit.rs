//! Whether a server keeps its promise that questions are independent.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

/// A server that is sure by `alone` or `together`, give or take `noise`.
fn server(alone: f64, together: f64, noise: f64, seed: u64) -> Mock {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    Mock::start(move |seen| {
        let centre = if is_together(seen) { together } else { alone };
        Say::Json(reply(seen, || {
            centre + noise * random.random_range(-1.0..1.0)
        }))
    })
}

fn check(sandbox: &Sandbox, code: i32, budget: &str) -> String {
    sandbox.exits(code, &["check", "out", "--budget", budget]).0
}

#[test]
fn a_server_that_leaks_is_caught_through_its_noise() {
    let sandbox = sandbox(
        &server(0.6, 0.4, 0.02, 0).url,
        12,
        "gate: {together: {flip_rate: 0.05}}",
    );
    sandbox.exits(1, &["check", "spec.yaml", "--out", "out"]);
    let (stdout, _) = sandbox.exits(0, &RUN);
    assert!(stdout.contains("The server leaks"), "{stdout}");
    assert_eq!(
        ["leaks", "flips"].map(|column| figure(&sandbox, "together", column)),
        ["true", "48"]
    );
}

#[test]
fn a_leak_that_flips_nothing_and_is_no_larger_than_the_noise_is_caught_too() {
    let sandbox = sandbox(&server(0.7, 0.8, 0.05, 0).url, 30, "");
    sandbox.exits(0, &RUN);
    assert_eq!(
        ["leaks", "flips"].map(|column| figure(&sandbox, "together", column)),
        ["true", "0"]
    );
    check(&sandbox, 1, "together.max_drift=0.1");
}

#[test]
fn an_honest_server_is_not_blamed_for_its_noise() {
    for (seed, noise) in [(0, 0.01), (1, 0.05), (2, 0.2)] {
        // Every answer is near a tie, so noise alone flips about half of them.
        let sandbox = sandbox(&server(0.5, 0.5, noise, seed).url, 30, "");
        let (stdout, _) = sandbox.exits(0, &RUN);
        assert!(stdout.contains("No leak is shown"), "{stdout}");
        let [floor, flips] = ["noise_floor", "flips"]
            .map(|name| figure(&sandbox, "together", name).parse().unwrap());
        assert!(
            (noise..=2.0 * noise + 1e-9).contains(&floor) && flips > 20.0,
            "{floor} and {flips} at {noise}"
        );
        assert!(check(&sandbox, 3, "together.flip_rate=0.05").contains("repeats differ too"));
        check(
            &sandbox,
            0,
            &format!("together.max_drift={}", 2.0 * noise + 0.001),
        );
    }
}

#[test]
fn each_question_goes_alone_twice_and_once_in_company_and_is_matched_by_name() {
    let mock = Mock::start(exact);
    let sandbox = sandbox(
        &format!("{}/v1/", mock.url),
        2,
        "model: kev\ngate: {together: {max_drift: 0}}",
    );
    let output = sandbox
        .command(&["check", "spec.yaml", "--out", "out"])
        .env_remove("TYPESAFE_API_KEY")
        .output();
    assert!(output.unwrap().status.success());
    let seen = mock.seen();
    assert_eq!(
        (
            seen.len(),
            seen.iter().filter(|seen| is_together(seen)).count()
        ),
        (2 * (4 + 4 + 1), 2)
    );
    let is_plain = |seen: &Seen| {
        seen.route == "POST /v1/systemone" && !seen.headers.contains_key("authorization")
    };
    assert!(
        seen.iter()
            .all(|seen| is_plain(seen) && seen.body["model"] == "kev")
    );

    let run = sandbox.open("out");
    let answers = run.measurements(json!({"topology": "together"}))[0]["answers"]
        .as_array()
        .unwrap();
    let scores = |question: usize| {
        &answers
            .iter()
            .find(|answer| answer["question"] == question)
            .unwrap()["scores"]
    };
    let expected = [
        json!([0.75, 0.25, 0.0]),
        json!([0.75, 0.25]),
        json!([0.25, 0.0, 0.75]),
    ];
    assert_eq!(
        [0, 1, 2].map(|question| scores(question)["probabilities"].clone()),
        expected
    );
}

#[test]
fn another_option_order_reaches_the_server() {
    let mock = Mock::start(exact);
    sandbox(
        &mock.url,
        1,
        "sweep: {topology: together, option_order: reversed}",
    )
    .exits(0, &RUN);
    let questions = &mock.seen()[0].body["questions"];
    assert_eq!(
        Vec::from_iter(questions["tree"]["criteria"].as_object().unwrap().keys()),
        ["ash", "elm", "oak"]
    );
    assert_eq!(
        questions["age"]["criteria"],
        json!(["young", "grown", "old"])
    );
}

#[test]
fn a_rare_gross_leak_is_not_excused_by_a_little_noise() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mock = Mock::start(move |seen| {
        let leaks =
            is_together(seen) && seen.body["state"].as_str().unwrap().starts_with("Plot 3 ");
        Say::Json(reply(seen, || {
            if leaks {
                0.1
            } else {
                0.9 + random.random_range(-0.01..0.01)
            }
        }))
    });
    let sandbox = sandbox(&mock.url, 20, "");
    let (stdout, _) = sandbox.exits(0, &RUN);
    assert!(stdout.contains("moved by up to 0.8"), "{stdout}");
    check(&sandbox, 1, "together.max_drift=0.05");
}

#[test]
fn a_server_that_fails_its_repeats_never_passes() {
    let mut asked = std::collections::HashSet::new();
    let mock = Mock::start(move |seen| {
        if asked.insert(seen.body.to_string()) {
            exact(seen)
        } else {
            Say::status(400, "again")
        }
    });
    let sandbox = sandbox(&mock.url, 2, "");
    assert!(sandbox.exits(0, &RUN).0.contains("failed when asked again"));
    check(&sandbox, 3, "together.max_drift=0");
}

#[test]
fn only_choices_count_towards_a_servers_order_flips() {
    let mock = Mock::start(|seen| {
        let mut body = reply(seen, || 0.75);
        if seen.body["questions"]["tree"]["criteria"]
            .as_object()
            .unwrap()
            .keys()
            .next()
            .unwrap()
            == "ash"
        {
            body["answers"]["tree"]["probabilities"] = json!({"ash": 1, "elm": 0, "oak": 0});
        }
        Say::Json(body)
    });
    let sandbox = sandbox(
        &mock.url,
        2,
        "sweep: {topology: together, option_order: [reversed, original]}",
    );
    sandbox.exits(0, &RUN);
    assert_eq!(
        figure(&sandbox, "together", "order_flip_rate").parse(),
        Ok(1.0)
    );
}
