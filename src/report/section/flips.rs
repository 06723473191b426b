//! Every cell's changed answers, question by question, for the flip counts to lead to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::changes::{change, excerpt, label_masses};
use crate::record::{StateId, StateRecord};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{count, number, or_missing, percent};
use crate::report::findings::Findings;
use crate::results::{Against, Decided, Pair, Summary};

/// These keep the page's size bounded. The rows are shared evenly among the lists, and the
/// characters among the states.
const ROWS: usize = 600;
const STATE_CHARACTERS: usize = 150_000;
const PICTURES: usize = 40;
/// A distribution shows this many of its likeliest options.
const OPTIONS: usize = 3;

/// The comparisons whose flips are listed.
const LISTED: [Against; 4] = [
    Against::Reference,
    Against::OptionOrder,
    Against::QuestionOrder,
    Against::F32,
];

fn anchor(summary: &Summary, against: Against) -> String {
    format!("{}flips-{}", against.prefix(), summary.id.0)
}

/// Where the cell's flips are listed, if it has any.
pub fn address(summary: &Summary, against: Against) -> Option<String> {
    let is_listed = LISTED.contains(&against) && summary.against(against)?.flips > 0;
    is_listed.then(|| format!("#{}", anchor(summary, against)))
}

/// One cell's flips against one other cell.
struct List<'a> {
    summary: &'a Summary,
    against: Against,
    /// Those that flipped, the most often first.
    questions: Vec<Question<'a>>,
}

#[derive(Default)]
struct Question<'a> {
    id: &'a str,
    decisions: usize,
    flips: usize,
    /// The flips that there is room for, the largest drift first.
    shown: Vec<Pair<'a>>,
}

impl<'a> List<'a> {
    /// Keeps `rows` flips, which the questions take turns to give.
    fn new(study: &Findings<'a>, summary: &'a Summary, against: Against, rows: usize) -> Self {
        let mut by_id = IndexMap::<&str, Question>::new();
        let pairing = study.run.pairing(summary.id, against);
        for pair in pairing.into_iter().flat_map(|pairing| pairing.pairs()) {
            let question = by_id.entry(&pair.question.id).or_default();
            question.id = &pair.question.id;
            question.decisions += 1;
            question.flips += usize::from(pair.is_flip());
            question.shown.extend(pair.is_flip().then_some(pair));
        }
        let mut questions =
            Vec::from_iter(by_id.into_values().filter(|question| question.flips > 0));
        questions.sort_by_key(|question| Reverse(question.flips));

        let mut kept = vec![0; questions.len()];
        let turns = (0..rows).flat_map(|round| {
            let givers = questions
                .iter()
                .take_while(move |question| question.flips > round);
            givers.enumerate().map(|(place, _)| place)
        });
        turns.take(rows).for_each(|place| kept[place] += 1);
        for (question, kept) in questions.iter_mut().zip(kept) {
            question
                .shown
                .sort_by(|a, b| b.max_drift().total_cmp(&a.max_drift()));
            question.shown.truncate(kept);
            question.shown.shrink_to_fit();
        }
        Self {
            summary,
            against,
            questions,
        }
    }

    fn flips(&self) -> usize {
        self.questions.iter().map(|question| question.flips).sum()
    }

    fn shown(&self) -> impl Iterator<Item = &Pair<'a>> {
        self.questions.iter().flat_map(|question| &question.shown)
    }

    fn base(&self, study: &Findings) -> &'static str {
        match self.against {
            Against::OptionOrder => "the original order of options",
            Against::QuestionOrder => "the original order of questions",
            Against::F32 => "f32",
            _ => study.reference_name(),
        }
    }

    fn fold(&self, study: &Findings) -> Block {
        let mut blocks = vec![Block::Anchor(anchor(self.summary, self.against))];
        let (flips, shown) = (self.flips(), self.shown().count());
        if shown < flips {
            blocks.push(Block::Text(format!(
                "There is room for {shown} of the {flips}: those with the largest drift in each \
                 question. decisions.parquet has them all."
            )));
        }
        let listed = self
            .questions
            .iter()
            .filter(|question| !question.shown.is_empty());
        blocks.extend(listed.map(Question::fold));
        let cell = study.labels.cell(&self.summary.cell);
        Block::Folded {
            summary: format!(
                "{cell}: {} against {}",
                count(flips, "flip"),
                self.base(study)
            ),
            blocks,
        }
    }
}

impl Question<'_> {
    fn fold(&self) -> Block {
        let words = ["State", "Answer", "Before", "After"];
        let mut table = Table::new("", &words, &["Margin before", "Label mass"]);
        for &pair in &self.shown {
            let cells = [
                pair.state.id.clone(),
                change(pair),
                likeliest(pair, pair.base),
                likeliest(pair, pair.decided),
                or_missing(pair.base_margin(), number),
                or_missing(label_masses(pair), |masses| masses),
            ];
            table.push(None, cells);
            let place = has_content(pair.state).then(|| format!("#{}", state_anchor(pair.state)));
            table.link("State", place);
        }
        // Rows may word one question differently.
        let text = self.shown[0].question.text.as_ref();
        let text = text.filter(|_| {
            self.shown
                .iter()
                .all(|pair| pair.question.text.as_ref() == text)
        });
        let asked = text.map(|text| Block::Text(format!("Question: {}", excerpt(text, 300))));
        Block::Folded {
            summary: format!("{}: {} of {} changed", self.id, self.flips, self.decisions),
            blocks: asked
                .into_iter()
                .chain([Block::Table(table.trimmed())])
                .collect(),
        }
    }
}

/// Such as `yes 62.0%, no 38.0%`.
fn likeliest(pair: Pair, decided: &Decided) -> String {
    or_missing(decided.distribution.as_ref(), |distribution| {
        let mut options = Vec::from_iter(
            pair.question
                .options
                .iter()
                .zip(distribution.probabilities()),
        );
        options.sort_by(|a, b| b.1.total_cmp(a.1));
        let shown = options.into_iter().take(OPTIONS);
        Vec::from_iter(shown.map(|(name, &share)| format!("{name} {}", percent(share)))).join(", ")
    })
}

fn has_content(state: &StateRecord) -> bool {
    state.text.as_ref().is_some_and(|text| !text.is_empty()) || !state.pictures.is_empty()
}

fn state_anchor(state: &StateRecord) -> String {
    format!("state-{}", state.state.0)
}

/// Each state that a listed flip is about, once.
fn states(lists: &[List]) -> Option<Block> {
    let states = lists.iter().flat_map(List::shown).map(|pair| pair.state);
    let states: BTreeMap<StateId, &StateRecord> = states
        .filter(|state| has_content(state))
        .map(|state| (state.state, state))
        .collect();
    let characters = STATE_CHARACTERS.checked_div(states.len())?.min(4000);
    let mut pictures_left = PICTURES;
    let fold = |state: &StateRecord| {
        let mut blocks = vec![Block::Anchor(state_anchor(state))];
        let text = state.text.as_deref().filter(|text| !text.is_empty());
        blocks.extend(text.map(|text| Block::Verbatim(excerpt(text, characters))));
        match pictures_left.checked_sub(state.pictures.len()) {
            Some(left) => {
                pictures_left = left;
                blocks.extend(state.pictures.iter().filter_map(|url| Block::picture(url)));
            }
            None => blocks.push(Block::Text("Its pictures are in the journal.".to_owned())),
        }
        Block::Folded {
            summary: state.id.clone(),
            blocks,
        }
    };
    Some(Block::Folded {
        summary: format!("The {} of these flips", count(states.len(), "state")),
        blocks: states.into_values().map(fold).collect(),
    })
}

fn most_flipped(study: &Findings, lists: &[List]) -> Table {
    let words = ["Cell", "Against", "Questions, with their flips"];
    let mut table = Table::new("The questions that flip most", &words, &["Flips"]);
    for list in lists {
        let first = list.questions.iter().take(3);
        let first = first.map(|question| format!("{} ({})", question.id, question.flips));
        let cells = [
            study.labels.cell(&list.summary.cell),
            list.base(study).to_owned(),
            Vec::from_iter(first).join(", "),
            list.flips().to_string(),
        ];
        table.push(Some(list.summary.cell.topology), cells);
        table.link("Flips", address(list.summary, list.against));
    }
    table
}

pub fn section(study: &Findings) -> Option<Section> {
    let compared = LISTED.into_iter().flat_map(|against| {
        study
            .summaries
            .iter()
            .map(move |&summary| (summary, against))
    });
    let compared =
        Vec::from_iter(compared.filter(|&(summary, against)| address(summary, against).is_some()));
    let rows = ROWS.checked_div(compared.len())?.max(1);
    let lists = compared
        .into_iter()
        .map(|(summary, against)| List::new(study, summary, against, rows));
    let lists = Vec::from_iter(lists);
    let introduction = "Open a cell, and then a question, to see its changed answers. The margin \
                        is the lead of the first answer over its runner-up, so a small one marks a \
                        close call. The label mass is the probability that the model gave to the \
                        options at all, before and after; near 0, it was not answering the question.";
    let blocks = Block::table(most_flipped(study, &lists))
        .into_iter()
        .chain(lists.iter().map(|list| list.fold(study)))
        .chain(states(&lists));
    Section::new("Which answers changed", introduction, blocks)
}
