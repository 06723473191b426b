//! Measures whatever a run folder still lacks, one model at a time.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};

use super::due::Due;
use super::ledger::Ledger;
use super::meter::Meter;
use super::progress::Tracker;
use super::schedule::Stage;
use super::settle::Watch;
use super::steps::{Step, Steps};
use super::{OtherRun, ServerAdapter, Study, folder, replay};
use crate::decider::SelfTest;
use crate::record::{Entry, Hold, Manifest, Measurement, Responder, hidden};
use crate::spec::{Reference, Stop};
use crate::{cancel, observer};

impl Study {
    /// Runs the study in `folder`, or resumes or extends it. `command` is recorded as the way to
    /// repeat it. Until the result is dropped, no other run can take the folder.
    pub fn run(&self, folder: &Path, other: OtherRun, command: String) -> Result<Hold> {
        let stages = self.steps()?;
        let manifest = self.manifest(command, self.self_test()?)?;
        let mut runner = Runner::open(self, &stages, folder, other, manifest)?;
        let left: Vec<f64> = stages
            .iter()
            .map(|steps| runner.flops_left(steps))
            .collect();
        runner.later_flops = left.iter().sum();
        let all_flops: f64 = stages.iter().map(Steps::flops).sum();
        let tracker = Tracker::new(
            &self.name(),
            runner.ledger.requests(),
            all_flops - runner.later_flops,
        );
        let mut bench = Bench {
            meter: None,
            adapter: None,
            tracker,
        };
        for (steps, flops) in stages.into_iter().zip(left) {
            runner.later_flops -= flops;
            runner.run_stage(&mut bench, steps)?;
            bench.meter = None;
        }
        runner.ledger.into_hold()
    }

    pub(super) fn self_test(&self) -> Result<Option<SelfTest>> {
        Ok(SelfTest::demand(self.backend.device)?)
    }
}

/// What the measuring needs besides a folder. Runs that go side by side share one.
pub struct Bench<'a> {
    /// Loaded only when a step needs it, so that a finished run loads no weights.
    pub meter: Option<Meter>,
    /// Takes the meter's place when JevBench is replayed on a server.
    pub adapter: Option<&'a ServerAdapter>,
    pub tracker: Tracker,
}

/// A study at work in its folder.
pub struct Runner<'a> {
    study: &'a Study,
    folder: &'a Path,
    pub manifest: Manifest,
    pub ledger: Ledger,
    watch: Option<Watch>,
    /// Open once a step of a study with probes has been run.
    hidden_file: Option<hidden::Writer>,
    /// What the stages after this one have to do.
    later_flops: f64,
}

impl<'a> Runner<'a> {
    /// Takes hold of `folder`, and reads what it has of the study so far.
    pub fn open(
        study: &'a Study,
        stages: &[Steps],
        folder: &'a Path,
        other: OtherRun,
        manifest: Manifest,
    ) -> Result<Self> {
        let (journal, manifest) = folder::claim(folder, manifest, other, Some(study))?;
        let by_tree = study.spec.reference == Reference::Tree;
        let watched = stages
            .iter()
            .filter(|_| by_tree)
            .flat_map(|steps| steps.stage.twins());
        let ledger = Ledger::open(study, folder, journal, watched.flatten())?;
        if ledger.requests() > 0 {
            let at_most = if study.spec.stop == Stop::Settled {
                "at most "
            } else {
                ""
            };
            let (done, all) = (ledger.requests(), study.requests());
            observer::notice(format!(
                "resuming {}: {done} of {at_most}{all} requests are done",
                folder.display()
            ));
        }
        let watch = Watch::of(&manifest, &study.gates, ledger.entries()?)?;
        Ok(Self {
            study,
            folder,
            manifest,
            ledger,
            watch,
            hidden_file: None,
            later_flops: 0.0,
        })
    }

    pub fn due<'s>(&'s self, stage: &'s Stage) -> Due<'s> {
        Due {
            stage,
            manifest: &self.manifest,
            ledger: &self.ledger,
            gates: &self.study.gates,
        }
    }

    pub fn flops_left(&self, steps: &Steps) -> f64 {
        self.due(&steps.stage).flops(steps.iter())
    }

    fn run_stage(
        &mut self,
        bench: &mut Bench,
        Steps {
            stage,
            timed,
            mut untimed,
        }: Steps,
    ) -> Result<()> {
        self.run_states(bench, &stage, &timed, &untimed)?;
        if self.study.spec.reference == Reference::Tree && !untimed.is_empty() {
            // A shard may hold no timed state. It then goes by the kernels' promise, which the
            // merged run tests.
            if !self.study.backend.is_exact() {
                warn_of_reference("is not exact on this device");
            } else if !self.ledger.tree_is_exact(&stage) {
                warn_of_reference("drifted on the timed states");
                untimed = self.study.untimed_steps(&stage, false)?;
            }
        }
        self.run_states(bench, &stage, &untimed, &[])?;
        self.repeat_until_known(bench, &stage, &timed)
    }

    /// Runs what is due of `steps`, state by state. `after` is what the stage has to do then.
    fn run_states(
        &mut self,
        bench: &mut Bench,
        stage: &Stage,
        steps: &[Step],
        after: &[Step],
    ) -> Result<()> {
        let (mut rest, mut is_planned) = (steps, false);
        for of_state in steps.chunk_by(|a, b| a.state == b.state) {
            if !is_planned {
                let flops = self.due(stage).flops(rest.iter().chain(after));
                bench
                    .tracker
                    .expect(self.manifest.requests(), flops + self.later_flops);
            }
            for round in of_state.chunk_by(|a, b| a.repeat == b.repeat) {
                for step in self.due(stage).of_round(round) {
                    self.run_step(bench, &step)?;
                }
            }
            rest = &rest[of_state.len()..];
            is_planned =
                !self.stop_what_is_settled(&mut bench.tracker, stage, of_state[0].state.0 + 1)?;
        }
        Ok(())
    }

    /// Says whether any cell stopped.
    fn stop_what_is_settled(
        &mut self,
        tracker: &mut Tracker,
        stage: &Stage,
        states: usize,
    ) -> Result<bool> {
        let look = self
            .watch
            .as_mut()
            .map(|watch| watch.look(stage, states, &self.manifest.stopped));
        let Some(look) = look.transpose()?.flatten() else {
            return Ok(false);
        };
        look.news.iter().for_each(observer::notice);
        tracker.watch(look.open);
        if look.stopped.is_empty() {
            return Ok(false);
        }
        self.manifest.stopped.extend(look.stopped);
        self.manifest.write(self.folder).map(|()| true)
    }

    /// Gives what it recorded.
    pub fn run_step(&mut self, bench: &mut Bench, step: &Step) -> Result<Vec<Measurement>> {
        cancel::check()?;
        let meter = match &mut bench.meter {
            Some(meter) => meter,
            empty => empty.insert(self.load(step)?),
        };
        if self.study.has_probes() && self.hidden_file.is_none() {
            self.hidden_file = Some(hidden::Writer::open(self.folder)?);
        }
        let (cells, earlier) = (&step.job.serves[0], self.ledger.preparation(step.cell()));
        let prepared = meter
            .preparer
            .prepare(self.study, &meter.factory, cells, earlier);
        if let Some(record) =
            prepared.with_context(|| format!("cannot prepare {}", step.job.cell.topology))?
        {
            self.record(Entry::Prepared(record))?;
        }
        let started = Instant::now();
        let measurements = match bench.adapter {
            Some(adapter) => adapter
                .attempt(step.state, self.folder)
                .map(|one| vec![one]),
            None if self.study.is_replay() => {
                replay::attempt(self.study, step, meter).map(|one| vec![one])
            }
            None => meter.measure(self.study, step, self.hidden_file.as_mut()),
        };
        for named in meter.factory.answered_by() {
            self.record(Entry::Responder(Responder {
                asked: step.job.cell.model.clone(),
                named,
            }))?;
        }
        let row = &self.study.rows[step.state.0];
        let place = || {
            format!(
                "{}: the state {:?} under {}",
                row.origin, row.id, step.job.cell.topology
            )
        };
        let mut measurements = measurements.with_context(place)?;

        let before = self.ledger.requests();
        let entry = if step.is_retiming {
            Entry::Retiming
        } else {
            Entry::Measurement
        };
        for measurement in &mut measurements {
            measurement.sitting = if step.timed { self.ledger.sitting } else { 0 };
            if !step.timed {
                measurement.forget_times();
            }
            self.record(entry(measurement.clone()))?;
        }
        bench
            .tracker
            .advance(step, started.elapsed(), self.ledger.requests() - before);
        Ok(measurements)
    }

    fn record(&mut self, entry: Entry) -> Result<()> {
        self.ledger.record(&entry)?;
        self.watch
            .as_mut()
            .map_or(Ok(()), |watch| watch.note(entry))
    }

    fn load(&mut self, first: &Step) -> Result<Meter> {
        let (factory, load) = self
            .study
            .load(first)
            .with_context(|| format!("cannot run {}", first.job.cell.weights()))?;
        if let Some(load) = load {
            // The manifest keeps the name that the model had when the run began.
            let name = self.manifest.cells[first.cell().0].weights();
            self.record(Entry::Load(load.renamed(name)))?;
        }
        Ok(Meter::new(factory, self.study.is_replay()))
    }
}

fn warn_of_reference(why: &str) {
    observer::warn(format!(
        "tree {why}, so it cannot be the reference; the other states run independent prompts, \
         which takes longer"
    ));
}
