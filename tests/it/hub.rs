//! The hub as `huggingface_hub` sees it, from a mock with the hub's redirects and error codes.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::run::sandbox::{Sandbox, row};

const WEIGHTS: &str = "model.safetensors";

#[derive(Default)]
struct State {
    /// Each commit's files. Every branch is at the last.
    commits: Vec<HashMap<String, Vec<u8>>>,
    /// What the next requests get in place of an answer.
    refusals: Vec<&'static str>,
    /// What the next downloads of the weights are put through.
    faults: Vec<fn(&mut Vec<u8>)>,
    /// The head of each request, in lower case.
    heads: Vec<String>,
}

struct Hub {
    sandbox: Sandbox,
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Hub {
    fn new() -> Self {
        let (sandbox, listener) = (
            Sandbox::new(0, ""),
            TcpListener::bind("127.0.0.1:0").unwrap(),
        );
        sandbox.write("request.json", row(0).to_string());
        let hub = Self {
            sandbox,
            port: listener.local_addr().unwrap().port(),
            state: Arc::default(),
        };
        let state = hub.state.clone();
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|stream| drop(answer(stream, &state)))
        });
        hub.push();
        hub
    }

    /// Commits the sandbox's model as it is now.
    fn push(&self) {
        let files = fs::read_dir(self.sandbox.path("model"))
            .unwrap()
            .map(Result::unwrap);
        let files = files.map(|file| {
            (
                file.file_name().into_string().unwrap(),
                fs::read(file.path()).unwrap(),
            )
        });
        self.state().commits.push(files.collect());
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The answers, or the message.
    fn ask(&self, model: &str) -> Result<Value, String> {
        let mut command =
            self.sandbox
                .command(&["ask", "request.json", "--device", "cpu", "--model", model]);
        command
            .env("HF_ENDPOINT", format!("http://127.0.0.1:{}/", self.port))
            .env("NO_PROXY", "127.0.0.1,localhost");
        command
            .env("HOME", self.sandbox.path(""))
            .env("HF_HUB_CACHE", "~/cache")
            .env("HF_TOKEN", "hf_mock");
        let output = command
            .env_remove("HF_HUB_OFFLINE")
            .env_remove("HF_HUB_DISABLE_IMPLICIT_TOKEN")
            .output()
            .unwrap();
        let reply = serde_json::from_slice::<Value>(&output.stdout)
            .map(|mut reply| reply["answers"].take());
        reply.map_err(|_| String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    fn assert_serves(&self, model: &str) {
        assert_eq!(self.ask(model).unwrap(), self.ask("./model").unwrap());
    }

    fn heads(&self, start: &str) -> Vec<String> {
        self.state()
            .heads
            .iter()
            .filter(|head| head.starts_with(start))
            .cloned()
            .collect()
    }
}

fn answer(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let head = Vec::from_iter(lines).join("\n");
    let (port, state) = (stream.local_addr()?.port(), &mut *state.lock().unwrap());
    state.heads.push(head.to_lowercase());
    let mut reply = |status: &str, length: usize, body: &[u8]| {
        write!(
            stream,
            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
        )?;
        stream.write_all(if head.starts_with("GET") { body } else { b"" })
    };
    if let Some(refusal) = state.refusals.pop() {
        return reply(refusal, 4, b"busy");
    }
    let path: Vec<&str> = head.split(' ').nth(1).unwrap().split('/').collect();
    let [.., revision, name] = path[..] else {
        panic!("{head}")
    };
    let number = if ["main", "refs%2Fpr%2F1"].contains(&revision) {
        Ok(state.commits.len() - 1)
    } else {
        revision.parse()
    };
    let Ok(number) = number else {
        return reply("404 \r\nx-error-code: RevisionNotFound", 0, b"");
    };
    let commit = format!("{number:040}");
    let Some(content) = state.commits[number].get(name) else {
        return reply(
            &format!("404 \r\nx-error-code: EntryNotFound\r\nx-repo-commit: {commit}"),
            0,
            b"",
        );
    };
    let hash = String::from_iter(
        Sha256::digest(content)
            .iter()
            .map(|byte| format!("{byte:02x}")),
    );
    let described = format!("x-repo-commit: {commit}\r\nx-linked-etag: \"{hash}\"");
    match (path[1], name) {
        ("storage", _) => {
            let start = head.split_once("bytes=").map_or(0, |(_, range)| {
                range.split('-').next().unwrap().parse().unwrap()
            });
            let mut body = content[start..].to_vec();
            state
                .faults
                .pop()
                .into_iter()
                .for_each(|fault| fault(&mut body));
            reply(
                if start > 0 { "206 " } else { "200 " },
                content.len() - start,
                &body,
            )
        }
        ("api", _) => reply("200 ", content.len(), content),
        // Another host holds the large files, and the hub announces Xet, which this mock does not
        // serve.
        (_, WEIGHTS) => {
            let elsewhere = format!(
                "location: http://localhost:{port}/storage/{commit}/{name}\r\nx-xet-hash: {hash}"
            );
            reply(
                &format!(
                    "302 \r\n{described}\r\nx-linked-size: {}\r\n{elsewhere}",
                    content.len()
                ),
                0,
                b"",
            )
        }
        _ => reply(
            &format!("307 \r\n{described}\r\nlocation: /api/{commit}/{name}"),
            0,
            b"",
        ),
    }
}

#[test]
fn new_weights_on_a_branch_are_fetched_though_every_other_file_is_the_same() {
    let hub = Hub::new();
    let old = hub.ask("acme/tiny").unwrap();
    let mut weights = fs::read(hub.sandbox.path("model").join(WEIGHTS)).unwrap();
    weights
        .iter_mut()
        .rev()
        .step_by(2)
        .take(32)
        .for_each(|high_byte| *high_byte ^= 0x80);
    hub.sandbox.write(&format!("model/{WEIGHTS}"), weights);
    hub.push();
    hub.assert_serves("acme/tiny");
    hub.assert_serves("acme/tiny@refs/pr/1");
    assert_ne!(hub.ask("acme/tiny").unwrap(), old);
    assert_eq!(hub.ask(&format!("acme/tiny@{:040}", 0)).unwrap(), old);
    assert_eq!(
        hub.heads("get /api/")
            .iter()
            .filter(|head| head.contains("/config.json"))
            .count(),
        1
    );
    assert_eq!(
        hub.sandbox.read("cache/models--acme--tiny/refs/main"),
        format!("{:040}", 1)
    );
}

#[test]
fn the_token_goes_to_the_hub_and_not_where_it_redirects() {
    let hub = Hub::new();
    hub.assert_serves("acme/tiny");
    let sent = |start| {
        Vec::from_iter(
            hub.heads(start)
                .iter()
                .map(|head| head.contains("bearer hf_mock")),
        )
    };
    assert_eq!(sent("get /storage/"), [false]);
    assert!(sent("get /acme/").len() > 3 && !sent("get /acme/").contains(&false));
}

#[test]
fn a_revision_that_is_not_there_is_named() {
    assert!(
        Hub::new()
            .ask("acme/tiny@v9")
            .unwrap_err()
            .contains("no revision \"v9\"")
    );
}

#[test]
fn a_whole_snapshot_serves_when_the_hub_refuses_or_fails_and_never_marks_a_file_missing() {
    let hub = Hub::new();
    hub.assert_serves("acme/tiny");
    // As `hf download` leaves it.
    let marks = hub.sandbox.path("cache/models--acme--tiny/.no_exist");
    fs::remove_dir_all(&marks).unwrap();
    for refusal in ["401 \r\nx-error-code: GatedRepo", "429 ", "503 "] {
        for model in ["acme/tiny".to_owned(), format!("acme/tiny@{:040}", 0)] {
            hub.state().refusals = vec![refusal; 99];
            hub.assert_serves(&model);
            assert_eq!((hub.state().refusals.len(), marks.exists()), (98, false));
        }
    }
}

#[test]
fn a_rate_limit_is_waited_for_or_named() {
    let hub = Hub::new();
    hub.state().refusals = vec!["429 \r\nretry-after: 3600"];
    assert!(
        hub.ask("acme/tiny")
            .unwrap_err()
            .contains("status 429, for 3600 s")
    );
    hub.state().refusals = vec![
        "429 \r\nretry-after: 0",
        "429 \r\nratelimit: \"resolvers\";r=0;t=0",
    ];
    hub.assert_serves("acme/tiny");
}

#[test]
fn a_large_file_goes_on_from_where_it_was_cut_and_must_have_its_hash() {
    let hub = Hub::new();
    hub.state().faults = vec![|body| body[5000] ^= 1; 3];
    assert!(
        hub.ask("acme/tiny")
            .unwrap_err()
            .contains("does not have the SHA-256")
    );
    hub.state().faults = vec![|body| body.truncate(5000)];
    hub.assert_serves("acme/tiny");
    assert!(
        hub.heads("get /storage/")
            .pop()
            .unwrap()
            .contains("range: bytes=5000-")
    );
}
