//! Jinja as template authors expect it, with a bound on what one rendering may cost.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, Template, Value};

/// The steps of one rendering. Real chat templates take about a hundred for each message.
const MAX_STEPS: u64 = 2_000_000;
/// Four times the largest request, whose state grows when it is indented.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// Many thousand times what a real template takes on a short text.
const TRIAL_TIME: Duration = Duration::from_secs(2);

/// An environment with the settings of transformers, Python's methods and Jinja2's tests.
pub fn environment<'a>() -> Environment<'a> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_fuel(Some(MAX_STEPS));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    let has_items = |value: &Value| {
        use ValueKind::{Bytes, Iterable, Map, Seq, String, Undefined};
        matches!(
            value.kind(),
            String | Bytes | Seq | Map | Iterable | Undefined
        )
    };
    environment.add_test("iterable", has_items);
    environment.add_test("sequence", has_items);
    environment.add_filter("tojson", super::tojson::filter);
    environment
}

/// Tries a template out on a thread of its own, since a few steps on huge strings can take any time
/// and memory. A trial that overruns cannot be stopped, so its error should end the process.
pub fn trial<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()).ok());
    let slow = |_| {
        format!(
            "it is over the limit of {} s on a short text; look for a loop in it",
            TRIAL_TIME.as_secs()
        )
    };
    receiver.recv_timeout(TRIAL_TIME).map_err(slow)
}

/// Jinja2 reads every kind of line end in a template as a line feed.
pub fn with_line_feeds(source: &str) -> String {
    source.replace("\r\n", "\n").replace('\r', "\n")
}

/// The text of `template`, or why there is none.
pub fn render(template: &Template, context: Value) -> Result<String, String> {
    let mut output = CappedText(Vec::new());
    match template.render_captured_to(context, &mut output) {
        Ok(_) => String::from_utf8(output.0).map_err(|error| error.to_string()),
        Err(error) => Err(match error.kind() {
            ErrorKind::OutOfFuel => {
                format!("it is over the limit of {MAX_STEPS} steps; look for a loop in it")
            }
            ErrorKind::WriteFailure => format!(
                "its text is over the limit of {} MiB",
                MAX_OUTPUT_BYTES >> 20
            ),
            _ => error.to_string(),
        }),
    }
}

struct CappedText(Vec<u8>);

impl Write for CappedText {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
