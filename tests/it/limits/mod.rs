//! Each fault and each limit of `docs/limits.md`, under a cap on memory and processor time.
#![cfg(target_os = "linux")]

mod disk;
mod downloads;
mod inputs;
mod models;
mod process;

use std::os::unix::fs::MetadataExt;
use std::process::{Command, Output};

use crate::run::sandbox::{Sandbox, row};

const RUN: [&str; 4] = ["run", "spec.yaml", "--out", "out"];
const ASK: [&str; 6] = [
    "ask",
    "request.json",
    "--device",
    "cpu",
    "--model",
    "./model",
];

/// 512 MiB, and ten seconds of the processor, which a busy machine does not use up.
const CAPS: &str = "ulimit -d 524288; ulimit -t 10";

/// A sandbox that also holds a `request.json`.
fn sandbox(states: usize, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new(states, keys);
    sandbox.write("request.json", row(0).to_string());
    sandbox
}

/// isolab, started by a shell that has first run `setup`. Permissions bind it even if the tests run
/// as root.
fn after(setup: &str, sandbox: &Sandbox, args: &[&str]) -> Command {
    let is_root = sandbox.path("spec.yaml").metadata().unwrap().uid() == 0;
    let demote = if is_root {
        "setpriv --bounding-set=-dac_override --inh-caps=-dac_override"
    } else {
        ""
    };
    let script = format!("set -e; ulimit -c 0; {setup}; exec {demote} \"$@\"");
    let mut command = Command::new("sh");
    command
        .args(["-c", &script, "sh", env!("CARGO_BIN_EXE_isolab")])
        .args(args)
        .current_dir(sandbox.path(""));
    // Each thread's stack counts against the cap.
    command
        .env("HF_HUB_OFFLINE", "1")
        .env("RAYON_NUM_THREADS", "2")
        .env("POLARS_MAX_THREADS", "2");
    command
}

/// Checks that a command ended with `code`, and with each of `parts` on stderr.
#[track_caller]
fn assert_ends(output: &Output, code: i32, parts: &[&str]) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(
        output.status.code(),
        Some(code),
        "{}: {stderr:.2000}",
        output.status
    );
    assert!(
        parts.iter().all(|part| stderr.contains(part)),
        "{parts:?} are not all in: {stderr:.2000}"
    );
}

/// Checks that a command is refused within the caps, in a message that can be read.
#[track_caller]
fn assert_refused(sandbox: &Sandbox, args: &[&str], parts: &[&str]) {
    let output = after(CAPS, sandbox, args).output().unwrap();
    assert_ends(&output, 2, parts);
    assert!(
        output.stdout.is_empty() && output.stderr.len() < 2000,
        "{} bytes of message",
        output.stderr.len()
    );
}

fn chmod(sandbox: &Sandbox, mode: &str, folder: &str) {
    assert!(
        Command::new("chmod")
            .args(["-R", mode])
            .arg(sandbox.path(folder))
            .status()
            .unwrap()
            .success()
    );
}

/// Pads a file with zeros that take no room on the disk.
fn lengthen(sandbox: &Sandbox, file: &str, bytes: u64) {
    std::fs::File::options()
        .write(true)
        .open(sandbox.path(file))
        .unwrap()
        .set_len(bytes)
        .unwrap();
}
