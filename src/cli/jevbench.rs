//! `isolab jevbench`: replays JevBench's public tasks on a local model or a server, or resumes that.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::asking::{Asking, Opened};
use super::model::one_of;
use crate::calibration::{Debias, Probe};
use crate::console;
use crate::dataset::jevbench::{Task, Tier, dataset_hash, load};
use crate::dataset::sha256;
use crate::decider::{Backend, DEFAULT_MODEL, Fingerprint, NUMERICS_VERSION, Profile, Settings, StateCache};
use crate::jevbench::{Adapter, Attempt, Identity, NUMERICS, Replay, Rescore, play, publish};
use crate::prompt::Readout;
use crate::record::Hardware;

/// That of JevBench's adapter.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Args {
    /// A hub id, a folder or a .gguf file. With --endpoint, the name to ask the server for
    #[arg(long, required_unless_present = "endpoint")]
    model: Option<String>,
    /// The base URL of a /v1/systemone server. The key in TYPESAFE_API_KEY is sent only if TYPESAFE_BASE_URL is this address, or this is TypeSafe's own
    #[arg(long, value_name = "URL", conflicts_with_all = local_flags())]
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
    /// Replay under names and under letters, in a folder each. A task that is not timed computes its state once
    #[arg(long, conflicts_with_all = ["readout", "profile", "endpoint"])]
    both_readouts: bool,
    /// Also report the scores under this profile, from the recorded log-scores. The results stay as they were answered
    #[arg(long, value_name = "PROFILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["profile", "debias", "endpoint"])]
    rescore: Option<PathBuf>,
    #[command(flatten)]
    asking: Asking,
}

fn local_flags() -> Vec<clap::Id> {
    let flags = <Asking as clap::Args>::augment_args(clap::Command::new(""));
    flags.get_arguments().map(|flag| flag.get_id().clone()).collect()
}

fn seconds(text: &str) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(text.parse()?).ok();
    time.filter(|time| !time.is_zero()).context("give a number of seconds above 0")
}

type Key = IndexMap<String, Value>;

/// The replays of one command, once they have been played.
struct Played {
    replays: Vec<Replay>,
    report: PathBuf,
    stop: Option<String>,
    rescore: Option<Rescore>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    args.asking.settings()?;
    let tasks = load(args.tasks.as_deref(), &args.tier)?;
    let Played { replays, report, stop, rescore } = match (&args.endpoint, &args.model) {
        (Some(url), _) => on_server(&args, &tasks, url)?,
        (None, model) => on_model(&args, &tasks, model.as_deref().context("give --model or --endpoint")?)?,
    };
    if let Some(why) = &stop {
        eprintln!("stopped: {why}");
    }
    let summary = publish(&tasks, &replays, rescore.as_ref(), &report)?;
    let folders: String = replays.iter().map(|replay| format!("results: {}\n", replay.folder.display())).collect();
    console::print(&format!("{summary}\n\n{folders}report: {}", report.join("index.html").display()))?;
    let is_whole = replays.iter().all(|replay| replay.is_finished(&tasks));
    Ok(ExitCode::from(if is_whole { 0 } else { 3 }))
}

fn on_server(args: &Args, tasks: &[Task], url: &str) -> Result<Played> {
    let named = args.model.clone().or_else(|| std::env::var("TYPESAFE_MODEL").ok().filter(|name| !name.is_empty()));
    let model = named.as_deref().unwrap_or(DEFAULT_MODEL);
    let adapter = Adapter::new(url, model, args.timeout.unwrap_or(TIMEOUT))?;
    let key = key([("endpoint", json!(adapter.base_url())), ("model", json!(model))]);
    let mut played = claim(args, tasks, model, vec![key])?;
    // The default folder is named after the address, behind which anything may have changed.
    for replay in played.replays.iter_mut().filter(|replay| replay.is_finished(tasks)) {
        match args.out {
            Some(_) => eprintln!("the replay is finished, so the server is asked nothing; a new --out asks it again"),
            None => {
                let copy = replay.start_again()?;
                eprintln!(
                    "a server may have changed, so its finished replay is not reused; it is kept as {}",
                    copy.display()
                );
            }
        }
    }
    let ask = |place: usize, replay: &Replay| adapter.ask(&tasks[place], &replay.folder);
    played.stop = play(tasks, &mut played.replays, args.timed.unwrap_or(usize::MAX), ask)?;
    Ok(played)
}

fn on_model(args: &Args, tasks: &[Task], model: &str) -> Result<Played> {
    let mut opened = args.asking.open(model)?;
    opened.settings.label_mass = true;
    let readouts = if args.both_readouts { Readout::ALL.to_vec() } else { vec![opened.settings.readout] };
    let fingerprint = opened.checkpoint.fingerprint()?;
    let read = |path: &Path| rescore(path, &opened, &fingerprint, &readouts);
    let rescore = args.rescore.as_deref().map(read).transpose()?;
    let mut played = Played { rescore, ..claim(args, tasks, model, local_keys(&opened, &fingerprint, &readouts)?)? };
    if played.replays.iter().all(|replay| replay.is_finished(tasks)) {
        return Ok(played);
    }
    let is_exact = Backend::open(opened.device)?.is_exact();
    let (mut loaded, timed) = (opened.load()?, args.timed.unwrap_or(usize::MAX));
    let mut shared = (0, StateCache::new(usize::MAX));
    played.stop = play(tasks, &mut played.replays, timed, |place, replay| {
        if shared.0 != place {
            shared = (place, StateCache::new(usize::MAX));
        }
        loaded.opened.settings.readout = replay.identity.readout().unwrap_or_default().parse()?;
        let cache = (args.both_readouts && place >= timed && is_exact).then_some(&shared.1);
        if place < timed && !is_exact {
            // A GPU builds its kernels anew for each shape.
            Attempt::local(&tasks[place], model, &*loaded.decider(None))?;
        }
        Attempt::local(&tasks[place], model, &*loaded.decider(cache))
    })?;
    Ok(played)
}

/// Refuses a profile that was fitted on other scores than those of one of the `readouts`.
fn rescore(path: &Path, opened: &Opened, fingerprint: &Fingerprint, readouts: &[Readout]) -> Result<Rescore> {
    let (name, profile) = (path.display().to_string(), Profile::read(path)?);
    let readout = *readouts.iter().find(|&&readout| readout == profile.fitted_on.readout).unwrap_or(&readouts[0]);
    let settings = Settings { readout, ..opened.settings.clone() };
    profile.check(fingerprint, opened.checkpoint.resolve(opened.precision), &settings).context(name.clone())?;
    let is_plain = matches!(profile.debias, Debias::None | Debias::Prior) && profile.probe == Probe::None;
    ensure!(
        is_plain && profile.layer == settings.layer,
        "{name} changes how the model is asked, with its debiasing, layer or probe; replay with --profile instead"
    );
    if let Some(warning) = profile.warning_under(&settings) {
        eprintln!("warning: {warning}");
    }
    Ok(Rescore { name, profile })
}

/// One key per readout.
fn local_keys(opened: &Opened, fingerprint: &Fingerprint, readouts: &[Readout]) -> Result<Vec<Key>> {
    let Opened { checkpoint, settings: Settings { topology, sheet, wording, temperature, layer, .. }, .. } = opened;
    let (profile, backend) = (opened.profile.as_ref().map(sha256).transpose()?, Backend::open(opened.device)?);
    let keys = readouts.iter().map(|readout| {
        Ok(key([
            ("model", json!(fingerprint)),
            ("precision", json!(checkpoint.resolve(opened.precision))),
            ("readout", json!(readout)),
            ("topology", json!(topology)),
            ("pointer", json!(sheet.pointer)),
            ("wording", json!(sha256(wording)?)),
            ("temperature", json!(temperature)),
            ("layer", json!(layer)),
            ("debias", json!((opened.debias != Debias::None).then_some(opened.debias))),
            ("profile", json!(profile)),
            ("processor", json!(Hardware::detect().cpu)),
            ("backend", json!(backend)),
            (NUMERICS, json!(NUMERICS_VERSION)),
        ]))
    });
    keys.collect()
}

fn key<const N: usize>(parts: [(&str, Value); N]) -> Key {
    parts.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.to_owned(), value)).collect()
}

/// Without `--out`, folders are named by a hash of the keys, so that the same command finds its own again.
fn claim(args: &Args, tasks: &[Task], model: &str, mut keys: Vec<Key>) -> Result<Played> {
    keys.iter_mut().for_each(|key| drop(key.insert("dataset hash".to_owned(), dataset_hash(tasks).into())));
    let name = format!("jevbench-{}", &sha256(&keys)?[..8]);
    let (root, report) = match &args.out {
        Some(out) => (out.clone(), out.join("report")),
        None => (Path::new("results").join(&name), Path::new("reports").join(&name)),
    };
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.display().to_string()).collect();
    let command = shlex::try_join(["isolab"].into_iter().chain(words.iter().map(String::as_str)))?;
    let replays = keys.into_iter().map(|key| {
        let identity = Identity::new(model, &command, key);
        let own = identity.readout().filter(|_| args.both_readouts).map(|readout| root.join(readout));
        Replay::claim(own.as_ref().unwrap_or(&root), identity, tasks)
    });
    Ok(Played { replays: replays.collect::<Result<_>>()?, report, stop: None, rescore: None })
}
