//! Gives a table back with each question's answer beside each row.
//!
//! The table is checked, asked and written out in separate passes, and is never whole in memory.
//! Answers wait in a journal beside the output until all are there, so a kill loses nothing and
//! never leaves half a file.

mod answers;
mod output;
mod parquet_copy;
mod survey;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use answers::{AnswerJournal, RowAnswers};
use anyhow::{Result, bail};
use output::TableWriter;
use serde_json::json;
use survey::Survey;

use crate::dataset::{Mapping, Row, Seed, Shaping, sha256};
use crate::decider::{Backend, Decider, NUMERICS_VERSION, Recipe, Subject};
use crate::decision::{Decision, Question};
use crate::engine::{Device, Precision};
use crate::{Error, Progress, Unit, observer};

/// What is asked of each row, and of whom.
pub struct Labeller {
    pub mapping: Mapping,
    /// Asked before each row's own questions, as they were in the run.
    pub companions: Arc<[Question]>,
    pub subject: Subject,
    pub recipe: Recipe,
    pub precision: Precision,
    pub device: Device,
}

/// Where the labelled table goes.
pub struct Destination<'a> {
    pub path: &'a Path,
    /// What the names of the new columns start with.
    pub prefix: &'a str,
    pub may_overwrite: bool,
}

#[derive(Default)]
pub struct LabelCounts {
    pub rows: usize,
    /// The rows that have an error in place of answers, and the first one's.
    pub unanswered: usize,
    pub first_error: Option<String>,
    pub acted: usize,
    pub escalated: usize,
}

impl Labeller {
    pub fn label(&self, table: &Path, destination: &Destination) -> Result<LabelCounts> {
        let output = TableWriter::new(table, destination)?;
        let stream = self.mapping.stream(table, !output.copies_parquet())?;
        let survey = Survey::of(&stream, &self.mapping, table)?;
        let columns = output.columns(&survey, self.recipe.profile.is_some())?;

        let mut journal = AnswerJournal::open(destination.path, &self.key(&survey)?)?;
        let done = journal.rows;
        if done > 0 {
            observer::notice(format!("resuming: {done} of {} rows are done", survey.rows));
        }
        if done < survey.rows {
            let (factory, mut recipe) = (
                self.subject.load(self.precision, self.device)?,
                self.recipe.clone(),
            );
            factory.prepare_for_many(&mut recipe)?;
            let decider = factory.decider(&recipe);
            let (clock, mut place) = (Instant::now(), 0);
            stream.for_each(|record| {
                place += 1;
                if place > done {
                    journal.append(self.answer(&*decider, &record.cells, table)?)?;
                    let rows_left = survey.rows.saturating_sub(place) as f64;
                    let remaining =
                        Some(clock.elapsed().mul_f64(rows_left / (place - done) as f64));
                    let progress =
                        Progress::new("label", Unit::Rows, place as u64, survey.rows as u64);
                    observer::progress(Progress {
                        remaining,
                        ..progress
                    });
                }
                Ok(())
            })?;
        }
        let is_unchanged = Survey::of(&stream, &self.mapping, table)?.hash == survey.hash;
        if !is_unchanged {
            journal.remove()?;
            bail!(
                "{} changed while it was labelled; run the command again",
                table.display()
            );
        }
        if let Some(why) = journal.first_error_if_all_failed()? {
            journal.remove()?;
            bail!(
                "no row of {} got an answer; for the first, {why}",
                table.display()
            );
        }
        let counts = output.write(&stream, &columns, journal.entries()?)?;
        journal.remove()?;
        Ok(counts)
    }

    /// A row that cannot be asked, or is over the context, is marked.
    fn answer(
        &self,
        decider: &dyn Decider,
        cells: &serde_json::Value,
        table: &Path,
    ) -> Result<RowAnswers> {
        let request = match self.mapping.request(cells, table.parent().unwrap_or(table)) {
            Ok(request) => request,
            Err(why) => return Ok(RowAnswers::failed(format!("{why:#}"))),
        };
        let nothing_expected = vec![None; request.questions().len()];
        let row = Row::new(String::new(), String::new(), request, nothing_expected);
        let row = Row {
            companions: self.companions.clone(),
            ..row
        };
        let asked = row.shaped(Shaping::default(), Seed::new(0))?;
        match decider.decide(&asked.request) {
            // A profile escalates such an answer by itself.
            Ok(outcome)
                if self.recipe.profile.is_none()
                    && outcome.decisions.iter().any(Decision::is_in_doubt) =>
            {
                Ok(RowAnswers::failed(
                    "the server left labels out of its list, and they could change an answer"
                        .to_owned(),
                ))
            }
            Ok(outcome) => Ok(RowAnswers::of(&asked, &outcome)),
            Err(why @ (Error::TooLong { .. } | Error::Request(_) | Error::Failed(_))) => {
                Ok(RowAnswers::failed(why.to_string()))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// A hash of everything that decides the answers.
    fn key(&self, survey: &Survey) -> Result<String> {
        let Recipe {
            settings,
            generates,
            debias,
            profile,
            recheck,
            ..
        } = &self.recipe;
        let subject = match &self.subject {
            Subject::Model(checkpoint) => json!([
                self.subject.fingerprint(true)?,
                checkpoint.resolve(self.precision)
            ]),
            Subject::Engine(deployment) => json!([
                deployment.base_url(),
                deployment.fingerprint(),
                format!("{:?}", self.recipe.delivery)
            ]),
            Subject::Server(remote) => json!([remote.base_url(), remote.model()]),
        };
        let Backend {
            device, kernels, ..
        } = Backend::open(self.device)?;
        let companions = Vec::from_iter(self.companions.iter().map(Question::to_wire));
        let recipe = json!([format!("{settings:?}"), generates, debias, profile, recheck]);
        Ok(sha256(&json!([
            survey.hash,
            companions,
            subject,
            recipe,
            device,
            kernels,
            NUMERICS_VERSION
        ]))?)
    }
}
