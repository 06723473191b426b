//! `isolab jevbench`: replays JevBench's public tasks on a local model or a server, or resumes
//! that.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use crate::ask::{ModelArgs, ModelChoice, one_of};
use crate::calibration::{Debias, Probe};
use crate::dataset::jevbench::{Task, Tier, load};
use crate::decider::{DEFAULT_MODEL, Endpoint, Profile, Settings, Subject};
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
    /// Replay under names and under letters, in a folder each. A task that is not timed computes
    /// its state once
    #[arg(long, conflicts_with_all = ["readout", "profile"])]
    both_readouts: bool,
    /// Also report the scores under this profile, from the recorded log-scores. The results stay as
    /// they were answered
    #[arg(long, value_name = "PROFILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["profile", "debias"])]
    rescore: Option<PathBuf>,
    #[command(flatten)]
    model_args: ModelArgs,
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
    let choice = args.model_args.choose(args.model.as_deref())?;
    let (replay, rescore) = match &choice.endpoint {
        Some(endpoint) if !endpoint.api.is_engine() => {
            (on_server(&args, endpoint, &tasks, &command)?, None)
        }
        _ => on_model(&args, &choice, &tasks, &command)?,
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

fn on_server(args: &Args, endpoint: &Endpoint, tasks: &[Task], command: &str) -> Result<Replay> {
    ensure!(
        !args.both_readouts && args.rescore.is_none(),
        "--both-readouts and --rescore need the labels' scores, which a /v1/systemone server does not show"
    );
    let named = args.model.clone().or_else(|| {
        std::env::var("TYPESAFE_MODEL")
            .ok()
            .filter(|name| !name.is_empty())
    });
    let model = named.as_deref().unwrap_or(DEFAULT_MODEL);
    let timeout = endpoint.timeout.unwrap_or(TIMEOUT);
    let adapter = ServerAdapter::new(&endpoint.url, model, timeout, tasks)?;
    let subject = endpoint.subject(model, (model, Path::new("")))?;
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
    let mut choice = choice.clone();
    // A replay keeps none of the tasks' text.
    choice
        .endpoint
        .iter_mut()
        .for_each(|endpoint| endpoint.quotes = false);
    let (subject, sweep) = (choice.subject()?, &choice.sweep);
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
        spec.endpoint = subject.base_url().map(str::to_owned);
        if let Some(endpoint) = &choice.endpoint {
            (spec.api, spec.tokenizer) = (endpoint.api, choice.tokenizer.clone());
        }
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
        .map(|path| rescore(path, &subject, sweep, readouts))
        .transpose()?;
    Ok((Replay::new(specs, &subject, None, tasks, command)?, rescore))
}

/// Refuses a profile that was fitted on other scores than those of one of the `readouts`.
fn rescore(path: &Path, subject: &Subject, sweep: &Sweep, readouts: &[Readout]) -> Result<Rescore> {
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
        .check_subject(subject, cell.precision, &settings)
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
