//! A loopback HTTP server whose every reply is scripted, and which remembers what it was sent.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Seen {
    /// Such as `POST /v1/systemone`.
    pub route: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub text: String,
    pub body: Value,
}

pub enum Say {
    Json(Value),
    /// A status, a header line or none, and a body.
    Raw(u16, &'static str, String),
    /// Nothing, until the client hangs up.
    Hang,
    /// The start of a reply, and then the same.
    Stall,
    HangUp,
}

impl Say {
    pub fn status(status: u16, message: &str) -> Self {
        Self::Raw(
            status,
            "",
            json!({"detail": {"message": message}}).to_string(),
        )
    }
}

type Script = Box<dyn FnMut(&Seen) -> Say + Send>;

pub struct Mock {
    pub url: String,
    state: Arc<Mutex<(Script, Vec<Seen>)>>,
}

impl Mock {
    pub fn start(script: impl FnMut(&Seen) -> Say + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new((Box::new(script) as Script, Vec::new())));
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        Self { url, state }
    }

    /// Replaces the script, and forgets what was sent.
    pub fn rescript(&self, script: impl FnMut(&Seen) -> Say + Send + 'static) {
        *self.state.lock().unwrap() = (Box::new(script), Vec::new());
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.state.lock().unwrap().1.clone()
    }
}

/// A loopback address that refuses connections for as long as the returned sockets live. They hold
/// its port.
pub fn closed_port() -> (String, impl Sized) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (
        format!("http://{}", holder.local_addr().unwrap()),
        (listener, holder),
    )
}

fn serve(stream: TcpStream, state: &Mutex<(Script, Vec<Seen>)>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    let mut head = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let route = head.next()?.rsplit_once(' ')?.0.to_owned();
    let header = |line: String| {
        line.split_once(": ")
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: HashMap<_, _> = head.filter_map(header).collect();
    let length = headers
        .get("content-length")
        .map_or(0, |length| length.parse().unwrap());
    let text = std::io::read_to_string(reader.by_ref().take(length)).ok()?;
    let seen = Seen {
        route,
        headers,
        body: serde_json::from_str(&text).unwrap_or_default(),
        text,
    };
    let say = {
        let (script, log) = &mut *state.lock().unwrap();
        log.push(seen.clone());
        script(&seen)
    };
    let reply = |status: u16, header: &str, body: &str| {
        let header = if header.is_empty() {
            String::new()
        } else {
            format!("{header}\r\n")
        };
        format!(
            "HTTP/1.1 {status} Mock\r\n{header}connection: close\r\ncontent-length: \
             {}\r\n\r\n{body}",
            body.len()
        )
    };
    let bytes = match &say {
        Say::Json(body) => reply(200, "", &body.to_string()),
        Say::Raw(status, header, body) => reply(*status, header, body),
        Say::Stall => reply(200, "", "{...}").replace("...}", ""),
        Say::Hang => String::new(),
        Say::HangUp => return None,
    };
    (&stream).write_all(bytes.as_bytes()).ok()?;
    reader.read_to_end(&mut Vec::new()).ok().map(drop)
}

/// Every file under `folder` that holds `text`.
pub fn files_with(folder: &std::path::Path, text: &str) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| match std::fs::read(&path) {
        Ok(bytes) => Vec::from_iter(
            String::from_utf8_lossy(&bytes)
                .contains(text)
                .then_some(path),
        ),
        Err(_) => files_with(&path, text),
    });
    found.collect()
}
