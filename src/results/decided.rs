//! A recorded answer, as the figures read it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use crate::decision::{Distribution, Served};
use crate::record::{Answer, QuestionRecord, Scores, StateRecord};
use crate::spec::Temperature;

/// A cell's decisions on one state.
pub struct Response {
    /// See [`Measurement::stand_in`](crate::record::Measurement::stand_in).
    pub stand_in: bool,
    /// In the dataset's order.
    pub decisions: Vec<Decided>,
}

/// A recorded answer at its cell's temperature, or what a fit to the other folds makes of it.
#[derive(Clone)]
pub struct Decided {
    /// A place in [`StateRecord::questions`].
    pub question: usize,
    /// See [`Answer::place`].
    pub place: usize,
    /// None for a generated answer that named no option, and for a failed request.
    pub distribution: Option<Distribution>,
    /// A hash of the recorded scores, which can differ where the probabilities round to the same.
    pub bits: u64,
    pub label_mass: Option<f64>,
    /// See [`Answer::prepared`].
    pub prepared: bool,
    /// See [`Answer::rechecked`].
    pub rechecked: bool,
    /// See [`Answer::served`].
    pub served: Option<Served>,
    /// See [`Answer::listing`].
    pub listing: Option<Box<[usize]>>,
    /// Why a server gave no answer.
    pub failure: Option<Box<str>>,
    /// See [`Answer::again`].
    pub again: Option<Box<Decided>>,
    /// What it was before a fit replaced it.
    pub before: Option<Box<Decided>>,
}

impl Response {
    /// The decision on a place in [`StateRecord::questions`], if that question was asked.
    pub fn on(&self, question: usize) -> Option<&Decided> {
        let found = self
            .decisions
            .binary_search_by_key(&question, |decided| decided.question);
        found.ok().map(|index| &self.decisions[index])
    }
}

impl Decided {
    pub(super) fn new(
        answer: &Answer,
        state: &StateRecord,
        temperature: Temperature,
    ) -> Result<Self> {
        let question = state
            .questions
            .get(answer.question)
            .context("it answers a question that its state lacks")?;
        let &Answer {
            place, label_mass, ..
        } = answer;
        let is_order = |listing: &Vec<usize>| {
            BTreeSet::from_iter(listing)
                .into_iter()
                .copied()
                .eq(0..listing.len())
        };
        let listed = answer
            .listing
            .iter()
            .all(|listing| listing.len() == question.options.len() && is_order(listing));
        ensure!(
            listed,
            "its listing for {:?} is no order of the options",
            question.id
        );
        let decided = |scores: &Scores| {
            let distribution = scores.distribution(temperature)?;
            let fits = distribution
                .iter()
                .all(|found| found.probabilities().len() == question.options.len());
            ensure!(
                fits,
                "its scores for {:?} are not one per option",
                question.id
            );
            let failure = if let Scores::Failed(why) = scores {
                Some(why.as_str().into())
            } else {
                None
            };
            let (question, listing) = (answer.question, answer.listing.as_deref().map(Into::into));
            let bits = scores.bits();
            Ok(Self {
                question,
                place,
                distribution,
                bits,
                label_mass,
                prepared: answer.prepared,
                rechecked: answer.rechecked,
                served: match temperature == Temperature::ONE {
                    true => answer.served,
                    false => answer.served.map(Served::rescored),
                },
                listing,
                failure,
                again: None,
                before: None,
            })
        };
        Ok(Self {
            again: answer
                .again
                .as_ref()
                .map(decided)
                .transpose()?
                .map(Box::new),
            ..decided(&answer.scores)?
        })
    }

    /// See [`Served::unknown`].
    pub fn unknown(&self) -> f64 {
        self.served.map_or(0.0, |served| served.unknown)
    }

    /// Whether what the server left out could make another option the answer.
    pub fn is_in_doubt(&self) -> bool {
        let both = self.served.zip(self.distribution.as_ref());
        both.is_some_and(|(served, estimate)| served.could_turn(estimate))
    }

    /// The chosen option, unless the answer was unparsed.
    pub fn selected(&self) -> Option<usize> {
        self.distribution.as_ref().map(Distribution::selected)
    }

    /// Whether the expected option was chosen, if there is one. An unparsed or failed answer is
    /// wrong.
    pub fn is_right(&self, question: &QuestionRecord) -> Option<bool> {
        question
            .expected
            .map(|expected| self.selected() == Some(expected))
    }
}
