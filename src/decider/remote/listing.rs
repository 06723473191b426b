//! The tokens that a server lists for one read, and what they leave unknown.
//!
//! A token that is not listed is censored, and not impossible. It holds at most what the listed
//! ones leave over, and in a full list of the likeliest at most what the last of them holds.

use std::collections::HashMap;

use serde_json::Value;

use crate::prompt::{Fork, Vocabulary};

/// What servers write for the logarithm of 0.
const NO_CHANCE: f64 = -9999.0;
/// The probability that rounding may hide, as in log-probabilities with three decimals.
const ROUNDING: f64 = 1e-3;
/// A list that leaves over more than this many times its last token may have lost a likely one.
const LONGEST_TAIL: usize = 1000;
/// A server sums its softmax in f32, so a list may come to a little more than 1.
const LARGEST_SUM: f64 = 1.01;

#[derive(Default)]
pub struct Listing {
    pub tokens: Vec<Listed>,
    /// Whether the tokens are the likeliest, and not those that were named.
    pub is_top: bool,
    /// Whether the reply shows that sampling came before the list.
    pub is_cut: bool,
    pub prompt_tokens: Option<usize>,
    pub cached_tokens: Option<usize>,
    pub slot: Option<u64>,
}

pub struct Listed {
    /// None for a text that is no token here.
    id: Option<u32>,
    /// None where the server gives it no chance, or no number.
    log: Option<f64>,
    /// How the server spells the id.
    text: Option<String>,
}

/// A listing, as the walk through the labels takes it.
pub struct ForkReading {
    /// As [`Fork`] reads them, with an estimate for each token that is not listed.
    pub logits: Vec<f32>,
    /// How far their softmax can be from the true one, in total variation.
    pub error: f64,
}

impl Listed {
    pub fn new(id: Option<u32>, log: &Value, text: Option<&str>) -> Self {
        Self {
            id,
            log: log.as_f64().filter(|&log| log > NO_CHANCE),
            text: text.map(str::to_owned),
        }
    }

    /// Whether a label is listed as impossible, which no softmax makes it.
    pub fn has_no_chance(tokens: &[Self], fork: &Fork) -> bool {
        let is_label = |token: &&Self| token.id.is_some_and(|id| fork.ids.contains(&id));
        tokens
            .iter()
            .filter(is_label)
            .any(|token| token.log.is_none())
    }
}

impl Listing {
    /// The log-probability of each id. Of two entries for one id, the first counts.
    fn by_id(&self) -> HashMap<u32, f64> {
        let tokens = self.tokens.iter().rev();
        tokens.filter_map(|token| token.id.zip(token.log)).collect()
    }

    fn total(&self) -> f64 {
        let mut logs = Vec::from_iter(self.by_id().into_values());
        // The sum must not depend on the order of a map.
        logs.sort_by(f64::total_cmp);
        logs.into_iter().map(f64::exp).sum::<f64>() + self.unnamed()
    }

    /// What the texts that are no token here hold. Any of them may be a label in another spelling.
    fn unnamed(&self) -> f64 {
        let unnamed = self.tokens.iter().filter(|token| token.id.is_none());
        unnamed.filter_map(|token| token.log).map(f64::exp).sum()
    }

    fn least(&self) -> f64 {
        let logs = self.tokens.iter().filter_map(|token| token.log);
        logs.fold(0.0, f64::min).exp()
    }

    /// Why the values are not the model's own log-probabilities, if they are not.
    pub fn flaw(&self, fork: &Fork) -> Option<&'static str> {
        let (known, total) = (self.by_id(), self.total());
        let lacks_label = fork.ids.iter().any(|id| !known.contains_key(id));
        // A true softmax has a long tail, so it does not end on a likely token.
        let has_no_tail = total > 1.0 - 1e-5 && self.least() > 1e-3;
        if total > LARGEST_SUM {
            Some("gives logits or probabilities where log-probabilities should be")
        } else if self.is_cut || (lacks_label && has_no_tail) {
            Some("gives its log-probabilities only after sampling has cut them")
        } else {
            None
        }
    }

    /// An id that is another word to the server than it is here.
    pub fn misspelt(&self, vocabulary: &Vocabulary) -> Option<u32> {
        /// Enough to tell two vocabularies apart, at little cost.
        const CHECKED: usize = 20;
        let is_word =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        self.tokens.iter().take(CHECKED).find_map(|token| {
            let (id, theirs) = (token.id?, token.text.as_deref()?.trim());
            (is_word(theirs) && vocabulary.text_of(id).trim() != theirs).then_some(id)
        })
    }

    /// `asked` is the size of list that was asked for, and `vocabulary` the number of tokens.
    pub fn read(&self, fork: &Fork, asked: usize, vocabulary: usize) -> ForkReading {
        let known = self.by_id();
        let unlisted = 1.0 - self.total();
        let left_over = unlisted.abs() + ROUNDING;
        if fork.ending.is_some() {
            return self.read_vocabulary(&known, left_over, vocabulary);
        }
        let labels = Vec::from_iter(fork.ids.iter().map(|id| known.get(id).copied()));
        let missing = labels.iter().filter(|log| log.is_none()).count() as f64;
        let listed = self
            .tokens
            .iter()
            .filter(|token| token.log.is_some())
            .count();
        let tail = vocabulary.saturating_sub(listed).min(LONGEST_TAIL) as f64;
        let is_full = self.is_top && listed >= asked && unlisted <= tail * self.least();
        let each_at_most = if is_full { self.least() } else { left_over };
        let hidden = left_over.min(missing * each_at_most) + self.unnamed();
        let shown: f64 = labels.iter().flatten().map(|log| log.exp()).sum();
        let estimate = (hidden / 2.0 / missing).max(f64::MIN_POSITIVE).ln();
        ForkReading {
            logits: labels
                .iter()
                .map(|log| log.unwrap_or(estimate) as f32)
                .collect(),
            // One label alone gets everything, whatever it holds.
            error: match labels.len() > 1 && missing > 0.0 {
                true => (hidden / (shown + hidden)).min(1.0),
                false => 0.0,
            },
        }
    }

    /// Every token counts where a label may end. Those that are not listed share what is left.
    fn read_vocabulary(
        &self,
        known: &HashMap<u32, f64>,
        left_over: f64,
        vocabulary: usize,
    ) -> ForkReading {
        let hidden = left_over + self.unnamed();
        // The tokenizer here has one token of its own.
        let is_whole = self.tokens.len() + 1 >= vocabulary;
        let estimate = match is_whole {
            true => NO_CHANCE,
            false => (hidden / vocabulary.saturating_sub(known.len()).max(1) as f64).ln(),
        };
        // Rows past the tokenizer's last token are listed too, and end a label as any other does.
        let size = known
            .keys()
            .map(|&id| id as usize + 1)
            .filter(|&end| end <= self.tokens.len())
            .fold(vocabulary, usize::max);
        let logit = |id| known.get(&id).copied().unwrap_or(estimate) as f32;
        ForkReading {
            logits: (0..size as u32).map(logit).collect(),
            error: if is_whole { 0.0 } else { hidden.min(1.0) },
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::prompt::testing::{LabelTrie, Spelling, Start};

    const TOKENS: usize = 30;

    struct Digits;

    impl Spelling for Digits {
        fn has_letter_or_digit(&self, id: u32) -> bool {
            id < 10
        }

        fn starts(&self) -> Arc<[Start]> {
            (0..TOKENS)
                .map(|id| if id < 10 { Start::Digit } else { Start::Other })
                .collect()
        }
    }

    fn top(logs: &[f64], size: usize) -> Listing {
        let mut ranked = Vec::from_iter((0..).zip(logs));
        ranked.sort_by(|a, b| b.1.total_cmp(a.1));
        let listed = |&(id, log): &(u32, &f64)| Listed::new(Some(id), &Value::from(*log), None);
        Listing {
            tokens: ranked[..size].iter().map(listed).collect(),
            is_top: true,
            ..Listing::default()
        }
    }

    #[test]
    fn a_missing_label_holds_at_most_what_the_last_listed_token_does() {
        let labels = LabelTrie::new(&[&[0], &[3]], &["0".into(), "3".into()], &Digits).unwrap();
        let listing = top(&[0.6, 0.2, 0.05, 0.04].map(f64::ln), 3);
        let error = |asked| listing.read(&labels.forks[0], asked, TOKENS).error;
        assert!((error(3) - 0.05 / 0.65).abs() < 1e-9);
        // A list that is shorter than was asked for may have lost any token.
        assert!((error(20) - 0.151 / 0.751).abs() < 1e-9);
        // So may one that leaves over more than its tail could hold.
        let holed = top(&[0.5, 0.0002, 0.0001, 0.0].map(f64::ln), 3);
        assert!(holed.read(&labels.forks[0], 3, 50_000).error > 0.5);
        // A text that is no token here may be the missing label.
        let mut respelt = top(&[0.5, 0.49, 0.005, 0.0].map(f64::ln), 3);
        respelt.tokens[1].id = None;
        assert!(respelt.read(&labels.forks[0], 3, TOKENS).error > 0.49);
    }

    #[test]
    fn the_true_probabilities_are_never_further_from_the_estimate_than_is_recorded() {
        let paths: [&[u32]; 5] = [&[1], &[1, 0], &[2, 3], &[2, 4], &[5]];
        let shown = ["1", "10", "23", "24", "5"].map(String::from);
        let labels = LabelTrie::new(&paths, &shown, &Digits).unwrap();
        let (mut random, mut informative) = (ChaCha8Rng::seed_from_u64(0), 0);
        for _ in 0..2000 {
            let (mut truth, mut estimate, mut errors) = (Vec::new(), Vec::new(), Vec::new());
            for fork in labels.forks.values() {
                let weights =
                    Vec::from_iter((0..TOKENS).map(|_| random.random_range(0.0..9.0_f64).exp()));
                let total: f64 = weights.iter().sum();
                let logs = Vec::from_iter(weights.iter().map(|weight| (weight / total).ln()));
                truth.push(match fork.ending {
                    Some(_) => Vec::from_iter(logs.iter().map(|&log| log as f32)),
                    None => Vec::from_iter(fork.ids.iter().map(|&id| logs[id as usize] as f32)),
                });
                let size = random.random_range(1..25);
                let reading = top(&logs, size).read(fork, size, TOKENS);
                estimate.push(reading.logits);
                errors.push(reading.error);
            }
            let bound = labels.largest_error(&estimate, &errors);
            let pairs = labels
                .log_scores(&truth)
                .into_iter()
                .zip(labels.log_scores(&estimate));
            for (truth, estimate) in pairs {
                assert!(
                    estimate.is_finite() && (truth.exp() - estimate.exp()).abs() <= bound + 1e-6
                );
            }
            informative += usize::from(bound > 0.0 && bound < 0.2);
        }
        assert!(informative > 300, "{informative}");
    }
}
