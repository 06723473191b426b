//! A cell's decisions question by question, since a pooled figure hides a rare answer.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

use super::Decided;
use crate::decision::{Kind, YES};
use crate::metrics::{self, Confusion, Estimate, Mean, Rankings, Reliability};
use crate::record::{QuestionRecord, StateRecord};

/// A decision with what it is about.
#[derive(Clone, Copy)]
pub struct Answered<'a> {
    pub state: &'a StateRecord,
    pub decided: &'a Decided,
    /// Whether it differs from its reference, if it has one.
    pub is_flip: Option<bool>,
}

impl<'a> Answered<'a> {
    pub fn question(self) -> &'a QuestionRecord {
        &self.state.questions[self.decided.question]
    }
}

/// A decision that has an expected answer.
#[derive(Debug, Clone, Copy)]
pub struct LabelledDecision {
    pub unit: usize,
    pub expected: usize,
    pub selected: Option<usize>,
}

/// All that a cell answered to one question.
#[derive(Debug, Clone)]
pub struct QuestionScores {
    pub id: String,
    pub kind: Kind,
    /// Their places, as `#1`, where each state has options of its own.
    pub options: Vec<String>,
    pub decisions: usize,
    /// How often each option was selected, with or without an expected answer.
    pub selected: Vec<usize>,
    pub flips: Option<usize>,
    pub labelled: Vec<LabelledDecision>,
    pub confusion: Confusion,
    pub ece: Option<f64>,
    rankings: Rankings,
}

/// A cell's questions, in the order that they first appear.
#[derive(Debug, Clone, Default)]
pub struct ByQuestion(pub Vec<QuestionScores>);

/// Means over the questions that have two or more different expected answers.
#[derive(Debug, Clone, Copy)]
pub struct MacroScores {
    pub f1: Estimate,
    pub balanced_accuracy: Estimate,
    pub auroc: Option<Estimate>,
}

/// Puts `items` together by question. A question is its id and its options, but the states under
/// one id that each have options of their own, as in an exam, are one question whose options are
/// places. Such a group has no names.
pub fn group<'a, T>(
    items: impl IntoIterator<Item = T>,
    question: impl Fn(&T) -> &'a QuestionRecord,
) -> Vec<(Option<&'a [String]>, Vec<T>)> {
    let items = Vec::from_iter(items);
    let mut uses = HashMap::<_, usize>::new();
    for asked in items.iter().map(&question) {
        *uses.entry((&asked.id, &asked.options)).or_default() += 1;
    }
    let mut lists = HashMap::<_, usize>::new();
    uses.keys()
        .for_each(|&(id, _)| *lists.entry(id).or_default() += 1);
    let mut groups = IndexMap::<_, Vec<T>>::new();
    for item in items {
        let QuestionRecord {
            id, kind, options, ..
        } = question(&item);
        let is_own = *kind == Kind::Choice && uses[&(id, options)] == 1 && lists[id] > 1;
        groups
            .entry((id, *kind, options.len(), (!is_own).then_some(&options[..])))
            .or_default()
            .push(item);
    }
    groups
        .into_iter()
        .map(|((.., names), members)| (names, members))
        .collect()
}

impl QuestionScores {
    fn of(names: Option<&[String]>, answers: &[Answered]) -> Self {
        let QuestionRecord {
            id, kind, options, ..
        } = answers[0].question();
        let positive = (*kind == Kind::Noul).then_some(YES);
        let mut selected = vec![0; options.len()];
        let (mut labelled, mut ranked, mut reliability) =
            (Vec::new(), Vec::new(), Reliability::default());
        let mut confusion = Confusion::new(options.len(), positive);
        for answer in answers {
            answer
                .decided
                .selected()
                .into_iter()
                .for_each(|option| selected[option] += 1);
            let Some(expected) = answer.question().expected else {
                continue;
            };
            labelled.push(LabelledDecision {
                unit: answer.state.unit,
                expected,
                selected: answer.decided.selected(),
            });
            confusion.push(expected, answer.decided.selected());
            if let Some(found) = &answer.decided.distribution {
                ranked.push((found, expected, answer.state.unit));
                reliability.push(found.top(), found.selected() == expected);
            }
        }
        let places = || {
            (1..=options.len())
                .map(|place| format!("#{place}"))
                .collect()
        };
        Self {
            id: id.clone(),
            kind: *kind,
            options: names.map_or_else(places, <[String]>::to_vec),
            decisions: answers.len(),
            selected,
            flips: answers
                .iter()
                .filter_map(|answer| answer.is_flip)
                .map(usize::from)
                .reduce(|a, b| a + b),
            labelled,
            confusion,
            ece: reliability.ece(),
            rankings: Rankings::new(&ranked, positive),
        }
    }

    pub fn auroc(&self) -> Option<f64> {
        self.rankings.auroc(|_| true)
    }

    fn confusion_among(&self, kept: &dyn Fn(usize) -> bool) -> Confusion {
        let mut confusion =
            Confusion::new(self.options.len(), (self.kind == Kind::Noul).then_some(YES));
        self.labelled
            .iter()
            .filter(|one| kept(one.unit))
            .for_each(|one| confusion.push(one.expected, one.selected));
        confusion
    }
}

/// A question's figure, over the units that are kept.
type FigureAmong<'a> = dyn Fn(&QuestionScores, &dyn Fn(usize) -> bool) -> Option<f64> + 'a;

impl ByQuestion {
    pub fn of<'a>(answers: impl IntoIterator<Item = Answered<'a>>) -> Self {
        let groups = group(answers, |answer| answer.question());
        Self(
            groups
                .iter()
                .map(|(names, answers)| QuestionScores::of(*names, answers))
                .collect(),
        )
    }

    /// None unless some question has two different expected answers.
    pub fn macro_scores(&self) -> Option<MacroScores> {
        let varied = Vec::from_iter(
            self.0
                .iter()
                .filter(|question| question.confusion.has_variety()),
        );
        let units = BTreeSet::from_iter(
            varied
                .iter()
                .flat_map(|question| &question.labelled)
                .map(|one| one.unit),
        );
        let mean = |figure: &FigureAmong| {
            metrics::leave_out_states(&units, |kept| {
                varied
                    .iter()
                    .filter_map(|question| figure(question, kept))
                    .collect::<Mean>()
                    .value()
            })
        };
        let counted = |figure: fn(&Confusion) -> Option<f64>| {
            mean(&|question, kept| {
                Some(question.confusion_among(kept))
                    .filter(Confusion::has_variety)
                    .as_ref()
                    .and_then(figure)
            })
        };
        Some(MacroScores {
            f1: counted(Confusion::f1)?,
            balanced_accuracy: counted(Confusion::balanced_accuracy)?,
            // With no interval, it rests on one state's label against another's.
            auroc: mean(&|question, kept| question.rankings.auroc(kept))
                .filter(|auroc| auroc.interval.is_some()),
        })
    }

    /// How often any yes/no question was answered Yes.
    pub fn yes_selected(&self) -> usize {
        self.0
            .iter()
            .filter(|question| question.kind == Kind::Noul)
            .map(|noul| noul.selected[YES])
            .sum()
    }

    /// Of all the yes/no questions together: how many of the answers that should be Yes are, and
    /// how many should be.
    pub fn yes_found(&self) -> Option<(usize, usize)> {
        let nouls = self.0.iter().filter(|question| question.kind == Kind::Noul);
        let counts =
            nouls.map(|noul| (noul.confusion.count(YES, YES), noul.confusion.expected(YES)));
        counts
            .reduce(|all, one| (all.0 + one.0, all.1 + one.1))
            .filter(|&(_, expected)| expected > 0)
    }
}

impl MacroScores {
    /// Whether the probabilities are shown to carry something, and get a fifth of the way from
    /// chance to perfect.
    pub fn ranks_well(&self) -> bool {
        self.auroc.is_some_and(|auroc| {
            auroc.value > 0.6 && auroc.interval.is_some_and(|bounds| bounds.low > 0.5)
        })
    }
}
