//! Measures whatever a run folder still lacks, one model at a time.

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::client::{self, Client};
use super::due::Due;
use super::ledger::Ledger;
use super::meter::Meter;
use super::progress::Tracker;
use super::schedule::Stage;
use super::settle::Watch;
use super::steps::{Step, Steps};
use super::{OtherRun, Study, folder};
use crate::observer;
use crate::decider::SelfTest;
use crate::engine::Device;
use crate::record::{CellId, Entry, Hold, Load, Manifest, Measurement};
use crate::results::{Repeating, Run};
use crate::spec::{Reference, Stop};

impl Study {
    /// Runs the study in `folder`, or resumes or extends it. `command` is recorded as the way to repeat it.
    /// Until the result is dropped, no other run can take the folder.
    pub fn run(&self, folder: &Path, other: OtherRun, command: String) -> Result<Hold> {
        let stages = self.steps()?;
        let (journal, manifest) = folder::claim(folder, self.manifest(command, self.self_test()?)?, other, Some(self))?;
        let by_tree = self.spec.reference == Reference::Tree;
        let watched = stages.iter().filter(|_| by_tree).flat_map(|steps| steps.stage.twins());
        let ledger = Ledger::open(self, folder, journal, watched.flatten())?;
        if ledger.requests() > 0 {
            let (done, at_most) = (ledger.requests(), if self.spec.stop == Stop::Settled { "at most " } else { "" });
            observer::notice(format!("resuming {}: {done} of {at_most}{} requests are done", folder.display(), self.requests()));
        }

        let left = |steps: &Steps| {
            Due { stage: &steps.stage, manifest: &manifest, ledger: &ledger, gates: &self.gates }.flops(steps.iter())
        };
        let left: Vec<f64> = stages.iter().map(left).collect();
        let later_flops: f64 = left.iter().sum();
        let all_flops: f64 = stages.iter().flat_map(Steps::iter).map(|step| step.flops).sum();
        let progress = Tracker::new(&manifest.name, ledger.requests(), all_flops - later_flops);
        let watch = Watch::of(&manifest, &self.gates, ledger.entries()?)?;
        let mut runner = Runner { study: self, folder, manifest, ledger, progress, watch, answerer: None, later_flops };
        for (steps, flops) in stages.into_iter().zip(left) {
            runner.later_flops -= flops;
            runner.run_stage(steps)?;
        }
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
    progress: Tracker,
    watch: Option<Watch>,
    /// Loaded only when a step needs it, so that a finished run loads no weights.
    answerer: Option<Answerer<'a>>,
    /// What the stages after this one have to do.
    later_flops: f64,
}

impl<'a> Runner<'a> {
    fn run_stage(&mut self, Steps { stage, timed, mut untimed }: Steps) -> Result<()> {
        self.run_states(&stage, &timed, &untimed)?;
        if self.study.spec.reference == Reference::Tree && !untimed.is_empty() {
            // A shard may hold no timed state. It then goes by the kernels' promise, which the merged run tests.
            if !self.study.backend.is_exact() {
                self.warn_of_reference("is not exact on this device");
            } else if !self.ledger.tree_is_exact(&stage) {
                self.warn_of_reference("drifted on the timed states");
                untimed = self.study.untimed_steps(&stage, false)?;
            }
        }
        self.run_states(&stage, &untimed, &[])?;
        self.repeat(&stage, &timed)?;
        self.answerer = None;
        Ok(())
    }

    fn due<'s>(&'s self, stage: &'s Stage) -> Due<'s> {
        Due { stage, manifest: &self.manifest, ledger: &self.ledger, gates: &self.study.gates }
    }

    /// Runs what is due of `steps`, state by state. `after` is what the stage has to do then.
    fn run_states(&mut self, stage: &Stage, steps: &[Step], after: &[Step]) -> Result<()> {
        let (mut rest, mut is_planned) = (steps, false);
        for of_state in steps.chunk_by(|a, b| a.state == b.state) {
            if !is_planned {
                let flops = self.due(stage).flops(rest.iter().chain(after));
                self.progress.expect(self.manifest.requests(), flops + self.later_flops);
            }
            for round in of_state.chunk_by(|a, b| a.repeat == b.repeat) {
                self.due(stage).of_round(round).iter().try_for_each(|step| self.run_step(step).map(drop))?;
            }
            rest = &rest[of_state.len()..];
            is_planned = !self.stop_what_is_settled(stage, of_state[0].state.0 + 1)?;
        }
        Ok(())
    }

    /// Says whether any cell stopped.
    fn stop_what_is_settled(&mut self, stage: &Stage, states: usize) -> Result<bool> {
        let look = self.watch.as_mut().map(|watch| watch.look(stage, states, &self.manifest.stopped));
        let Some(look) = look.transpose()?.flatten() else { return Ok(false) };
        look.news.iter().for_each(observer::notice);
        self.progress.watch(look.open);
        if look.stopped.is_empty() {
            return Ok(false);
        }
        self.manifest.stopped.extend(look.stopped);
        self.manifest.write(self.folder).map(|()| true)
    }

    /// Under `repeats: auto`, times the stage's requests again until no speedup is open.
    fn repeat(&mut self, stage: &Stage, timed: &[Step]) -> Result<()> {
        if self.manifest.repeat_seconds.is_none() {
            return Ok(());
        }
        let own: HashSet<CellId> = stage.groups().flatten().copied().collect();
        let mut run = Run::live(self.manifest.clone(), self.ledger.entries()?)?;
        for repeat in 1..Repeating::MAX_ROUNDS {
            let (mut unsure, mut seconds_left) = (HashSet::new(), 0.0_f64);
            for (cell, standing) in run.repeating().into_iter().filter(|(cell, _)| own.contains(cell)) {
                if let Repeating::Open(seconds) = standing {
                    unsure.insert(cell);
                    seconds_left = seconds_left.max(seconds);
                }
            }
            if unsure.is_empty() {
                break;
            } else if repeat == 1 {
                let (percent, time) = (100.0 * Repeating::REACH, seconds_left.ceil());
                observer::notice(format!("repeating until speedups are known to {percent}%, for at most {time} s"));
            }
            for of_state in timed.chunk_by(|a, b| a.state == b.state) {
                if seconds_left <= 0.0 {
                    break;
                }
                for step in self.due(stage).of_repeat(of_state, repeat, &unsure) {
                    for row in self.run_step(&step)? {
                        // A server that fails would spend money and none of the seconds.
                        let Some(timing) = row.timing else { return Ok(()) };
                        seconds_left -= timing.cold.latency_ms() / 1000.0;
                        run.extend(Entry::Retiming(row))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn warn_of_reference(&self, why: &str) {
        observer::notice(format!(
            "warning: tree {why}, so it cannot be the reference; \
             the other states run independent prompts, which takes longer"
        ));
    }

    /// Gives what it recorded.
    fn run_step(&mut self, step: &Step) -> Result<Vec<Measurement>> {
        let mut answerer = self.answerer.take().map_or_else(|| self.load(step), Ok)?;
        let (row, started) = (&self.study.rows[step.state.0], Instant::now());
        let measurements = match &mut answerer {
            Answerer::Local(meter) => meter.measure(step),
            Answerer::Remote(client) => client.measure(step),
        };
        if let Answerer::Remote(client) = &answerer {
            client.responders(step).try_for_each(|responder| self.record(Entry::Responder(responder)))?;
        }
        self.answerer = Some(answerer);
        let place = || format!("{}: the state {:?} under {}", row.origin, row.id, step.job.cell.topology);
        let mut measurements = measurements.with_context(place)?;
        let before = self.ledger.requests();
        let entry = if step.is_retiming { Entry::Retiming } else { Entry::Measurement };
        for measurement in &mut measurements {
            measurement.sitting = if step.timed { self.ledger.sitting } else { 0 };
            self.record(entry(measurement.clone()))?;
        }
        self.progress.advance(step, started.elapsed(), self.ledger.requests() - before);
        Ok(measurements)
    }

    fn record(&mut self, entry: Entry) -> Result<()> {
        self.ledger.record(&entry)?;
        self.watch.as_mut().map_or(Ok(()), |watch| watch.note(entry))
    }

    fn load(&mut self, first: &Step) -> Result<Answerer<'a>> {
        let cell = &first.job.cell;
        if let Some(remote) = client::connect(&self.study.spec, &cell.model)? {
            return Ok(Answerer::Remote(Box::new(Client::new(self.study, remote))));
        }
        observer::notice(format!("loading {} in {} on {}", cell.model, cell.precision, self.study.backend.device));
        let (meter, load) =
            Meter::load(self.study, first, self.folder).with_context(|| format!("cannot run {}", cell.model))?;
        let model = self.manifest.cells[first.cell().0].model.clone();
        self.record(Entry::Load(Load { model, ..load }))?;
        Ok(Answerer::Local(Box::new(meter)))
    }
}
