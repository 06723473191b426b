//! Grades one attempt by JevBench's rules.

use crate::decision::Kind;
use crate::record::{Answer, Attempt, QuestionRecord, Scores, StateRecord, TaskRecord, Valid};
use crate::results::Run;

/// A task and how it went.
pub struct GradedTask<'a> {
    pub state: &'a StateRecord,
    pub task: &'a TaskRecord,
    pub question: &'a QuestionRecord,
    pub attempt: Option<&'a Attempt>,
    /// From a local model, in the order of the options.
    pub log_scores: Option<&'a [f64]>,
    pub label_mass: Option<f64>,
    /// Set if the attempt gave a valid distribution.
    pub valid: Option<Valid>,
    /// Why the probabilities that it gave are none.
    pub schema_error: Option<String>,
}

impl<'a> GradedTask<'a> {
    /// None if the state's line of the journal is lost.
    pub fn new(run: &'a Run, state: &'a StateRecord) -> Option<Self> {
        let (task, question) = (state.task.as_ref()?, state.questions.first()?);
        let measurement = run.attempts.get(&state.state);
        let attempt = measurement.and_then(|measurement| measurement.attempt.as_deref());
        let answer = measurement.and_then(|measurement| measurement.answers.first());
        let log_scores = match answer {
            Some(Answer {
                scores: Scores::Log(scores),
                ..
            }) => Some(&scores[..]),
            _ => None,
        };
        let returned = attempt.and_then(|attempt| attempt.answer.as_ref().ok());
        let (valid, schema_error) = match returned
            .map(|returned| Valid::new(&question.options, returned))
            .transpose()
        {
            Ok(valid) => (valid, None),
            Err(why) => (None, Some(why)),
        };
        let label_mass = answer.and_then(|answer| answer.label_mass);
        Some(Self {
            state,
            task,
            question,
            attempt,
            log_scores,
            label_mass,
            valid,
            schema_error,
        })
    }

    /// The right label. None if there is none, or the task is excluded from scoring.
    pub fn expected(&self) -> Option<&'a str> {
        self.question
            .expected
            .map(|option| self.question.options[option].as_str())
    }

    pub fn is_failed(&self) -> bool {
        self.attempt.is_some_and(|attempt| attempt.answer.is_err())
    }

    /// Why an attempt has no valid distribution.
    pub fn fault(&self) -> Option<&str> {
        self.attempt?
            .answer
            .as_ref()
            .err()
            .or(self.schema_error.as_ref())
            .map(String::as_str)
    }

    /// In the order of the task's options.
    pub fn probabilities(&self) -> Option<Vec<f64>> {
        self.valid.as_ref().map(|valid| {
            self.question
                .options
                .iter()
                .map(|name| valid.probs[name])
                .collect()
        })
    }

    pub fn predicted(&self) -> Option<&str> {
        let is_judged = self.question.expected.is_some() || self.question.kind != Kind::Score;
        self.valid
            .as_ref()
            .filter(|_| is_judged)
            .map(|valid| valid.top().0)
    }

    /// None unless the task is scorable: attempted, and with an answer. A failed or invalid attempt
    /// is wrong.
    pub fn correct(&self) -> Option<bool> {
        self.attempt
            .and(self.expected())
            .map(|answer| self.predicted() == Some(answer))
    }

    /// The top probability and whether it was right, of a scorable task with a valid distribution.
    pub fn confidence(&self) -> Option<(f64, bool)> {
        Some((self.valid.as_ref()?.top().1, self.correct()?))
    }

    pub fn brier(&self) -> Option<f64> {
        let (valid, answer) = (self.valid.as_ref()?, self.expected()?);
        Some(
            valid
                .probs
                .iter()
                .map(|(label, p)| (p - f64::from(label == answer)).powi(2))
                .sum(),
        )
    }

    /// The mean level of a score.
    pub fn ordinal_ev(&self) -> Option<f64> {
        let probabilities = self
            .probabilities()
            .filter(|_| self.question.kind == Kind::Score)?;
        Some(
            probabilities
                .iter()
                .enumerate()
                .map(|(level, p)| level as f64 * p)
                .sum(),
        )
    }

    pub fn ordinal_error(&self) -> Option<f64> {
        Some((self.ordinal_ev()? - self.question.expected? as f64).abs())
    }
}
