//! How a message shows a piece of a user's row or request. Under `keep_text: false` it shows none.

use std::cell::Cell;

/// What stands in for text that must not be shown or stored.
pub const WITHHELD: &str = "(withheld)";
const MOST_CHARS: usize = 60;

thread_local! {
    static IS_WITHHOLDING: Cell<bool> = const { Cell::new(false) };
}

/// Enough of `text` to find it by.
pub fn excerpt(text: &str) -> String {
    if is_withholding() {
        return WITHHELD.to_owned();
    }
    let mut letters = text
        .chars()
        .map(|letter| if letter.is_control() { ' ' } else { letter });
    letters.by_ref().take(MOST_CHARS).collect::<String>()
        + if letters.next().is_some() { "..." } else { "" }
}

/// The same in quotation marks.
pub fn quoted(text: &str) -> String {
    if is_withholding() {
        WITHHELD.to_owned()
    } else {
        format!("{:?}", excerpt(text))
    }
}

pub fn is_withholding() -> bool {
    IS_WITHHOLDING.get()
}

/// Runs `work`, whose messages then quote nothing unless `keep_text` is set.
#[cfg(feature = "harness")]
pub fn keeping_text<T>(keep_text: bool, work: impl FnOnce() -> T) -> T {
    let before = IS_WITHHOLDING.replace(!keep_text);
    let outcome = work();
    IS_WITHHOLDING.set(before);
    outcome
}
