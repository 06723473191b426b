//! What changes in a spec that measures a server in place of a local model.

use std::time::Duration;

use anyhow::Result;

use super::axis::Needs;
use super::values::List;
use super::{Arm, Axis, Source, Spec};
use crate::decider::{Api, Capabilities, DEFAULT_MODEL, Endpoint};

impl Axis {
    /// Why it cannot be set for a server that speaks `api`, if it cannot.
    pub fn refusal_for(self, api: Api) -> Option<&'static str> {
        refusal(self.declaration().needs(), api)
    }
}

fn refusal(needs: Needs, api: Api) -> Option<&'static str> {
    match needs {
        Needs::Model => Some("it needs a local model; take it out, or take out the endpoint"),
        Needs::Prompts if !api.is_engine() => Some(
            "it needs a local model, or an engine's server; take it out, or name the engine as the api",
        ),
        _ => None,
    }
}

impl Spec {
    /// What the spec's server speaks, if it has one.
    pub fn server_api(&self) -> Option<Api> {
        self.endpoint.as_ref().map(|_| self.api)
    }

    /// What can be done with whatever the spec measures.
    pub fn capabilities(&self) -> Capabilities {
        Capabilities::of(self.server_api())
    }

    pub fn server(&self) -> Option<Endpoint> {
        Some(Endpoint {
            url: self.endpoint.clone()?,
            api: self.api,
            timeout: self.timeout.map(Duration::from_secs_f64),
            quotes: self.keep_text,
        })
    }

    /// Fills in the defaults that depend on `endpoint`, and refuses what cannot apply with it or
    /// without it.
    pub(super) fn settle_endpoint(&mut self, source: &Source) -> Result<()> {
        let written = source.parse::<serde_yaml::Value>()?;
        match self.server_api() {
            None => self.check_local(source, &written)?,
            Some(api) => {
                self.check_server(source, &written, api)?;
                self.name_model(source)?;
                if written["sweep"]["topology"].is_null() {
                    self.sweep.topology =
                        Vec::from_iter(usual_arms(api).iter().map(|&arm| arm.into())).into();
                }
            }
        }
        for layout in self.sweep.topology.iter() {
            let suits = layout.arm.check_suits(self.server_api());
            suits.map_err(|why| source.error("sweep.topology", why))?;
        }
        let is_concurrent = self
            .sweep
            .topology
            .iter()
            .any(|layout| layout.arm == Arm::Concurrent);
        if Axis::Concurrency.is_swept(&self.sweep) && !is_concurrent {
            let why = "it applies to the topology concurrent; add that, or take this out";
            return Err(source.error("sweep.concurrency", why));
        }
        Ok(())
    }

    fn check_local(&self, source: &Source, written: &serde_yaml::Value) -> Result<()> {
        if let Some(key) = ["api", "timeout"]
            .into_iter()
            .find(|key| !written[key].is_null())
        {
            return Err(source.error(key, "it applies to an endpoint; add one, or take this out"));
        }
        if self.model.is_empty() {
            return Err(source.error(".", "the key \"model\" is missing; add it"));
        }
        Ok(())
    }

    fn check_server(&self, source: &Source, written: &serde_yaml::Value, api: Api) -> Result<()> {
        let is_time =
            |seconds| Duration::try_from_secs_f64(seconds).is_ok_and(|time| !time.is_zero());
        if !self.timeout.is_none_or(is_time) {
            return Err(source.error("timeout", "give a number of seconds above 0"));
        }
        let keys = [
            ("adapter", Needs::Model),
            ("device", Needs::Model),
            ("mmproj", Needs::Model),
            ("reference", Needs::Model),
            ("tokenizer", Needs::Prompts),
            ("wordings", Needs::Prompts),
            ("profile", Needs::Prompts),
        ];
        let keys = keys.into_iter().filter(|(key, _)| !written[key].is_null());
        let keys = keys.map(|(key, needs)| (key.to_owned(), needs));
        let axes = self
            .sweep
            .moved()
            .map(|axis| (format!("sweep.{}", axis.name()), axis.declaration().needs()));
        let rechecks = self
            .sweep
            .topology
            .iter()
            .filter(|layout| layout.parameters.recheck.is_some());
        let rechecks = rechecks.map(|_| ("sweep.topology".to_owned(), Needs::Model));
        for (key, needs) in keys.chain(axes).chain(rechecks) {
            if let Some(why) = refusal(needs, api) {
                return Err(source.error(&key, why));
            }
        }
        Ok(())
    }

    fn name_model(&mut self, source: &Source) -> Result<()> {
        if !self.model.is_empty() {
            return Ok(());
        }
        let name = match &self.tokenizer {
            Some(tokenizer) => tokenizer,
            None if !self.api.is_engine() => DEFAULT_MODEL,
            None => {
                let why = "isolab writes the prompts for this api; add `tokenizer` with the hub id, \
                           folder or .gguf file of the model that is served";
                return Err(source.error("api", why));
            }
        };
        self.model = List::of(name.to_owned());
        Ok(())
    }
}

/// Where the cache cannot be switched, `cached` would send the very requests of `independent`.
fn usual_arms(api: Api) -> &'static [Arm] {
    match (api.is_engine(), api.controls_cache()) {
        (false, _) => &[Arm::INDEPENDENT, Arm::Together],
        (true, false) => &[Arm::INDEPENDENT, Arm::Concurrent],
        (true, true) => &[Arm::INDEPENDENT, Arm::Cached, Arm::Concurrent],
    }
}
