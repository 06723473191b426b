//! What changes in a spec that measures a server in place of a local model.

use std::time::Duration;

use anyhow::Result;

use super::values::List;
use super::{Arm, Source, Spec};
use crate::decider::{Capabilities, DEFAULT_MODEL};

impl Spec {
    /// What can be done with whatever the spec measures.
    pub fn capabilities(&self) -> Capabilities {
        Capabilities::of(self.endpoint.as_deref())
    }

    /// Fills in the defaults that depend on `endpoint`, and refuses what cannot apply with it or
    /// without it.
    pub(super) fn settle_endpoint(&mut self, source: &Source) -> Result<()> {
        let (written, local) = (
            source.parse::<serde_yaml::Value>()?,
            self.endpoint.is_none(),
        );
        if local && self.model.is_empty() {
            return Err(source.error(".", "the key \"model\" is missing; add it"));
        }
        if local && self.timeout.is_some() {
            return Err(source.error(
                "timeout",
                "it applies to an endpoint; add one, or take this out",
            ));
        }
        if local
            && self
                .sweep
                .topology
                .iter()
                .any(|layout| layout.arm == Arm::Together)
        {
            return Err(source.error(
                "sweep.topology",
                "together is a way to ask a server; add an endpoint",
            ));
        }
        if local {
            return Ok(());
        }
        if self.timeout.is_some_and(|seconds| {
            !Duration::try_from_secs_f64(seconds).is_ok_and(|time| !time.is_zero())
        }) {
            return Err(source.error("timeout", "give a number of seconds above 0"));
        }
        let keys = [
            "adapter",
            "tokenizer",
            "device",
            "wordings",
            "profile",
            "reference",
        ]
        .into_iter();
        let axes = self
            .sweep
            .moved()
            .filter(|axis| axis.declaration().needs_model());
        let keys = keys
            .filter(|key| !written[key].is_null())
            .map(str::to_owned);
        if let Some(key) = keys
            .chain(axes.map(|axis| format!("sweep.{}", axis.name())))
            .next()
        {
            return Err(source.error(
                &key,
                "it needs a local model; take it out, or take out the endpoint",
            ));
        }
        if self.model.is_empty() {
            self.model = List::of(DEFAULT_MODEL.to_owned());
        }
        if written["sweep"]["topology"].is_null() {
            self.sweep.topology = List::of(Arm::INDEPENDENT.into()).and(Arm::Together.into());
        }
        match self
            .sweep
            .topology
            .iter()
            .find(|layout| ![Arm::INDEPENDENT, Arm::Together].contains(&layout.arm))
        {
            Some(layout) => {
                let why = format!(
                    "a client cannot choose {}; a server is asked independent or together",
                    layout.arm
                );
                Err(source.error("sweep.topology", why))
            }
            None => Ok(()),
        }
    }
}
