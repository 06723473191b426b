//! Brings a state to a length with filler that says nothing about it.

use anyhow::{Result, ensure};

use crate::decision::Content;
use crate::keyword::keyword;

keyword! {
    /// Where the real state sits among its filler.
    pub enum Evidence as "evidence position" {
        /// Before all the filler.
        Start = "start",
        /// Between two halves of the filler.
        Middle = "middle",
        /// After all the filler, next to the questions.
        End = "end",
    }
}

/// The characters of filler on each side of a state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Padding {
    before: usize,
    after: usize,
}

impl Padding {
    /// The filler that makes `state` `tokens` long by `count`, or just under where one more
    /// character would overshoot.
    pub fn fit(
        state: &Content,
        tokens: usize,
        evidence: Evidence,
        count: impl Fn(&str) -> crate::Result<usize>,
    ) -> Result<Self> {
        let length = |padding: Self| count(&padding.apply(state).text());
        let native = length(Self::default())?;
        ensure!(
            native <= tokens,
            "the state has {native} tokens and is never cut; raise state_tokens from {tokens}"
        );
        let before = match evidence {
            Evidence::Start => 0,
            Evidence::Middle => {
                longest(|before| Ok(length(Self { before, after: 0 })? <= native.midpoint(tokens)))?
            }
            Evidence::End => longest(|before| Ok(length(Self { before, after: 0 })? <= tokens))?,
        };
        let after = match evidence {
            Evidence::End => 0,
            _ => longest(|after| Ok(length(Self { before, after })? <= tokens))?,
        };
        Ok(Self { before, after })
    }

    /// `state` as the model reads it, with its filler a blank line away.
    pub fn apply(self, state: &Content) -> Content {
        if self == Self::default() {
            return state.clone();
        }
        let mut filler = filler();
        let before: String = filler.by_ref().take(self.before).collect();
        let rest_of_sentence = |c: &char| self.before > 0 && !c.is_uppercase();
        let after: String = filler
            .skip_while(rest_of_sentence)
            .take(self.after)
            .collect();
        let gap = |filler: &str| if filler.is_empty() { "" } else { "\n\n" };
        state.with_text([&before, gap(&before), &state.text(), gap(&after), &after].concat())
    }
}

/// A length that `fits` and whose successor does not, given that 0 fits.
fn longest(fits: impl Fn(usize) -> crate::Result<bool>) -> crate::Result<usize> {
    let (mut low, mut high) = (0, 256);
    while fits(high)? {
        (low, high) = (high, high * 2);
    }
    while high - low > 1 {
        let middle = low.midpoint(high);
        if fits(middle)? {
            low = middle
        } else {
            high = middle
        }
    }
    Ok(low)
}

/// Scenery with no people, numbers, times or verdicts. The lists' lengths share no factor, so no
/// sentence comes twice in the first 1,001.
fn filler() -> impl Iterator<Item = char> {
    #[rustfmt::skip]
    const THINGS: [&str; 13] = [
        "A footpath", "A low wall", "A row of birches", "A shallow stream", "A hedge", "A strip of grass", "A fence",
        "A bank of ferns", "A sandy track", "A line of stones", "A ditch", "A belt of pines", "A ridge",
    ];
    #[rustfmt::skip]
    const COURSES: [&str; 7] =
        ["runs along", "curves around", "lies beside", "leads towards", "stretches past", "borders", "winds behind"];
    #[rustfmt::skip]
    const PLACES: [&str; 11] = [
        "the meadow", "the orchard", "the hillside", "the pond", "the valley floor", "the dunes", "the marsh",
        "the wood", "the pasture", "the lake shore", "the heath",
    ];
    (0..).flat_map(|n: usize| {
        let (thing, course, place) = (
            THINGS[n % THINGS.len()],
            COURSES[n % COURSES.len()],
            PLACES[n % PLACES.len()],
        );
        [thing, " ", course, " ", place, ". "]
            .into_iter()
            .flat_map(str::chars)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn padded(tokens: usize, evidence: Evidence) -> Result<Vec<String>> {
        let state = Content::from("ONE TWO THREE");
        let padding = Padding::fit(&state, tokens, evidence, |text| {
            Ok(text.split_whitespace().count())
        })?;
        Ok(padding
            .apply(&state)
            .text()
            .split_whitespace()
            .map(str::to_owned)
            .collect())
    }

    #[test]
    fn the_state_reaches_its_length_whole_and_in_its_place() {
        for (evidence, place) in [
            (Evidence::Start, 0),
            (Evidence::Middle, 250),
            (Evidence::End, 500),
        ] {
            let words = padded(503, evidence).unwrap();
            assert_eq!(words.len(), 503);
            assert_eq!(words[place..place + 3], ["ONE", "TWO", "THREE"]);
        }
    }

    #[test]
    fn a_state_is_never_cut() {
        assert_eq!(
            padded(3, Evidence::Middle).unwrap(),
            ["ONE", "TWO", "THREE"]
        );
        assert!(
            padded(2, Evidence::Start)
                .unwrap_err()
                .to_string()
                .contains("has 3 tokens")
        );
    }
}
