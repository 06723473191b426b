//! All that the process prints goes through here, so that no one's text can steer a terminal.

use std::io::{self, Write};

/// Shadows the standard macro in the whole crate, and prints one [`line`].
///
/// The standard one panics once stderr is closed or its disk is full, which would end a study of days for the sake of
/// a progress line. Tests keep it, as they can capture its output.
#[cfg(not(test))]
macro_rules! eprintln {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stderr(), "{}", $crate::console::line(&format!($($text)*))).ok();
    }};
}

/// Prints [`printable`] text and a newline on stdout.
pub fn print(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

/// Prints JSON on stdout. What would steer a terminal becomes JSON's own escape, so the value stays the same.
pub fn print_json(json: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", spell_out(json, |c| format!("\\u{:04x}", u32::from(c))))
}

/// Spells out the characters that would steer a terminal, reorder a line or break XML. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    spell_out(&text.replace("\r\n", "\n"), |c| c.escape_default().to_string())
}

/// [`printable`] text on one line.
pub fn line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

fn spell_out(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut spelt = String::with_capacity(text.len());
    for c in text.chars() {
        let is_control = c.is_control() && !matches!(c, '\n' | '\t');
        if is_control || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}') {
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
    let bare = error.chain().next().and_then(|first| first.downcast_ref().map(io::Error::kind));
    if bare == Some(io::ErrorKind::BrokenPipe) {
        // What a shell reports for SIGPIPE. With 0, `isolab check | head` would pass a gate that failed.
        return 141.into();
    }
    eprintln!("error: {error:#}");
    2.into()
}
