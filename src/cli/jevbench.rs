//! `isolab jevbench`: replays JevBench's public tasks on a local model or a server, or resumes
//! that.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use super::model::one_of;
use super::model_args::{self, ModelArgs, ModelChoice};
use crate::calibration::{Debias, Probe};
use crate::dataset::jevbench::{Task, Tier, load};
use crate::decider::{Checkpoint, DEFAULT_MODEL, Policy, Profile, Remote, Settings, Subject};
use crate::engine::Device;
use crate::experiment::{Replay, ServerAdapter};
use crate::prompt::{Readout, Wording};
use crate::results::jevbench::Rescore;
use crate::run::Folders;
use crate::spec::{Arm, List, Spec, Sweep};
use crate::{console, report};

/// That of JevBench's adapter.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    /// A hub id, a folder or a .gguf file. With --endpoint, the name to ask the server for
    #[arg(long, required_unless_present_any = ["endpoint", "profile"])]
    model: Option<String>,
    /// The base URL of a /v1/systemone server. The key in TYPESAFE_API_KEY is sent only if
    /// TYPESAFE_BASE_URL is this address, or this is TypeSafe's own
    #[arg(long, value_name = "URL", conflicts_with_all = model_args::flags())]
    endpoint: Option<String>,
    /// The folder with easy.jsonl, original.jsonl and hard.jsonl [default: download them]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    tasks: Option<PathBuf>,
    /// Replay this tier alone; repeat it for more [default: all]
    #[arg(long, value_delimiter = ',', value_parser = one_of(Tier::ALL, Tier::name))]
    tier: Vec<Tier>,
    /// Write the results to DIR and the report to DIR/report, not under results/ and reports/
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
    /// Time only the first N tasks, as on a machine that is busy [default: all]
    #[arg(long, value_name = "N")]
    timed: Option<usize>,
    /// How long to wait for a server's reply [default: 120]
    #[arg(long, value_name = "SECONDS", requires = "endpoint", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Replay under names and under letters, in a folder each. A task that is not timed computes
    /// its state once
    #[arg(long, conflicts_with_all = ["readout", "profile", "endpoint"])]
    both_readouts: bool,
    /// Also report the scores under this profile, from the recorded log-scores. The results stay as
    /// they were answered
    #[arg(long, value_name = "PROFILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["profile", "debias", "endpoint"])]
    rescore: Option<PathBuf>,
    #[command(flatten)]
    model_args: ModelArgs,
}

fn seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?).ok();
    time.filter(|time| !time.is_zero())
        .context("give a number of seconds above 0")
}

pub fn main(args: Args) -> Result<ExitCode> {
    let tasks = load(args.tasks.as_deref(), &args.tier)?;
    let words: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|word| word.display().to_string())
        .collect();
    let command = shlex::try_join(
        ["isolab"]
            .into_iter()
            .chain(words.iter().map(String::as_str)),
    )?;
    let (replay, rescore) = match &args.endpoint {
        Some(url) => (on_server(&args, url, &tasks, &command)?, None),
        None => on_model(
            &args,
            &args.model_args.choose(args.model.as_deref())?,
            &tasks,
            &command,
        )?,
    };

    let Folders {
        run: root,
        report,
        other_run,
    } = Folders::new(args.out.as_deref(), &replay.name()?);
    let folders = match args.both_readouts {
        true => Readout::ALL
            .iter()
            .map(|readout| root.join(readout.name()))
            .collect(),
        false => vec![root],
    };
    let played = replay.play(&folders, other_run)?;
    if let Some(why) = &played.stop {
        eprintln!("stopped: {why}");
    }
    let summary = report::jevbench::publish(&folders, rescore.as_ref(), &report)?;
    let folders: String = folders
        .iter()
        .map(|folder| format!("results: {}\n", folder.display()))
        .collect();
    console::print(&format!(
        "{summary}\n\n{folders}report: {}",
        report.join("index.html").display()
    ))?;
    Ok(ExitCode::from(if played.is_whole { 0 } else { 3 }))
}

fn spec(args: &Args, model: &str, sweep: Sweep) -> Result<Spec> {
    Ok(Spec {
        timed_states: args.timed,
        ..Spec::of_replay(model, sweep, &args.tier, args.tasks.as_deref())?
    })
}

fn on_server(args: &Args, url: &str, tasks: &[Task], command: &str) -> Result<Replay> {
    let named = args.model.clone().or_else(|| {
        std::env::var("TYPESAFE_MODEL")
            .ok()
            .filter(|name| !name.is_empty())
    });
    let model = named.as_deref().unwrap_or(DEFAULT_MODEL);
    let adapter = ServerAdapter::new(url, model, args.timeout.unwrap_or(TIMEOUT), tasks)?;
    let subject = Subject::Server(Arc::new(Remote::new(url, Some(model), Policy::default())?));
    let sweep = Sweep {
        topology: List::of(Arm::Together.into()),
        ..Sweep::default()
    };
    let spec = Spec {
        endpoint: Some(adapter.base_url().to_owned()),
        device: Device::Cpu,
        ..spec(args, model, sweep)?
    };
    Replay::new(vec![spec], &subject, Some(adapter), tasks, command)
}

fn on_model(
    args: &Args,
    choice: &ModelChoice,
    tasks: &[Task],
    command: &str,
) -> Result<(Replay, Option<Rescore>)> {
    let (checkpoint, sweep) = (choice.checkpoint()?, &choice.sweep);
    let readouts = if args.both_readouts {
        Readout::ALL
    } else {
        &sweep.readout[..]
    };
    let specs = readouts.iter().map(|&readout| {
        let mut spec = spec(
            args,
            &choice.name,
            Sweep {
                readout: List::of(readout),
                ..sweep.clone()
            },
        )?;
        spec.device = choice.device;
        spec.profile = choice
            .profile
            .as_ref()
            .map(|(path, _)| path.display().to_string());
        if choice.wording != Wording::default() {
            spec.wordings
                .insert(choice.cell.wording.clone(), choice.wording.clone());
        }
        Ok(spec)
    });
    let specs = specs.collect::<Result<_>>()?;
    let rescore = args
        .rescore
        .as_deref()
        .map(|path| rescore(path, &checkpoint, sweep, readouts))
        .transpose()?;
    Ok((
        Replay::new(specs, &Subject::Model(checkpoint), None, tasks, command)?,
        rescore,
    ))
}

/// Refuses a profile that was fitted on other scores than those of one of the `readouts`.
fn rescore(
    path: &Path,
    checkpoint: &Checkpoint,
    sweep: &Sweep,
    readouts: &[Readout],
) -> Result<Rescore> {
    let rescore = Rescore {
        name: path.display().to_string(),
        profile: Profile::read(path)?,
    };
    let Rescore { name, profile } = &rescore;
    let cell = sweep.first_cell("");
    let readout = if readouts.contains(&rescore.readout()) {
        rescore.readout()
    } else {
        readouts[0]
    };
    let settings = Settings {
        readout,
        ..cell.settings(Wording::default())
    };
    profile
        .check(
            &checkpoint.fingerprint()?,
            checkpoint.resolve(cell.precision),
            &settings,
        )
        .context(name.clone())?;
    let is_plain =
        matches!(profile.debias, Debias::None | Debias::Prior) && profile.probe == Probe::None;
    ensure!(
        is_plain && profile.layer == settings.layer,
        "{name} changes how the model is asked, with its debiasing, layer or probe; replay with \
         --profile instead"
    );
    if let Some(warning) = profile.warning_under(&settings) {
        eprintln!("warning: {warning}");
    }
    Ok(rescore)
}
