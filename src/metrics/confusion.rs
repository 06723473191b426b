//! How well one question's answers find each of its options. The definitions are scikit-learn's.

use super::Mean;

/// The answers to one question, by the option that was expected and the one that was selected.
#[derive(Debug, Clone, PartialEq)]
pub struct Confusion {
    /// A row for each expected option. Its last column counts the answers that selected nothing.
    counts: Vec<Vec<usize>>,
    /// The one option that is scored, as Yes is. Without it, a figure is the mean over the options.
    positive: Option<usize>,
}

impl Confusion {
    pub fn new(options: usize, positive: Option<usize>) -> Self {
        Self {
            counts: vec![vec![0; options + 1]; options],
            positive,
        }
    }

    pub fn push(&mut self, expected: usize, selected: Option<usize>) {
        let column = selected.unwrap_or(self.options());
        self.counts[expected][column] += 1;
    }

    pub fn options(&self) -> usize {
        self.counts.len()
    }

    pub fn count(&self, expected: usize, selected: usize) -> usize {
        self.counts[expected][selected]
    }

    pub fn expected(&self, option: usize) -> usize {
        self.counts[option].iter().sum()
    }

    pub fn selected(&self, option: usize) -> usize {
        self.counts.iter().map(|row| row[option]).sum()
    }

    pub fn labelled(&self) -> usize {
        self.counts.iter().flatten().sum()
    }

    /// Whether two or more options were expected, so that there is something to tell apart.
    pub fn has_variety(&self) -> bool {
        (0..self.options())
            .filter(|&option| self.expected(option) > 0)
            .count()
            > 1
    }

    pub fn accuracy(&self) -> Option<f64> {
        share(
            (0..self.options())
                .map(|option| self.count(option, option))
                .sum(),
            self.labelled(),
        )
    }

    pub fn precision(&self) -> Option<f64> {
        self.scored(|option| share(self.count(option, option), self.selected(option)))
    }

    pub fn recall(&self) -> Option<f64> {
        self.scored(|option| self.recall_of(option))
    }

    pub fn f1(&self) -> Option<f64> {
        self.scored(|option| {
            share(
                2 * self.count(option, option),
                self.expected(option) + self.selected(option),
            )
        })
    }

    /// The mean recall of the options that were expected, No as well as Yes.
    pub fn balanced_accuracy(&self) -> Option<f64> {
        (0..self.options())
            .filter_map(|option| self.recall_of(option))
            .collect::<Mean>()
            .value()
    }

    /// The options that [`Self::precision`], [`Self::recall`] and [`Self::f1`] are over.
    pub fn scored_options(&self) -> Vec<usize> {
        let occurs = |&option: &usize| self.expected(option) + self.selected(option) > 0;
        self.positive.map_or_else(
            || (0..self.options()).filter(occurs).collect(),
            |yes| vec![yes],
        )
    }

    fn recall_of(&self, option: usize) -> Option<f64> {
        share(self.count(option, option), self.expected(option))
    }

    /// In a mean over options, one that occurs and has no figure counts as 0.
    fn scored(&self, figure: impl Fn(usize) -> Option<f64>) -> Option<f64> {
        match self.positive {
            Some(yes) => figure(yes),
            None => self
                .scored_options()
                .into_iter()
                .map(|one| figure(one).unwrap_or(0.0))
                .collect::<Mean>()
                .value(),
        }
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
