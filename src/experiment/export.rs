//! Writes a study's exact prompts with their targets, for training an adapter, and holds some
//! states out.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::Study;
use super::study::locate;
use crate::dataset::{Row, sha256};
use crate::decider::Lesson;
use crate::record::{StateRecord, foreign_file};
use crate::results::{Teacher, units};
use crate::spec::{Arm, Cell};
use crate::whole::write_whole;

const DESCRIPTION: &str = "export.json";
const HELD_OUT_STATES: &str = "held-out-states.jsonl";
/// The version of the files.
const FORMAT: u32 = 1;

/// How many states and prompts one side of the split has.
pub struct SplitSize {
    pub states: usize,
    pub prompts: usize,
}

pub struct Exported {
    pub train: SplitSize,
    pub held_out: SplitSize,
    /// The questions that were left out, since they have no expected answer or the teacher gave
    /// none.
    pub without_target: usize,
}

#[derive(serde::Serialize)]
struct LessonLine<'a> {
    state_id: &'a str,
    question_id: &'a str,
    options: Vec<&'a str>,
    #[serde(flatten)]
    lesson: Lesson,
}

impl Study {
    /// The targets are the `teacher`'s answers, or else the expected ones. `share` of the states is
    /// held out.
    pub fn export(&self, folder: &Path, teacher: Option<&Teacher>, share: f64) -> Result<Exported> {
        ensure!(
            self.spec.keep_text,
            "an export holds every prompt, and keep_text is false; add --set keep_text=true"
        );
        ensure!(
            self.spec.capabilities().has_model,
            "a server's prompts are not known; export a local model's spec"
        );
        let found = Vec::from_iter(
            self.subjects
                .keys()
                .map(|name| name.model.as_str())
                .collect::<IndexSet<_>>(),
        );
        ensure!(
            found.len() == 1,
            "an export is for one model, and the spec has {}; choose with --set",
            found.join(", ")
        );
        if let Some(file) = foreign_file(folder).filter(|_| !folder.join(DESCRIPTION).exists()) {
            bail!(
                "{} holds {file:?} and no export; give --out a new or empty folder",
                folder.display()
            );
        }
        let mut states = self.state_records().collect::<Result<Vec<_>>>()?;
        units::assign(&mut states);
        let target = |state: &StateRecord, question: usize| {
            let question = &state.questions[question];
            let one_hot = |expected| {
                (0..question.options.len())
                    .map(|option| f64::from(option == expected))
                    .collect()
            };
            teacher.map_or(question.expected.map(one_hot), |teacher| {
                teacher.answer(state, question)
            })
        };
        let questions = states
            .iter()
            .flat_map(|state| (0..state.questions.len()).map(move |place| (state, place)));
        let without_target = questions
            .clone()
            .filter(|&(state, place)| target(state, place).is_none())
            .count();
        ensure!(
            without_target < questions.count(),
            "no question has a target; add `expected` to the rows, or name a run of the same data \
             with --teacher"
        );
        let held_out_units = self.hold_out(&states, share)?;
        let (held_out, train): (Vec<_>, Vec<_>) = states
            .iter()
            .partition(|state| held_out_units.contains(&state.unit));

        fs::create_dir_all(folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        let checkpoint = self
            .checkpoint(&self.cells[0])
            .context("the spec has no local model")?;
        let description = json!({
            "format": FORMAT,
            "model": locate(found[0], &self.bases.model)?,
            "revision": checkpoint.revision(),
            "targets": if teacher.is_some() { "teacher" } else { "expected" },
        });
        write_whole(&folder.join(DESCRIPTION), |file| {
            Ok(writeln!(file, "{description:#}")?)
        })?;
        let exported = Exported {
            train: self.write_lessons(&folder.join("train.jsonl"), &train, &target)?,
            held_out: self.write_lessons(&folder.join("held-out.jsonl"), &held_out, &target)?,
            without_target,
        };
        write_whole(&folder.join(HELD_OUT_STATES), |file| {
            Ok(held_out
                .iter()
                .try_for_each(|state| writeln!(file, "{}", logged(&self.rows[state.state.0])))?)
        })?;
        let spec = self.evaluation_spec(&description["model"])?;
        write_whole(&folder.join("evaluate.yaml"), |file| {
            Ok(file.write_all(spec.as_bytes())?)
        })?;
        Ok(exported)
    }

    /// States that share a group or a text stay on one side.
    fn hold_out(&self, states: &[StateRecord], share: f64) -> Result<HashSet<usize>> {
        let mut seen = HashSet::new();
        let mut firsts = Vec::from_iter(states.iter().filter(|state| seen.insert(state.unit)));
        ensure!(
            firsts.len() > 1,
            "the states are all one group or one text, so none can be held out; add others"
        );
        self.seed
            .of("held out")
            .shuffle(&mut firsts, |state| state.id.clone());
        let count = ((share * firsts.len() as f64).round() as usize).clamp(1, firsts.len() - 1);
        Ok(firsts[..count].iter().map(|state| state.unit).collect())
    }

    /// One line for each distinct prompt that any cell asks about `states`.
    fn write_lessons(
        &self,
        path: &Path,
        states: &[&StateRecord],
        target: &impl Fn(&StateRecord, usize) -> Option<Vec<f64>>,
    ) -> Result<SplitSize> {
        // The isolated topologies and `frozen` all show the same prompts.
        let as_shown = |cell: &Cell| {
            if cell.topology.is_isolated() || cell.topology == Arm::FROZEN {
                cell.on(Arm::INDEPENDENT)
            } else {
                cell.clone()
            }
        };
        let cells: IndexSet<Cell> = self
            .cells
            .iter()
            .map(|cell| as_shown(&cell.inference().raw()))
            .collect();
        let mut prompts = 0;
        write_whole(path, |file| {
            for state in states {
                let (row, mut seen) = (&self.rows[state.state.0], HashSet::new());
                let about = || format!("{}: the state {:?}", row.origin, row.id);
                for cell in &cells {
                    let checkpoint = self
                        .checkpoint(cell)
                        .context("the spec has no local model")?;
                    let asked = row.shaped(
                        cell.shaping(self.padding(cell, row).with_context(about)?),
                        self.seed,
                    )?;
                    let question_at = |place| {
                        asked
                            .targets
                            .iter()
                            .find(|(_, at)| **at == place)
                            .map(|(own, _)| *own)
                    };
                    let settings = cell.settings(self.spec.wording(&cell.wording));
                    let lessons = checkpoint.lessons(&asked.request, &settings, |at| {
                        target(state, question_at(at)?)
                    });
                    for (place, lesson) in lessons.with_context(about)? {
                        let (id, question) = asked
                            .request
                            .questions()
                            .get_index(place)
                            .context("a lesson is lost")?;
                        if seen.insert(sha256(&(id, &lesson))?) {
                            let options = Vec::from_iter(question.option_names());
                            let line = LessonLine {
                                state_id: &row.id,
                                question_id: id,
                                options,
                                lesson,
                            };
                            writeln!(file, "{}", serde_json::to_string(&line)?)?;
                            prompts += 1;
                        }
                    }
                }
            }
            Ok(())
        })?;
        Ok(SplitSize {
            states: states.len(),
            prompts,
        })
    }

    /// The study's spec on the held-out states alone, without and with the adapter that the recipe
    /// saves beside it.
    fn evaluation_spec(&self, model: &Value) -> Result<String> {
        let own = self.spec.recorded()?;
        let mut spec = json!({"name": format!("{}-tuned", self.spec.name), "model": model, "dataset": HELD_OUT_STATES});
        for key in [
            "seed",
            "device",
            "time_cached",
            "companions",
            "wordings",
            "sweep",
        ]
        .into_iter()
        .filter(|key| !own[key].is_null())
        {
            spec[key] = own[key].clone();
        }
        spec["timed_states"] = 0.into();
        if let Some(axes) = spec["sweep"].as_object_mut() {
            let moved = Vec::from_iter(
                self.spec
                    .sweep
                    .moved()
                    .map(|axis| axis.name())
                    .chain(["include", "exclude"]),
            );
            axes.retain(|axis, _| moved.contains(&axis.as_str()));
            axes.insert("adapter".to_owned(), json!(["none", "./adapter"]));
        }
        Ok(serde_yaml::to_string(&serde_yaml::from_str::<
            serde_yaml::Value,
        >(&spec.to_string())?)?)
    }
}

/// A row as a log of wire requests holds it.
fn logged(row: &Row) -> Value {
    let questions = row.request.questions().iter().zip(&row.expected);
    let expected = questions.filter_map(|((id, question), expected)| {
        Some((id, &*question.options()[(*expected)?].name))
    });
    let mut line = row.request.to_wire();
    line["id"] = json!(row.id);
    line["group"] = json!(row.group);
    line["expected"] = expected.collect();
    line
}
