//! Turns a row into the request that one cell asks.

use indexmap::IndexMap;

use super::{Distractors, Order, Padding, Row, Seed};
use crate::Result;
use crate::decision::Request;

/// What is done to a row before it is asked.
#[derive(Debug, Clone, Copy, Default)]
pub struct Shaping {
    /// How many of its questions are asked, if not all.
    pub questions: Option<usize>,
    pub option_order: Order,
    pub question_order: Order,
    pub distractors: Distractors,
    pub padding: Padding,
}

/// A request, and which of its questions are scored.
#[derive(Debug)]
pub struct Shaped {
    pub request: Request,
    /// Each target's place among the row's questions, to its place in the request.
    pub targets: IndexMap<usize, usize>,
}

impl Row {
    /// The places of `count` questions, in the dataset's order. A smaller count's are among a
    /// larger one's.
    pub fn subset(&self, count: Option<usize>, seed: Seed) -> Vec<usize> {
        let mut questions: Vec<(usize, &String)> =
            self.request.questions().keys().enumerate().collect();
        seed.of("questions")
            .of(&self.id)
            .shuffle(&mut questions, |(_, id)| *id);
        let mut places: Vec<usize> = questions
            .iter()
            .take(count.unwrap_or(usize::MAX))
            .map(|pair| pair.0)
            .collect();
        places.sort_unstable();
        places
    }

    /// The request of `shape`. A question's options are listed the same way whatever is asked
    /// beside it.
    pub fn shaped(&self, shape: Shaping, seed: Seed) -> Result<Shaped> {
        let subset = self.subset(shape.questions, seed);
        let own: Vec<_> = self.request.questions().iter().collect();
        let seed_of = |choice| seed.of(choice).of(&self.id);
        let (mut questions, mut targets) = (IndexMap::new(), IndexMap::new());
        let unused = |mut name: String| {
            while self.request.questions().contains_key(&name) {
                name.push('\'');
            }
            name
        };
        for (place, companion) in self.companions.iter().enumerate() {
            questions.insert(unused(format!("companion {place}")), companion.clone());
        }
        for turn in shape
            .question_order
            .listing(subset.len(), seed_of("question order"))
        {
            let target = subset[turn];
            let (id, question) = own[target];
            if let Some(companion) =
                shape
                    .distractors
                    .companion(self, target, seed_of("distractors"))?
            {
                questions.insert(unused(format!("distractor {target}")), companion);
            }
            let listing = shape
                .option_order
                .listing(question.options().len(), seed_of("option order").of(id));
            targets.insert(target, questions.len());
            questions.insert(id.clone(), question.listed(listing)?);
        }
        Ok(Shaped {
            request: Request::new(shape.padding.apply(self.request.state()), questions)?,
            targets,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use serde_json::{Value, json};

    use super::*;

    fn row(id: &str, questions: usize) -> Row {
        let question = |n| json!({"type": "choice", "instructions": format!("Tree {n}?"), "criteria": {"oak": null, "elm": null, "ash": null}});
        let expected: Value = (0..questions).map(|n| (format!("q{n}"), "elm")).collect();
        let questions: Value = (0..questions)
            .map(|n| (format!("q{n}"), question(n)))
            .collect();
        let wire = json!({"id": id, "state": "s", "questions": questions, "expected": expected});
        Row::from_wire(&wire, String::new()).unwrap()
    }

    fn texts(shaped: &Shaped) -> Vec<String> {
        shaped
            .request
            .questions()
            .values()
            .map(|question| question.instructions().unwrap().text().into())
            .collect()
    }

    #[test]
    fn subsets_are_nested_and_differ_between_states() {
        let subset = |id, count| row(id, 32).subset(Some(count), Seed::new(0));
        for count in 1..32 {
            assert_eq!(subset("a", count).len(), count);
            assert!(
                subset("a", count)
                    .iter()
                    .all(|place| subset("a", count + 1).contains(place))
            );
        }
        assert_ne!(subset("a", 8), subset("b", 8));
    }

    #[test]
    fn a_rotation_changes_the_listing_and_not_the_options() {
        let shape = Shaping {
            option_order: Order::Rotation(1.try_into().unwrap()),
            ..Shaping::default()
        };
        let shaped = row("a", 1).shaped(shape, Seed::new(0)).unwrap();
        let question = &shaped.request.questions()[0];
        let shown: Vec<&str> = question
            .listing()
            .iter()
            .map(|&option| &*question.options()[option].name)
            .collect();
        assert_eq!(shown, ["elm", "ash", "oak"]);
        assert!(question.option_names().eq(["oak", "elm", "ash"]));
    }

    #[test]
    fn each_target_follows_its_companion_in_any_question_order() {
        let shape = Shaping {
            question_order: Order::Reversed,
            distractors: Distractors::NearDuplicate,
            ..Shaping::default()
        };
        let shaped = row("a", 2).shaped(shape, Seed::new(0)).unwrap();
        let companion = |n| format!("Going by the text above: Tree {n}?");
        assert_eq!(
            texts(&shaped),
            [&companion(1), "Tree 1?", &companion(0), "Tree 0?"]
        );
        assert_eq!(Vec::from_iter(shaped.targets), [(1, 1), (0, 3)]);
    }

    #[test]
    fn a_misleading_companion_never_names_the_right_answer() {
        for distractors in [Distractors::Contradictory, Distractors::InstructionLike] {
            let shaped = row("a", 32)
                .shaped(
                    Shaping {
                        distractors,
                        ..Shaping::default()
                    },
                    Seed::new(0),
                )
                .unwrap();
            for companion in texts(&shaped).iter().step_by(2) {
                assert!(
                    !companion.contains("elm")
                        && (companion.contains("oak") || companion.contains("ash"))
                );
            }
        }
    }

    #[test]
    fn unrelated_companions_do_not_repeat() {
        let shaped = row("a", 256).shaped(
            Shaping {
                distractors: Distractors::Unrelated,
                ..Shaping::default()
            },
            Seed::new(0),
        );
        assert_eq!(
            HashSet::<String>::from_iter(texts(&shaped.unwrap())).len(),
            512
        );
    }
}
