//! Starts the binary, and speaks HTTP to it byte by byte, so that a test decides what is sent and
//! when.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::MODEL;

/// Only ends a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Server {
    child: Child,
    stderr: BufReader<ChildStderr>,
    /// What it printed before it listened.
    pub greeting: String,
    pub address: String,
}

pub fn isolab(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isolab"));
    command
        .args(args)
        .env("HF_HUB_OFFLINE", "1")
        .env("NO_PROXY", "127.0.0.1");
    command
        .env_remove("ISOLAB_API_KEY")
        .env_remove("TYPESAFE_API_KEY");
    command
}

pub fn serve(flags: &[&str]) -> Command {
    let mut command = isolab(&["serve", "--model", MODEL, "--device", "cpu"]);
    command.args(flags).args(
        ["--port", "0"]
            .iter()
            .filter(|_| !flags.contains(&"--port")),
    );
    command
}

/// The message of a command that must refuse to start.
pub fn refused(command: &mut Command) -> String {
    let mut server = Server::spawn(command);
    assert_eq!(server.address, "", "it started");
    assert_eq!(server.wait().0, Some(2));
    std::mem::take(&mut server.greeting)
}

impl Server {
    pub fn start(flags: &[&str]) -> Self {
        Self::of(&mut serve(flags))
    }

    pub fn of(command: &mut Command) -> Self {
        let server = Self::spawn(command);
        assert!(
            server.address.starts_with("127.0.0.1:"),
            "{}",
            server.greeting
        );
        server
    }

    fn spawn(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut greeting) =
            (BufReader::new(child.stderr.take().unwrap()), String::new());
        while !greeting.contains("listening on") && stderr.read_line(&mut greeting).unwrap() > 0 {}
        let address = greeting
            .split_once("listening on http://")
            .map_or("", |(_, rest)| rest.trim())
            .to_owned();
        Self {
            child,
            stderr,
            greeting,
            address,
        }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Sends a request, with `Host` and `Content-Length` unless `headers` settle them, and reads
    /// nothing.
    pub fn send(&self, line: &str, headers: &[&str], body: &[u8]) -> TcpStream {
        let mut head = vec![format!("{line} HTTP/1.1")];
        head.extend(headers.iter().map(|header| header.to_string()));
        let has = |name| headers.iter().any(|header| header.starts_with(name));
        head.extend((!has("Host")).then(|| format!("Host: {}", self.address)));
        head.extend(
            (!has("Content-Length") && !has("Transfer"))
                .then(|| format!("Content-Length: {}", body.len())),
        );
        let mut stream = self.connect();
        stream
            .write_all(&[head.join("\r\n").as_bytes(), b"\r\n\r\n", body].concat())
            .unwrap();
        stream
    }

    pub fn begin(&self, request: &Value) -> TcpStream {
        self.send(
            "POST /v1/systemone",
            &["Content-Type: application/json"],
            request.to_string().as_bytes(),
        )
    }

    pub fn ask(&self, request: &Value) -> Reply {
        Reply::read(&self.begin(request))
    }

    pub fn post(&self, headers: &[&str], body: impl AsRef<[u8]>) -> Reply {
        Reply::read(&self.send("POST /v1/systemone", headers, body.as_ref()))
    }

    pub fn get(&self, path: &str, headers: &[&str]) -> Reply {
        Reply::read(&self.send(&format!("GET {path}"), headers, b""))
    }

    pub fn metric(&self, name: &str) -> f64 {
        let (text, start) = (self.get("/metrics", &[]).text, format!("isolab_{name} "));
        text.lines()
            .find_map(|line| line.strip_prefix(&start)?.parse().ok())
            .unwrap_or_else(|| panic!("{name}: {text}"))
    }

    pub fn await_metric(&self, name: &str, value: usize) {
        let step = Duration::from_millis(10);
        for _ in 0..PATIENCE.div_duration_f64(step) as usize {
            if self.metric(name) == value as f64 {
                return;
            }
            std::thread::sleep(step);
        }
        panic!("{name} never became {value}");
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn next_line(&mut self) -> String {
        (&mut self.stderr).lines().next().unwrap().unwrap()
    }

    /// The exit code, and the rest of what it printed.
    pub fn wait(&mut self) -> (Option<i32>, String) {
        let log = std::io::read_to_string(&mut self.stderr).unwrap();
        (self.child.wait().unwrap().code(), log)
    }

    /// The most memory that the process has held, in MiB.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kib = status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap();
        kib.parse::<usize>().unwrap() >> 10
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub text: String,
}

impl Reply {
    pub fn read(stream: &TcpStream) -> Self {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert!(
                reader.read_line(&mut head).unwrap() > 0,
                "the connection closed after {head:?}"
            );
        }
        let mut reply = Self {
            status: head[9..12].parse().unwrap(),
            head,
            text: String::new(),
        };
        reader
            .take(reply.header("content-length").parse().unwrap())
            .read_to_string(&mut reply.text)
            .unwrap();
        assert_eq!(reply.header("x-typesafe-request-id").len(), 36);
        reply
    }

    pub fn header(&self, name: &str) -> &str {
        let value = self
            .head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("no {name} in {}", self.head))
    }

    /// The body of a reply that must have `status`.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(
            (self.status, self.header("content-type")),
            (status, "application/json"),
            "{}",
            self.text
        );
        serde_json::from_str(&self.text).unwrap()
    }

    /// Checks a refusal whose `detail` is an object.
    #[track_caller]
    pub fn is(&self, status: u16, error_type: &str, says: &str) {
        let detail = &self.json(status)["detail"];
        assert_eq!(detail["error_type"], error_type, "{detail}");
        assert!(
            detail["message"].as_str().unwrap().contains(says),
            "{detail}"
        );
    }

    /// Checks a 422, whose `loc` is `place` with dots between its parts.
    #[track_caller]
    pub fn is_invalid(&self, place: &str, says: &str) {
        let detail = &self.json(422)["detail"][0];
        assert_eq!(
            detail["loc"],
            place.split('.').collect::<Value>(),
            "{detail}"
        );
        assert!(
            detail["type"].is_string() && detail["msg"].as_str().unwrap().contains(says),
            "{detail}"
        );
    }
}
