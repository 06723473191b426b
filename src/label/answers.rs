//! The answers so far, in a journal beside the output.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::dataset::Shaped;
use crate::decider::Outcome;
use crate::decision::{Kind, Verdict, YES};
use crate::record::JournalWriter;

/// One row's answers by question id, or why it has none.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RowAnswers {
    pub answers: IndexMap<String, LabelledAnswer>,
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LabelledAnswer {
    pub option: String,
    pub probability: f64,
    /// The probability of Yes, for a yes/no question.
    pub yes: Option<f64>,
    pub verdict: Option<Verdict>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum AnswerLine {
    /// The first line.
    Key(String),
    /// With its place, from 0.
    Row(usize, RowAnswers),
}

impl RowAnswers {
    pub fn of(asked: &Shaped, outcome: &Outcome) -> Self {
        let answers = asked.targets.values().filter_map(|&place| {
            let ((id, question), decision) = (
                asked.request.questions().get_index(place)?,
                &outcome.decisions[place],
            );
            let found = &decision.distribution;
            let answer = LabelledAnswer {
                option: question.options()[found.selected()].name.clone(),
                probability: found.top(),
                yes: (question.kind() == Kind::Noul).then(|| found.probabilities()[YES]),
                verdict: decision.verdict,
            };
            (!decision.unparsed).then(|| (id.clone(), answer))
        });
        Self {
            answers: answers.collect(),
            error: None,
        }
    }

    pub fn failed(why: String) -> Self {
        Self {
            error: Some(why),
            ..Self::default()
        }
    }
}

/// Keeps other processes from labelling into the same file, for as long as it lives.
pub struct AnswerJournal {
    folder: PathBuf,
    writer: JournalWriter,
    /// How many rows it holds, from the table's first on.
    pub rows: usize,
}

impl AnswerJournal {
    /// Starts the journal of `output`, or takes up one with the same `key`. What follows a damaged
    /// line is asked again.
    pub fn open(output: &Path, key: &str) -> Result<Self> {
        let folder = output.with_added_extension("partial");
        let mut writer = JournalWriter::lock(&folder)?;
        let (mut stored_key, mut rows, mut lines) = (None, 0, 0);
        let damaged = writer.replay(|line| {
            match line {
                AnswerLine::Key(found) if lines == 0 => stored_key = Some(found),
                AnswerLine::Row(place, _)
                    if place == rows && lines == rows + 1 && stored_key.is_some() =>
                {
                    rows += 1
                }
                _ => {}
            }
            lines += 1;
        })?;
        match stored_key {
            None => writer.rewrite([Ok(AnswerLine::Key(key.to_owned()))])?,
            Some(stored) if stored != key => bail!(
                "{} holds answers for another table, model, set-up or device; delete it to start \
                 again, or choose another --out",
                folder.display()
            ),
            Some(_) if lines > rows + 1 || !damaged.is_empty() => {
                writer.rewrite(writer.entries::<AnswerLine>()?.take(rows + 1))?
            }
            Some(_) => {}
        }
        Ok(Self {
            folder,
            writer,
            rows,
        })
    }

    pub fn append(&mut self, answers: RowAnswers) -> Result<()> {
        self.writer.append(&AnswerLine::Row(self.rows, answers))?;
        self.rows += 1;
        Ok(())
    }

    pub fn entries(&self) -> Result<impl Iterator<Item = Result<RowAnswers>> + use<>> {
        let lines = self.writer.entries::<AnswerLine>()?.skip(1).enumerate();
        Ok(lines.map(|(expected, line)| match line? {
            AnswerLine::Row(place, answers) if place == expected => Ok(answers),
            _ => bail!("an answer was damaged on the disk; the same command asks for it again"),
        }))
    }

    pub fn first_error_if_all_failed(&self) -> Result<Option<String>> {
        let mut first = None;
        for row in self.entries()? {
            let Some(why) = row?.error else {
                return Ok(None);
            };
            first.get_or_insert(why);
        }
        Ok(first)
    }

    pub fn remove(self) -> Result<()> {
        self.writer.remove()?;
        fs::remove_dir(&self.folder)
            .with_context(|| format!("cannot remove {}", self.folder.display()))
    }
}
