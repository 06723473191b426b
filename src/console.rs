//! All that the process prints goes through here, so that no one's text can steer a terminal.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::ProgressBar;

/// The progress bar that is on the screen, if any. It makes way for whatever is printed.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Shadows the standard macro in the whole crate, and prints one [`line`].
///
/// The standard one panics once stderr is closed or its disk is full, which would end a study of
/// days for the sake of a progress line. Tests keep it, as they can capture its output.
#[cfg(not(test))]
macro_rules! eprintln {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        $crate::console::clear_bar();
        writeln!(std::io::stderr(), "{}", $crate::console::line(&format!($($text)*))).ok();
    }};
}

/// Prints [`printable`] text and a newline on stdout.
pub fn print(text: &str) -> io::Result<()> {
    clear_bar();
    writeln!(io::stdout(), "{}", printable(text))
}

/// Prints JSON on stdout. What would steer a terminal becomes JSON's own escape, so the value stays
/// the same.
pub fn print_json(json: &str) -> io::Result<()> {
    writeln!(
        io::stdout(),
        "{}",
        spell_out(json, |c| format!("\\u{:04x}", u32::from(c)))
    )
}

/// The bar that is on the screen, or else a `new` one.
pub fn bar(new: impl FnOnce() -> ProgressBar) -> ProgressBar {
    BAR.lock()
        .unwrap_or_else(PoisonError::into_inner)
        .get_or_insert_with(new)
        .clone()
}

pub fn clear_bar() {
    if let Some(bar) = BAR.lock().unwrap_or_else(PoisonError::into_inner).take() {
        bar.finish_and_clear();
    }
}

/// A duration in its two largest units.
pub fn clock(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Spells out the characters that would steer a terminal, reorder a line or break XML. Newlines and
/// tabs stay.
pub fn printable(text: &str) -> String {
    spell_out(&text.replace("\r\n", "\n"), |c| {
        c.escape_default().to_string()
    })
}

/// [`printable`] text on one line.
pub fn line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

fn spell_out(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        let is_control = c.is_control() && !matches!(c, '\n' | '\t');
        if is_control
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
        {
            spelt += &spell(c);
        } else {
            spelt.push(c);
        }
    }
    spelt
}

/// Reports a command's error, and gives its exit code.
pub fn fail(error: anyhow::Error) -> std::process::ExitCode {
    // Only a write to stdout fails with no word on what was being done.
    let bare = error
        .chain()
        .next()
        .and_then(|first| first.downcast_ref().map(io::Error::kind));
    if bare == Some(io::ErrorKind::BrokenPipe) {
        // What a shell reports for SIGPIPE. With 0, `isolab check | head` would pass a gate that
        // failed.
        return 141.into();
    }
    eprintln!("error: {error:#}");
    2.into()
}
