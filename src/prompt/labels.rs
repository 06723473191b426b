//! A question's labels as a trie of token ids, and the walk through it that gives each option its
//! probability.
//!
//! Where labels part ways, the walk takes a softmax over their next tokens. Where one label is the
//! start of another, as `1` is of `10`, no one token says that the model has finished: it may go on
//! with a full stop, a space or a new line. The shorter label then gets the probability of every
//! token that neither leads to a longer label nor makes another word or number of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::Readout;
use super::vocabulary::Start;
use crate::decision::{Kind, Question};
use crate::engine::common_length;
use crate::{Error, Result};

/// What the model should write for each option, in the options' given order.
pub fn shown_labels(question: &Question, readout: Readout) -> Result<Vec<String>> {
    let count = question.options().len();
    match (readout, question.kind()) {
        (Readout::Names, Kind::Noul) => Ok(vec!["Yes".into(), "No".into()]),
        (Readout::Names, _) => Ok(question.option_names().map(Into::into).collect()),
        (Readout::Letters, _) if count > 26 => Err(Error::Request(format!(
            "it has {count} options and there are 26 letters; use the readout names"
        ))),
        (Readout::Letters, _) => {
            let mut labels = vec![String::new(); count];
            question
                .listing()
                .iter()
                .zip('A'..='Z')
                .for_each(|(&option, letter)| labels[option] = letter.into());
            Ok(labels)
        }
    }
}

/// The places where a question's labels part ways. Only they cost a read.
#[derive(Debug, Clone)]
pub struct LabelTrie {
    /// Each option's ids from the first fork to the one that tells it from all the others, or to
    /// its end.
    pub paths: Vec<Vec<u32>>,
    /// By the ids that lead to it. The first is led to by none.
    pub forks: IndexMap<Vec<u32>, Fork>,
}

#[derive(Debug, Clone, Default)]
pub struct Fork {
    /// The tokens with which labels go on.
    pub ids: IndexSet<u32>,
    /// Set where a label may be over. Such a fork reads the logits of the whole vocabulary, and any
    /// other those of `ids`.
    pub ending: Option<Ending>,
}

/// A label that has been written out, with at most some punctuation after it.
#[derive(Debug, Clone)]
pub struct Ending {
    option: usize,
    /// A letter after a number, as in `1st`, leaves it that number.
    is_number: bool,
    /// How each token of the vocabulary starts.
    starts: Arc<[Start]>,
}

/// What [`LabelTrie`] needs to know of the tokens' text.
pub trait Spelling {
    fn has_letter_or_digit(&self, id: u32) -> bool;
    fn starts(&self) -> Arc<[Start]>;
}

impl LabelTrie {
    /// `whole` holds the ids of each of the `shown` labels, from the first fork on. Fails with two
    /// that are the same.
    pub fn new(
        whole: &[&[u32]],
        shown: &[String],
        spelling: &impl Spelling,
    ) -> Result<Self, [usize; 2]> {
        let mut forks = IndexMap::from([(Vec::new(), Fork::default())]);
        let mut paths = Vec::new();
        for (option, &path) in whole.iter().enumerate() {
            let mut depths = BTreeSet::from([0]);
            let mut shorter = Vec::new();
            for other in (0..whole.len()).filter(|&other| other != option) {
                if path == whole[other] {
                    return Err([option, other]);
                }
                depths.insert(common_length([path, whole[other]]));
                shorter.extend(path.starts_with(whole[other]).then_some(other));
            }
            // A longer one of these takes over where it ends.
            shorter.sort_by_key(|&other| whole[other].len());
            for other in shorter {
                let end = whole[other].len();
                // After `1.` the model may yet mean 1 and not 1.5. A letter or a digit settles it.
                let unsettled = path[end..]
                    .iter()
                    .take_while(|&&id| !spelling.has_letter_or_digit(id))
                    .count();
                for depth in end..path.len().min(end + unsettled + 1) {
                    let is_number = depth == end && shown[other].ends_with(char::is_numeric);
                    let ending = Ending {
                        option: other,
                        is_number,
                        starts: spelling.starts(),
                    };
                    forks.entry(path[..depth].to_vec()).or_default().ending = Some(ending);
                    depths.insert(depth);
                }
            }
            for &depth in &depths {
                forks
                    .entry(path[..depth].to_vec())
                    .or_default()
                    .ids
                    .extend(path.get(depth));
            }
            let deepest = *depths.last().expect("every path starts at the first fork");
            paths.push(path[..path.len().min(deepest + 1)].to_vec());
        }
        Ok(Self { paths, forks })
    }

    /// Each option's log-probability, given the logits that each fork reads.
    pub fn log_scores(&self, logits: &[Vec<f32>]) -> Vec<f64> {
        let scores = Walk::new(self, logits).ends();
        if self.forks.values().all(|fork| fork.ending.is_none()) {
            return scores;
        }
        // Words that are no label have been left out.
        let total = log_sum_exp(scores.iter().copied());
        scores.iter().map(|score| score - total).collect()
    }

    /// The most that any option's probability can be off, if the softmax at each fork is off by at
    /// most its `errors` in total variation. A fork counts by the chance of getting there.
    #[cfg(feature = "harness")]
    pub fn largest_error(&self, logits: &[Vec<f32>], errors: &[f64]) -> f64 {
        let walk = Walk::new(self, logits);
        let forks = self.forks.keys().zip(errors);
        let error: f64 = forks.map(|(path, error)| walk.to(path).exp() * error).sum();
        let labels = log_sum_exp(walk.ends().into_iter()).exp();
        (error / labels.max(f64::MIN_POSITIVE)).min(1.0)
    }

    /// The share of the whole vocabulary's probability that the labels hold at the first fork.
    pub fn mass(&self, vocabulary: &[f32]) -> f64 {
        let fork = &self.forks[0];
        let onward = fork
            .ids
            .iter()
            .map(|&id| f64::from(vocabulary[id as usize]));
        let labels = log_sum_exp(onward.chain(fork.stops(vocabulary)));
        (labels - log_sum_exp(vocabulary.iter().map(|&logit| logit.into())))
            .exp()
            .min(1.0)
    }
}

/// The log-probabilities of the ways through a trie.
struct Walk<'a> {
    trie: &'a LabelTrie,
    logits: &'a [Vec<f32>],
    /// The softmax's divisor at each fork.
    totals: Vec<f64>,
}

impl<'a> Walk<'a> {
    fn new(trie: &'a LabelTrie, logits: &'a [Vec<f32>]) -> Self {
        let total = |logits: &Vec<f32>| log_sum_exp(logits.iter().map(|&logit| logit.into()));
        Self {
            trie,
            logits,
            totals: logits.iter().map(total).collect(),
        }
    }

    fn to(&self, path: &[u32]) -> f64 {
        let step = |depth: usize| {
            let (place, _, fork) = self.trie.forks.get_full(&path[..depth])?;
            Some(f64::from(fork.logit(path[depth], &self.logits[place])?) - self.totals[place])
        };
        (0..path.len()).filter_map(step).sum()
    }

    /// Of ending with each option.
    fn ends(&self) -> Vec<f64> {
        let mut scores: Vec<f64> = self.trie.paths.iter().map(|path| self.to(path)).collect();
        let mut stops = IndexMap::<usize, Vec<f64>>::new();
        for (place, (path, fork)) in self.trie.forks.iter().enumerate() {
            if let Some(ending) = &fork.ending {
                let stop = log_sum_exp(fork.stops(&self.logits[place])) - self.totals[place];
                stops
                    .entry(ending.option)
                    .or_default()
                    .push(self.to(path) + stop);
            }
        }
        for (option, ways) in stops {
            scores[option] = log_sum_exp(ways.into_iter());
        }
        scores
    }
}

impl Fork {
    /// The logit of one of `ids`, among those that this fork reads.
    pub fn logit(&self, id: u32, logits: &[f32]) -> Option<f32> {
        let place = self.ids.get_index_of(&id)?;
        logits
            .get(if self.ending.is_some() {
                id as usize
            } else {
                place
            })
            .copied()
    }

    /// The logits of the tokens that finish a label here, if any label may end here.
    fn stops<'a>(&'a self, vocabulary: &'a [f32]) -> impl Iterator<Item = f64> + Clone + 'a {
        self.ending.iter().flat_map(move |ending| {
            let finishes = move |id: u32| match ending.starts.get(id as usize) {
                Some(Start::Digit) => false,
                Some(Start::Letter) if !ending.is_number => false,
                _ => !self.ids.contains(&id),
            };
            (0..)
                .zip(vocabulary)
                .filter(move |&(id, _)| finishes(id))
                .map(|(_, &logit)| f64::from(logit))
        })
    }
}

fn log_sum_exp(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    top + logs.map(|log| (log - top).exp()).sum::<f64>().ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKENS: [&str; 8] = ["0", "1", "5", ".", " ", "pay", "_later", "ment"];

    struct Tokens;

    impl Spelling for Tokens {
        fn has_letter_or_digit(&self, id: u32) -> bool {
            TOKENS[id as usize].contains(char::is_alphanumeric)
        }

        fn starts(&self) -> Arc<[Start]> {
            TOKENS.map(Start::of).into()
        }
    }

    fn labels(whole: &[&[u32]]) -> Result<LabelTrie, [usize; 2]> {
        let shown: Vec<String> = whole
            .iter()
            .map(|ids| ids.iter().map(|&id| TOKENS[id as usize]).collect())
            .collect();
        LabelTrie::new(whole, &shown, &Tokens)
    }

    fn probabilities(labels: &LabelTrie, weights: &[&[f32]]) -> Vec<f64> {
        let logits: Vec<Vec<f32>> = weights
            .iter()
            .map(|fork| fork.iter().map(|p| p.ln()).collect())
            .collect();
        labels
            .log_scores(&logits)
            .iter()
            .map(|score| (score.exp() * 1e6).round() / 1e6)
            .collect()
    }

    #[test]
    fn the_walk_multiplies_a_softmax_at_each_fork_and_reads_nowhere_else() {
        let labels = labels(&[&[1, 7, 0], &[1, 7, 2, 3], &[4, 5]]).unwrap();
        assert_eq!(
            labels.forks.keys().collect::<Vec<_>>(),
            [&vec![], &vec![1, 7]]
        );
        assert_eq!(
            probabilities(&labels, &[&[0.6, 0.2], &[0.1, 0.4]]),
            [0.15, 0.6, 0.25]
        );
    }

    #[test]
    fn one_gets_all_that_follows_it_but_digits() {
        // 0, 1 and 10. After a 1 come 10 (0.1), 11 and 15 (0.1 in all), and anything else (0.8).
        let labels = labels(&[&[0], &[1], &[1, 0]]).unwrap();
        let after_one = [0.1, 0.05, 0.05, 0.5, 0.2, 0.1, 0.0, 0.0];
        // 0.5, 0.4 and 0.05, of 0.95.
        assert_eq!(
            probabilities(&labels, &[&[0.5, 0.5], &after_one]),
            [0.526316, 0.421053, 0.052632]
        );
    }

    #[test]
    fn a_word_that_goes_on_is_not_the_shorter_label() {
        let labels = labels(&[&[], &[6]]).unwrap();
        let after_pay = [0.0, 0.0, 0.0, 0.2, 0.1, 0.0, 0.2, 0.5];
        assert_eq!(probabilities(&labels, &[&after_pay]), [0.6, 0.4]);
        assert!((labels.mass(&after_pay.map(f32::ln)) - 0.5).abs() < 1e-6);
    }

    #[test]
    fn a_full_stop_is_not_yet_a_decimal_point() {
        // 1 and 1.5. After `1` comes `.` (0.9), and after that a space (0.8) or `5` (0.2).
        let labels = labels(&[&[0], &[1], &[1, 3, 2]]).unwrap();
        let after_one = [0.0, 0.0, 0.0, 0.9, 0.1, 0.0, 0.0, 0.0];
        let after_stop = [0.0, 0.0, 0.2, 0.0, 0.8, 0.0, 0.0, 0.0];
        assert_eq!(
            probabilities(&labels, &[&[0.5, 0.5], &after_one, &after_stop]),
            [0.5, 0.41, 0.09]
        );
    }

    #[test]
    fn label_mass_shows_what_renormalising_hides() {
        let labels = labels(&[&[0], &[1]]).unwrap();
        assert_eq!(probabilities(&labels, &[&[0.72, 0.18]]), [0.8, 0.2]);
        assert!((labels.mass(&[0.72, 0.18, 0.001, 0.003, 0.096].map(f32::ln)) - 0.9).abs() < 1e-6);
        assert!(
            (labels.mass(&[0.000_03, 0.000_01, 0.999_96].map(f32::ln)) - 0.000_04).abs() < 1e-9
        );
    }

    #[test]
    fn options_with_equal_ids_are_refused() {
        assert_eq!(labels(&[&[1, 2], &[3], &[1, 2]]).unwrap_err(), [0, 2]);
    }

    #[test]
    fn letters_follow_the_listing_and_come_back_in_the_given_order() {
        let wire = serde_json::json!({"type": "choice", "criteria": {"oak": null, "elm": null, "ash": null}});
        let shown_as_elm_ash_oak = Question::from_wire(&wire)
            .unwrap()
            .listed(vec![1, 2, 0])
            .unwrap();
        assert_eq!(
            shown_labels(&shown_as_elm_ash_oak, Readout::Letters).unwrap(),
            ["C", "A", "B"]
        );
    }
}
