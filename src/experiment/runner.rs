//! Measures whatever a run folder still lacks, one model at a time.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::client::{self, Client};
use super::ledger::Ledger;
use super::meter::Meter;
use super::progress::Progress;
use super::steps::{Step, Steps};
use super::{OtherRun, Study, folder};
use crate::decider::SelfTest;
use crate::engine::Device;
use crate::record::{Entry, Hold, Load, Manifest};
use crate::spec::Reference;

impl Study {
    /// Runs the study in `folder`, or resumes it. `command` is recorded as the way to repeat it.
    /// Until the result is dropped, no other run can take the folder.
    pub fn run(&self, folder: &Path, other: OtherRun, command: String) -> Result<Hold> {
        let mut stages = self.steps()?;
        let (journal, manifest) = folder::claim(folder, self.manifest(command, self.self_test()?)?, other)?;
        let by_tree = self.spec.reference == Reference::Tree;
        let watched = stages.iter().filter(|_| by_tree).flat_map(|steps| steps.stage.twins());
        let ledger = Ledger::open(self, folder, journal, watched.flatten())?;
        if ledger.requests() > 0 {
            eprintln!("resuming {}: {} of {} requests are done", folder.display(), ledger.requests(), self.requests());
        }

        let done = stages.iter().flat_map(Steps::iter).filter(|step| !ledger.lacks(step));
        let mut progress = Progress::new(self.requests(), done.map(|step| step.flops).sum());
        for list in stages.iter_mut().flat_map(|steps| [&mut steps.timed, &mut steps.untimed]) {
            list.retain(|step| ledger.lacks(step));
            progress.add(list);
        }
        let mut runner = Runner { study: self, folder, manifest, ledger, progress };
        stages.into_iter().try_for_each(|steps| runner.run_stage(steps))?;
        runner.ledger.into_hold()
    }

    fn self_test(&self) -> Result<Option<SelfTest>> {
        let device = self.backend.device;
        if device == Device::Cpu {
            return Ok(None);
        }
        let test = SelfTest::run(device)?;
        ensure!(
            test.passed(),
            "{device} gives wrong logits on the built-in test models; see `isolab doctor`, or use --set device=cpu"
        );
        Ok(Some(test))
    }
}

/// What answers a stage's steps.
enum Answerer<'a> {
    Local(Box<Meter<'a>>),
    Remote(Box<Client<'a>>),
}

struct Runner<'a> {
    study: &'a Study,
    folder: &'a Path,
    manifest: Manifest,
    ledger: Ledger,
    progress: Progress,
}

impl<'a> Runner<'a> {
    fn run_stage(&mut self, Steps { stage, timed, mut untimed }: Steps) -> Result<()> {
        let mut meter = None;
        self.run_steps(&timed, &mut meter)?;
        if self.study.spec.reference == Reference::Tree && !untimed.is_empty() {
            // A shard may hold no timed state. It then goes by the kernels' promise, which the merged run tests.
            if !self.study.backend.is_exact() {
                self.warn_of_reference("is not exact on this device");
            } else if !self.ledger.tree_is_exact(&stage) {
                self.warn_of_reference("drifted on the timed states");
                self.progress.remove(&untimed);
                untimed = self.study.untimed_steps(&stage, false)?;
                untimed.retain(|step| self.ledger.lacks(step));
                self.progress.add(&untimed);
            }
        }
        self.run_steps(&untimed, &mut meter)
    }

    fn warn_of_reference(&self, why: &str) {
        self.progress.say(&format!(
            "warning: tree {why}, so it cannot be the reference; \
             the other states run independent prompts, which takes longer"
        ));
    }

    /// Loads the weights only when a step needs them, so that a finished run loads none.
    fn run_steps(&mut self, steps: &[Step], meter: &mut Option<Answerer<'a>>) -> Result<()> {
        for step in steps {
            let meter = match meter {
                Some(meter) => meter,
                None => meter.insert(self.load(step)?),
            };
            let (row, started) = (&self.study.rows[step.state.0], Instant::now());
            let place = || format!("{}: the state {:?} under {}", row.origin, row.id, step.job.cell.topology);
            let measurements = match meter {
                Answerer::Local(meter) => meter.measure(step),
                Answerer::Remote(client) => client.measure(step),
            };
            if let Answerer::Remote(client) = meter {
                client.responders(step).try_for_each(|responder| self.ledger.record(Entry::Responder(responder)))?;
            }
            for measurement in measurements.with_context(place)? {
                self.ledger.record(Entry::Measurement(measurement))?;
            }
            self.progress.advance(step, started.elapsed(), self.ledger.requests());
        }
        Ok(())
    }

    fn load(&mut self, first: &Step) -> Result<Answerer<'a>> {
        let cell = &first.job.cell;
        if let Some(remote) = client::connect(&self.study.spec, &cell.model)? {
            return Ok(Answerer::Remote(Box::new(Client::new(self.study, remote))));
        }
        self.progress.say(&format!("loading {} in {} on {}", cell.model, cell.precision, self.study.backend.device));
        let (meter, load) =
            Meter::load(self.study, first, self.folder).with_context(|| format!("cannot run {}", cell.model))?;
        let model = self.manifest.cells[first.job.serves[0][0].0].model.clone();
        self.ledger.record(Entry::Load(Load { model, ..load }))?;
        Ok(Answerer::Local(Box::new(meter)))
    }
}
