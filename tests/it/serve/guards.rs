//! Limits, keys and browsers.

use std::io::{Read, Write};

use serde_json::{Value, json};

use super::contract::gzip;
use super::server::{Reply, Server, refused, serve};
use super::{noul, one, ticket};

fn nested(depth: usize) -> String {
    let state = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    one(noul("Is it?"))
        .to_string()
        .replace("\"An oak.\"", &state)
}

#[test]
fn huge_deep_and_expanding_bodies_are_refused_in_bounded_memory() {
    let server = Server::start(&[]);
    server.ask(&ticket("An oak.")).json(200);
    #[cfg(target_os = "linux")]
    let before = server.peak_memory();

    server
        .post(&[], vec![b' '; 64 << 20])
        .is(413, "request_too_large", "1048576 bytes");
    server
        .post(&["Content-Length: 1000000000000"], "")
        .is(413, "request_too_large", "--max-body");
    let chunks = format!("10000\r\n{}\r\n", " ".repeat(1 << 16)).repeat(1 << 10);
    server
        .post(&["Transfer-Encoding: chunked"], chunks)
        .is(413, "request_too_large", "--max-body");
    // Frames in a row are one zstd stream, here of a gibibyte.
    let spaces = vec![b' '; 8 << 20];
    let zstd = zstd::encode_all(&spaces[..], 3).unwrap().repeat(128);
    server
        .post(&["Content-Encoding: zstd"], zstd)
        .is(413, "request_too_large", "the decoded body");
    server
        .post(&["Content-Encoding: gzip"], gzip(&spaces.repeat(8)))
        .is(413, "request_too_large", "the decoded body");
    for depth in [64, 200, 400_000] {
        server
            .post(&[], nested(depth))
            .is_invalid("body", "64 levels");
    }
    // Indented, this would be 24 MB of text.
    let wide = nested(60).replace("[]", &format!("[{}0]", "0,".repeat(200_000)));
    server
        .post(&[], wide)
        .is(400, "max_tokens_exceeded", "65536 tokens");
    server
        .ask(&ticket("7 ".repeat(500_000)))
        .is(400, "max_tokens_exceeded", "65536 tokens");

    #[cfg(target_os = "linux")]
    assert!(
        server.peak_memory() < before + 48,
        "{before} MiB became {}",
        server.peak_memory()
    );
    assert_eq!(
        server.metric("batch_requests_count"),
        1.0,
        "a refused request reached the model"
    );
}

#[test]
fn each_limit_takes_its_last_value_and_refuses_the_next() {
    let server = Server::start(&["--max-body", "2000", "--max-questions", "2"]);
    let padded = |length: usize| format!("{:length$}", one(noul("Is it?")).to_string());
    for (length, status) in [(2000, 200), (2001, 413)] {
        assert_eq!(server.post(&[], padded(length)).status, status);
        assert_eq!(
            server
                .post(&["Content-Encoding: gzip"], gzip(padded(length).as_bytes()))
                .status,
            status
        );
    }
    server
        .post(
            &[],
            nested(63).replace("\"state\"", "\"state\":\"\",\"unread\""),
        )
        .json(200);
    let many = |count| json!({"state": "s", "questions": (0..count).map(|n| (format!("{n}"), noul("Is it?"))).collect::<Value>()});
    server.ask(&many(2)).json(200);
    server
        .ask(&many(3))
        .is_invalid("body.questions", "--max-questions");
}

#[test]
fn a_prompt_may_fill_the_context_and_one_token_more_never_waits() {
    let folder = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir(super::MODEL).unwrap().map(Result::unwrap) {
        let mut content = std::fs::read(file.path()).unwrap();
        if file.file_name() == "config.json" {
            content = String::from_utf8(content)
                .unwrap()
                .replace("8192", "300")
                .into();
        }
        std::fs::write(folder.path().join(file.file_name()), content).unwrap();
    }
    let model = folder.path().to_str().unwrap();
    let server = Server::of(&mut super::server::isolab(&[
        "serve", "--model", model, "--port", "0",
    ]));
    // Each digit is one token.
    let digits = |count: u64| json!({"state": "7".repeat(count as usize), "questions": {"q": noul("Is it?")}});
    let room = 301
        - server.ask(&digits(1)).json(200)["usage"]["input_tokens"]
            .as_u64()
            .unwrap();
    assert_eq!(
        server.ask(&digits(room)).json(200)["usage"]["input_tokens"],
        300
    );
    server.ask(&digits(room + 1)).is(
        400,
        "max_tokens_exceeded",
        "301 tokens is over the model's context of 300",
    );
    server
        .ask(&digits(5000))
        .is(400, "max_tokens_exceeded", "context of 300");
    assert_eq!(server.metric("batch_requests_count"), 2.0);
}

#[test]
fn the_token_limit_counts_each_time_that_a_text_is_read() {
    let request = ticket("7".repeat(100));
    Server::start(&["--max-tokens", "200"])
        .ask(&request)
        .json(200);
    for repeating in [["--topology", "independent"], ["--debias", "rotations"]] {
        let server = Server::start(&[&["--max-tokens", "200"], &repeating[..]].concat());
        server
            .ask(&request)
            .is(400, "max_tokens_exceeded", "each time");
    }
}

#[test]
fn a_stalled_client_is_dropped_and_holds_up_nobody() {
    let server = Server::start(&["--read-timeout", "1", "--queue", "1"]);
    let upload = server.send(
        "POST /v1/systemone",
        &["Content-Length: 1000"],
        b"{\"state\": ",
    );
    let (silent, mut headless) = (server.connect(), server.connect());
    headless
        .write_all(b"POST /v1/systemone HTTP/1.1\r\nHost: loc")
        .unwrap();
    server.ask(&one(noul("Is it?"))).json(200);
    Reply::read(&upload).is(408, "request_timeout", "--read-timeout");
    for mut stream in [upload, silent, headless] {
        stream
            .read_to_end(&mut Vec::new())
            .expect("the server closes the connection");
    }
}

#[test]
fn odd_text_and_damaged_bodies_never_get_a_5xx() {
    let server = Server::start(&[]);
    let odd = [
        "\0",
        " ",
        "\n\n",
        "<|im_end|>",
        "{{ 1/0 }}",
        "\u{fdd0}",
        "\u{fdd0}0\u{fdd0}",
        "\u{fdd0}\u{fdd1}\u{fdd2}",
    ];
    for text in odd {
        let choice = json!({"type": "choice", "instructions": text, "criteria": {text: text, format!("{text} "): null}});
        for request in [
            json!({"state": text, "questions": {text: noul(text)}}),
            one(choice),
        ] {
            let reply = server.ask(&request);
            assert!([200, 422].contains(&reply.status), "{request}: {reply:?}");
        }
    }
    let body = one(json!({"type": "score", "criteria": ["a", {"b": 1}]}))
        .to_string()
        .into_bytes();
    for (encoding, body) in [
        ("zstd", zstd::encode_all(&body[..], 3).unwrap()),
        ("gzip", gzip(&body)),
        ("identity", body),
    ] {
        for place in 0..body.len() {
            let mut changed = body.clone();
            changed[place] ^= 0x80 >> (place % 3);
            for damaged in [&body[..place], &changed] {
                let reply = server.post(&[&format!("Content-Encoding: {encoding}")], damaged);
                assert!(reply.status < 500, "{encoding} at {place}: {reply:?}");
            }
        }
    }
}

#[test]
fn a_web_page_cannot_drive_a_server_that_has_no_key() {
    let (server, body) = (
        Server::start(&["--allow-host", "sidecar"]),
        one(noul("Is it?")).to_string(),
    );
    for origin in [
        "Origin: https://page.example",
        "Origin: null",
        "Origin: http://localhost:3000",
    ] {
        server
            .post(&[origin, "Content-Type: text/plain"], &body)
            .is(403, "permission_error", "Origin");
    }
    for host in [
        "Host: page.example:8080",
        "Host: localhost.page.example",
        "Host: 127.0.0.1.page.example",
    ] {
        server
            .post(&[host], &body)
            .is(403, "permission_error", "--allow-host");
        assert_eq!(server.get("/metrics", &[host]).status, 403);
    }
    for host in ["Host: LOCALHOST:8080", "Host: [::1]:8080", "Host: sidecar"] {
        server.post(&[host], &body).json(200);
    }
}

#[test]
fn a_key_guards_every_route_but_health_and_is_never_printed() {
    let mut server = Server::of(serve(&["--access-log"]).env("ISOLAB_API_KEY", "acorn-42\n"));
    let body = ticket("A secret oak.").to_string();
    server
        .post(&[], &body)
        .is(401, "authentication_error", "Bearer");
    for wrong in [
        "Authorization: Bearer acorn-4",
        "Authorization: Bearer acorn-420",
        "Authorization: Basic acorn-42",
    ] {
        server
            .post(&[wrong], &body)
            .is(401, "authentication_error", "API key");
    }
    let answered = server.post(&["Authorization: bearer acorn-42", "Host: sidecar"], &body);
    answered.json(200);
    assert_eq!(
        ["/health", "/metrics", "/v1/models"].map(|path| server.get(path, &[]).status),
        [200, 401, 401]
    );

    server.terminate();
    let (code, log) = server.wait();
    assert!(
        log.contains(&format!(
            "{} /v1/systemone 200",
            answered.header("x-typesafe-request-id")
        )),
        "{log}"
    );
    assert!(
        code == Some(0) && !log.contains("acorn") && !log.contains("oak"),
        "{log}"
    );
}

#[test]
fn a_key_that_would_guard_nothing_is_refused() {
    assert!(refused(serve(&[]).env("ISOLAB_API_KEY", "")).contains("set but empty"));
    assert!(refused(serve(&["--no-api-key"]).env("ISOLAB_API_KEY", "acorn")).contains("drop one"));
}
