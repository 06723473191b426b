//! Finds the option that a generated reply names.

use std::cmp::Reverse;

use crate::prompt::Readout;

/// Letters that are words too.
const WORDS: [&str; 2] = ["a", "i"];
/// What follows an option's letter, and never the article or the pronoun.
const AFTER_A_LETTER: [&str; 2] = ["is", "because"];

/// The option whose label opens `reply`, or else the only one that it mentions. Anything more would
/// be a guess.
///
/// A name may be in any letter case, but a letter must be a capital.
pub fn option_named(reply: &str, labels: &[String], readout: Readout) -> Option<usize> {
    let fold = |text: &str| {
        if readout == Readout::Names {
            text.to_lowercase()
        } else {
            text.to_owned()
        }
    };
    let text = fold(reply);
    let mut mentions = Vec::new();
    for (option, label) in labels.iter().enumerate() {
        let places = text
            .match_indices(&fold(label))
            .map(|(at, found)| at..at + found.len())
            .collect::<Vec<_>>();
        let whole = places
            .into_iter()
            .filter(|place| stands_alone(&text, place.start, place.end));
        mentions.extend(whole.map(|place| (place, option)));
    }
    // Of two that start together the longer goes first, and then the one that is spelt as in the
    // reply.
    mentions.sort_by_key(|(place, option)| {
        (
            place.start,
            Reverse(place.end),
            !reply.contains(&labels[*option]),
        )
    });
    let (first, option) = mentions.first()?;
    let opens = !text[..first.start].contains(char::is_alphanumeric);
    let is_only = mentions
        .iter()
        .all(|(place, other)| other == option || place.end <= first.end);
    (opens || is_only).then_some(*option)
}

/// Whether `text[start..end]` is no part of a longer word or number, and is not the article or the
/// pronoun.
fn stands_alone(text: &str, start: usize, end: usize) -> bool {
    let (before, label, after) = (&text[..start], &text[start..end], &text[end..]);
    let is_number = label.chars().all(char::is_numeric);
    let goes_on =
        |mut outward: Box<dyn Iterator<Item = char> + '_>| match (outward.next(), outward.next()) {
            (Some(next), _) if next.is_alphanumeric() || next == '_' => true,
            (Some('-' | '\'' | '’'), Some(beyond)) => beyond.is_alphanumeric(),
            (Some('.' | ','), Some(beyond)) => is_number && beyond.is_numeric(),
            _ => false,
        };
    let next_word = after
        .strip_prefix(' ')
        .and_then(|rest| rest.split(|c: char| !c.is_alphabetic()).next());
    let is_word = WORDS.contains(&label.to_lowercase().as_str())
        && next_word.is_some_and(|word| {
            word.starts_with(char::is_lowercase) && !AFTER_A_LETTER.contains(&word)
        });
    !(goes_on(Box::new(before.chars().rev())) || goes_on(Box::new(after.chars())) || is_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_as_a_whole_word_that_opens_the_reply_or_has_no_rival() {
        let names = ["pay", "pay later", "No", "1"].map(String::from);
        for (reply, expected) in [
            (" pay.", Some(0)),
            (" Pay later, no", Some(1)),
            (" no, pay", Some(2)),
            (" They will pay later", Some(1)),
            (" There is no doubt: pay", None),
            (" Nobody paid 10", None),
            (" 1.5", None),
            (" co-pay", None),
            ("", None),
        ] {
            assert_eq!(
                option_named(reply, &names, Readout::Names),
                expected,
                "{reply}"
            );
        }
    }

    #[test]
    fn the_pronoun_and_the_article_are_no_letters() {
        let letters = Vec::from_iter(('A'..='J').map(String::from));
        for (reply, expected) in [
            (" a guess: B.", Some(1)),
            (" I pick C", Some(2)),
            (" I'd say D", Some(3)),
            (" A fair guess is C", Some(2)),
            (" I cannot tell", None),
            (" I. September", Some(8)),
            (" A is right", Some(0)),
            (" I", Some(8)),
        ] {
            assert_eq!(
                option_named(reply, &letters, Readout::Letters),
                expected,
                "{reply}"
            );
        }
    }
}
