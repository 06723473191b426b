//! Downloads that go wrong, from a mock of the hub on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use serde_json::Value;

use super::*;

const WEIGHTS: &str = "model.safetensors";

/// What happens to one download of the weights.
#[derive(Clone, Copy)]
enum Fault {
    /// The connection closes halfway.
    Cut,
    /// It stays open and silent halfway.
    Stall,
    /// A proxy sends a page of its own in their place.
    Page,
}

struct Hub {
    sandbox: Sandbox,
    url: String,
    /// The name of each file whose download begins.
    downloads: Receiver<String>,
}

impl Hub {
    /// Serves the sandbox's model under any name, with each of `faults` in turn and then with none.
    fn new(faults: &[Fault]) -> Self {
        let (sandbox, listener) = (sandbox(0, ""), TcpListener::bind("127.0.0.1:0").unwrap());
        let (url, model) = (
            format!("http://{}", listener.local_addr().unwrap()),
            sandbox.path("model"),
        );
        let (faults, (log, downloads)) = (
            Arc::new(Mutex::new(faults.iter().rev().copied().collect())),
            mpsc::channel(),
        );
        thread::spawn(move || {
            for stream in listener.incoming() {
                let (model, faults, log) = (model.clone(), Arc::clone(&faults), log.clone());
                thread::spawn(move || answer(stream?, &model, &faults, &log));
            }
        });
        Self {
            sandbox,
            url,
            downloads,
        }
    }

    fn ask(&self, setup: &str) -> Command {
        let mut command = after(setup, &self.sandbox, &[&ASK[..5], &["owner/name"]].concat());
        command
            .env("HF_ENDPOINT", &self.url)
            .env("NO_PROXY", "127.0.0.1")
            .env("HF_HUB_DOWNLOAD_TIMEOUT", "3");
        command
            .env("HF_HUB_CACHE", self.sandbox.path("cache"))
            .env("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
        command.env_remove("HF_HUB_OFFLINE");
        command
    }

    /// Checks that the hub's model answers as the folder that it is served from does.
    #[track_caller]
    fn assert_answers(&self, command: &mut Command, parts: &[&str]) {
        let output = command.output().unwrap();
        assert_ends(&output, 0, parts);
        let answers =
            |stdout: &[u8]| serde_json::from_slice::<Value>(stdout).unwrap()["answers"].take();
        assert_eq!(
            answers(&output.stdout),
            answers(self.sandbox.exits(0, &ASK).0.as_bytes())
        );
    }
}

fn answer(
    mut stream: TcpStream,
    model: &Path,
    faults: &Mutex<Vec<Fault>>,
    log: &Sender<String>,
) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let [method, path, _] = head[0].split(' ').collect::<Vec<_>>()[..] else {
        panic!("{head:?}")
    };
    let name = path.rsplit('/').next().unwrap();
    let fault = (method == "GET" && name == WEIGHTS)
        .then(|| faults.lock().unwrap().pop())
        .flatten();
    let (status, body) = match (fs::read(model.join(name)), fault) {
        (_, Some(Fault::Page)) => (200, b"<h1>Log in here</h1>".to_vec()),
        (Ok(content), _) => (200, content),
        (Err(_), _) => (404, Vec::new()),
    };
    let commit = "c".repeat(40);
    write!(
        stream,
        "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n",
        body.len()
    )?;
    write!(
        stream,
        "etag: \"{name}\"\r\nx-repo-commit: {commit}\r\n\r\n"
    )?;
    if method == "GET" {
        let halted = matches!(fault, Some(Fault::Cut | Fault::Stall));
        log.send(name.to_owned()).ok();
        stream.write_all(&body[..if halted { body.len() / 2 } else { body.len() }])?;
    }
    if let Some(Fault::Stall) = fault {
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}

#[test]
fn a_download_that_breaks_off_twice_is_finished_by_the_third_attempt() {
    for faults in [[Fault::Cut, Fault::Stall], [Fault::Page, Fault::Cut]] {
        let hub = Hub::new(&faults);
        hub.assert_answers(
            &mut hub.ask(CAPS),
            &["model.safetensors broke off; starting attempt 3 of 3"],
        );
    }
}

#[test]
fn a_download_that_keeps_failing_says_how_and_the_next_command_keeps_the_whole_files() {
    for (fault, why) in [
        (Fault::Cut, "model.safetensors was cut off, with"),
        (
            Fault::Page,
            "model.safetensors was cut off, with 20 bytes received of 119616",
        ),
        (
            Fault::Stall,
            "model.safetensors stalled, with nothing received for 3 s",
        ),
    ] {
        let hub = Hub::new(&[fault; 3]);
        assert_ends(
            &hub.ask(CAPS).output().unwrap(),
            2,
            &["owner/name", why, "run the command again"],
        );
        hub.assert_answers(&mut hub.ask(CAPS), &[]);
        assert_eq!(
            hub.downloads
                .try_iter()
                .filter(|file| file == "config.json")
                .count(),
            1
        );
    }
}

#[test]
fn a_kill_during_a_download_leaves_no_half_file_to_be_taken_for_whole() {
    let hub = Hub::new(&[Fault::Stall; 3]);
    let mut child = hub.ask(CAPS).stderr(Stdio::piped()).spawn().unwrap();
    // The first attempt has then written its half.
    assert!(
        BufReader::new(child.stderr.take().unwrap())
            .lines()
            .any(|line| line.unwrap().contains("attempt 2"))
    );
    child.kill().unwrap();
    child.wait().unwrap();
    assert_ends(
        &hub.ask(CAPS).env("HF_HUB_OFFLINE", "1").output().unwrap(),
        2,
        &["HF_HUB_OFFLINE) has no model.safetensors"],
    );
    hub.assert_answers(&mut hub.ask(CAPS), &[]);
}

#[test]
fn a_full_cache_is_named_and_a_read_only_one_serves_what_it_holds() {
    let hub = Hub::new(&[]);
    let output = hub.ask("trap '' XFSZ; ulimit -f 50").output().unwrap();
    assert_ends(
        &output,
        2,
        &["model.safetensors cannot be saved in", "make room there"],
    );
    hub.assert_answers(&mut hub.ask(CAPS), &[]);
    chmod(&hub.sandbox, "a-w", "cache");
    hub.assert_answers(&mut hub.ask(CAPS), &[]);
    chmod(&hub.sandbox, "u+w", "cache");
}

#[test]
fn a_hub_that_never_answers_is_named_unless_the_cache_holds_the_model() {
    let (hub, silent) = (Hub::new(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", silent.local_addr().unwrap());
    assert_ends(
        &hub.ask(CAPS).env("HF_ENDPOINT", &url).output().unwrap(),
        2,
        &["config.json stalled"],
    );
    hub.assert_answers(&mut hub.ask(CAPS), &[]);
    hub.assert_answers(hub.ask(CAPS).env("HF_ENDPOINT", &url), &[]);
}

#[test]
fn a_process_waits_for_another_that_is_downloading_the_same_file() {
    let hub = Hub::new(&[]);
    let locks = hub.sandbox.path("cache/.locks/models--owner--name");
    fs::create_dir_all(&locks).unwrap();
    let lock = fs::File::create(locks.join(format!("{WEIGHTS}.lock"))).unwrap();
    lock.lock().unwrap();
    let mut command = hub.ask(CAPS);
    let mut child = command
        .env_remove("HF_HUB_DOWNLOAD_TIMEOUT")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(
        BufReader::new(child.stderr.take().unwrap())
            .lines()
            .any(|line| line.unwrap().contains("waiting for another"))
    );
    drop(lock);
    assert!(child.wait().unwrap().success());
}
