//! The wire contract, and the prototypes' dialects of it.

use std::io::Write;

use serde_json::{Value, json};

use super::server::{Reply, Server, refused, serve};
use super::{MODEL, noul, one, ticket};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn keys(object: &Value) -> Vec<&str> {
    object
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect()
}

#[test]
fn every_kind_of_content_is_taken_and_names_come_back_as_sent() {
    let server = Server::start(&[]);
    let levels = json!([{"label": "calm"}, ["cross"], "furious"]);
    let questions = json!({
        "질문 🎯": {"type": "choice", "criteria": {"z.last": null, "환불": {"owns": ["refunds"]}, "a b": "first"}},
        "b": {"type": "score", "instructions": {"scale": "anger"}, "criteria": levels},
        "a": {"type": "noul", "instructions": null, "criteria": {"false": "It is an elm"}},
    });
    for state in [
        json!("An oak."),
        json!({"tree": {"kind": "oak"}}),
        json!(["oak", 1, null]),
        json!(""),
    ] {
        let reply = server.ask(
            &json!({"model": "jev-latest", "state": state, "questions": questions, "seed": 7}),
        );
        let body = reply.json(200);
        assert_eq!(
            (keys(&body), &body["model"]),
            (vec!["model", "answers", "usage"], &json!(MODEL))
        );
        assert!(
            body["usage"]["input_tokens"].as_u64().unwrap() > 0
                && body["usage"]["output_tokens"] == 0
        );
        let answers = &body["answers"];
        assert_eq!(keys(answers), ["질문 🎯", "b", "a"]);
        assert_eq!(
            keys(&answers["질문 🎯"]),
            ["type", "choice", "probabilities", "confidence"]
        );
        assert_eq!(
            keys(&answers["질문 🎯"]["probabilities"]),
            ["z.last", "환불", "a b"]
        );
        assert_eq!(
            answers["b"]["legend"],
            json!({"0": levels[0], "1": levels[1], "2": levels[2]})
        );
        assert_eq!(keys(&answers["a"]), ["type", "noul"]);
    }
}

#[test]
fn a_choice_takes_255_options_and_not_256() {
    let server = Server::start(&[]);
    let choice = |count| {
        one(
            json!({"type": "choice", "criteria": (0..count).map(|n| (format!("{n}"), ())).collect::<Value>()}),
        )
    };
    let answer = &server.ask(&choice(255)).json(200)["answers"]["q"];
    let probabilities: Vec<f64> = (0..255)
        .map(|n| answer["probabilities"][n.to_string()].as_f64().unwrap())
        .collect();
    assert!((probabilities.iter().sum::<f64>() - 1.0).abs() < 1e-9);
    let top = probabilities.into_iter().fold(0.0, f64::max);
    assert!((answer["confidence"].as_f64().unwrap() - (255.0 * top - 1.0) / 254.0).abs() < 1e-12);
    assert!(
        server.ask(&choice(256)).json(400)["detail"]
            .as_str()
            .unwrap()
            .contains("256 options")
    );
}

#[test]
fn encodings_and_the_prototypes_dialects_get_the_same_answer() {
    let server = Server::start(&["--alias", "local"]);
    let plain = one(noul("Is it old?")).to_string();
    let expected = server
        .post(&["Content-Type: application/json"], &plain)
        .text;
    let named = |model: &str| plain.replacen('{', &format!("{{\"model\":{:?},", model), 1);
    let chunked = format!("{:x}\r\n{plain}\r\n0\r\n\r\n", plain.len());
    for reply in [
        server.post(
            &["Content-Encoding: zstd"],
            zstd::encode_all(plain.as_bytes(), 3).unwrap(),
        ),
        server.post(&["Content-Encoding: gzip"], gzip(plain.as_bytes())),
        server.post(
            &["Content-Encoding: identity", "Authorization: Bearer unused"],
            &plain,
        ),
        server.post(&["Transfer-Encoding: chunked"], chunked),
        server.post(
            &["Content-Type: application/x-www-form-urlencoded"],
            plain.replace("noul", "bool"),
        ),
        server.post(&[], format!("\u{feff}{plain}\r\n")),
        server.post(&[], named("local")),
        server.post(&[], named(MODEL)),
        Reply::read(&server.send("POST /systemone", &[], plain.as_bytes())),
    ] {
        assert_eq!((reply.status, &reply.text), (200, &expected));
    }
    server
        .post(&[], named("jev-1.13"))
        .is(400, "api_usage_error", "--alias");

    let models = server.get("/v1/models", &[]).json(200)["models"].take();
    assert_eq!(
        [0, 1, 2].map(|place| &models[place]["name"]),
        [MODEL, "jev-latest", "local"]
    );
    assert!(
        models[0]["release_date"]
            .as_str()
            .unwrap()
            .parse::<chrono::NaiveDate>()
            .is_ok()
    );
    assert_eq!(
        server.metric("requests_total{route=\"/v1/systemone\",status=\"200\"}"),
        9.0
    );
    assert_eq!(server.metric("decisions_total"), 10.0);
}

#[test]
fn a_wrong_request_is_told_where_and_why() {
    let server = Server::start(&["--readout", "letters"]);
    let questions = &ticket("")["questions"];
    for (request, place, says) in [
        (json!([]), "body", "an object"),
        (
            json!({"questions": questions}),
            "body.state",
            "no \"state\"",
        ),
        (
            json!({"state": null, "questions": questions}),
            "body.state",
            "a string, an object or an array",
        ),
        (
            json!({"state": "s", "questions": questions, "model": 1}),
            "body.model",
            "a string",
        ),
        (json!({"state": "s"}), "body.questions", "no \"questions\""),
        (
            json!({"state": "s", "questions": []}),
            "body.questions",
            "an object",
        ),
        (
            json!({"state": "s", "questions": {}}),
            "body.questions",
            "at least one",
        ),
        (one(json!(7)), "body.questions.q", "needs a \"type\""),
        (
            one(json!({"type": "choice", "criteria": {}})),
            "body.questions.q",
            "0 options",
        ),
        (
            one(json!({"type": "score", "criteria": {"0": "low"}})),
            "body.questions.q",
            "an array",
        ),
        (
            one(json!({"type": "score", "criteria": vec!["x"; 27]})),
            "body",
            "26 letters",
        ),
    ] {
        server.ask(&request).is_invalid(place, says);
    }
    server.post(&[], "").is_invalid("body", "not valid JSON");
    server
        .post(&[], r#"{"state": "a", "state": "b"}"#)
        .is_invalid("body", "repeated");
    server
        .post(&[], b"{\"state\": \"caf\xe9\"}")
        .is_invalid("body", "UTF-8");
    server.ask(&one(json!({"type": "chioce"}))).is(
        400,
        "api_usage_error",
        "did you mean \"choice\"",
    );
    server
        .post(&["Content-Encoding: zstd"], "{}")
        .is(400, "api_usage_error", "damaged");
    server
        .post(&["Content-Encoding: br"], "{}")
        .is(415, "api_usage_error", "zstd, gzip");
    server
        .get("/v1/systemone", &[])
        .is(405, "api_usage_error", "POST /v1/systemone");
    server
        .get("/v1/v1/models", &[])
        .is(404, "api_usage_error", "base URL");
}

#[test]
fn images_are_refused_in_each_of_their_forms() {
    let server = Server::start(&[]);
    let mut request = ticket("See <photo>.");
    request["assets"] = json!({"<photo>": {"data": "aGk="}});
    server.ask(&request).is(400, "api_usage_error", "text only");
    for key in ["images", "files"] {
        let mut request = ticket("See the scan.");
        request[key] = json!(["data:image/png;base64,aGk="]);
        server.ask(&request).is(400, "api_usage_error", key);
        assert!(
            isolab::decision::Request::from_wire(&request)
                .unwrap_err()
                .to_string()
                .contains(key)
        );
    }
    server
        .ask(&one(json!({"type": "box", "instructions": "The oak"})))
        .is(400, "api_usage_error", "text only");
    let multipart = server.post(
        &["Content-Type: multipart/form-data; boundary=b"],
        vec![0; 8 << 20],
    );
    multipart.is(415, "api_usage_error", "text only");
}

#[test]
fn a_topology_that_leaks_needs_its_flag_and_warns() {
    assert!(refused(&mut serve(&["--topology", "sheet"])).contains("--allow-leakage"));
    let server = Server::start(&["--topology", "chain", "--allow-leakage"]);
    assert!(server.greeting.starts_with("warning: under chain"));
    server.ask(&ticket("An oak.")).json(200);
    assert!(!Server::start(&[]).greeting.contains("warning"));

    let port = server.address.rsplit_once(':').unwrap().1;
    assert!(refused(&mut serve(&["--port", port])).contains("choose another --port"));
}
