//! Finds the states about which some prompt is over its model's context.

use anyhow::{Result, anyhow, ensure};

use super::Study;
use super::schedule::Stage;
use crate::{Error, observer};

/// How many states a message names.
const LISTED: usize = 50;

/// Whether `error` says that a prompt is over the context.
pub fn is_too_long(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::TooLong { .. }))
}

impl Study {
    /// The place of each such state, with the error of one of its requests.
    fn too_long_states(&self) -> Vec<(usize, anyhow::Error)> {
        let stages = Stage::all(&self.cells);
        let refusal = |state: usize| {
            let mut errors = stages
                .iter()
                .filter_map(|stage| self.round(stage.timed_jobs(), state, false).err());
            Some((state, errors.find(is_too_long)?))
        };
        (0..self.rows.len()).filter_map(refusal).collect()
    }

    /// `first` with every other state that is too long, so that the user does not meet them one by
    /// one.
    pub(super) fn with_all_too_long(&self, first: anyhow::Error) -> anyhow::Error {
        let states = self.too_long_states();
        let name = |(state, _): &(usize, _)| {
            format!("{:?} ({})", self.rows[*state].id, self.rows[*state].origin)
        };
        let mut names = Vec::from_iter(states.iter().take(LISTED).map(name));
        names
            .extend((states.len() > LISTED).then(|| format!("and {} more", states.len() - LISTED)));
        let all = match states.len() {
            0 | 1 => "To leave it out".to_owned(),
            count => format!(
                "In all, {count} states are too long: {}. To leave them out",
                names.join(", ")
            ),
        };
        anyhow!("{first:#}. {all}, add `too_long: skip` to the spec")
    }

    pub(super) fn leave_out_too_long(&mut self) -> Result<()> {
        let states = self.too_long_states();
        let (left_out, drawn) = (states.len(), self.rows.len());
        if let Some((_, first)) = states.first() {
            ensure!(
                left_out < drawn,
                "every state is too long, the first so: {first:#}"
            );
            observer::notice(format!(
                "{left_out} of {drawn} states are over the context, and are left out"
            ));
        }
        self.too_long = states
            .iter()
            .map(|&(state, _)| self.rows[state].id.clone())
            .collect();
        states
            .iter()
            .rev()
            .for_each(|&(state, _)| drop(self.rows.remove(state)));
        self.timed_states = self.timed_states.min(self.rows.len());
        Ok(())
    }
}
