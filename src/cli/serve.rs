//! `isolab serve`: answers `POST /v1/systemone` with a local model, or with one behind an engine's
//! server.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;

use crate::ask::{ModelArgs, OpenedModel};
use crate::decider::{Model, StateCache};
use crate::serve::{Access, KEY_VARIABLE, Limits, Names, Recorder, Server, Sizer};

#[derive(clap::Args)]
pub struct Args {
    /// A hub id (owner/name, with @revision or /file.gguf if need be), a folder or a .gguf file.
    /// With --endpoint, the name to ask the server for
    #[arg(long, required_unless_present_any = ["profile", "endpoint"])]
    model: Option<String>,
    #[command(flatten)]
    model_args: ModelArgs,
    /// Add x_trace to every answer: each question's prompt, ids, logits and label mass
    #[arg(long)]
    trace: bool,
    /// Serve a sheet or chain topology, although one question can then change another's answer
    #[arg(long)]
    allow_leakage: bool,

    /// The address to listen on. Any but loopback needs a key in ISOLAB_API_KEY, or --no-api-key
    #[arg(long, default_value = "127.0.0.1", value_parser = address, help_heading = "Server")]
    host: IpAddr,
    /// 0 takes a free port, and prints it
    #[arg(long, default_value_t = 8080, help_heading = "Server")]
    port: u16,
    /// Answer anyone who can reach the address
    #[arg(long, help_heading = "Server")]
    no_api_key: bool,
    /// A host name by which clients reach a server that has no key, beside localhost and IP
    /// addresses
    #[arg(long, value_name = "NAME", help_heading = "Server")]
    allow_host: Vec<String>,
    /// A model name to answer to, beside --model and jev-latest
    #[arg(long, value_name = "NAME", help_heading = "Server")]
    alias: Vec<String>,
    /// Append every answered request, its state included, to a dataset that `isolab run` takes
    #[arg(long, value_name = "FILE", help_heading = "Server")]
    record: Option<PathBuf>,
    /// Print each request's id, route, status and time
    #[arg(long, help_heading = "Server")]
    access_log: bool,

    /// The most requests in hand at once. Further ones get 429
    #[arg(long, default_value_t = 64, value_name = "N", value_parser = up_to(1000), help_heading = "Limits")]
    queue: usize,
    /// Memory for recent states, in MiB. 0 keeps none
    #[arg(
        long,
        default_value_t = 1024,
        value_name = "MIB",
        help_heading = "Limits"
    )]
    cache: usize,
    /// The largest body, as sent and once decoded [default: 1 MiB, or 16 MiB for a model with vision]
    #[arg(long, value_name = "BYTES", value_parser = up_to(1 << 30), help_heading = "Limits")]
    max_body: Option<usize>,
    /// The most questions in a request
    #[arg(long, default_value_t = 256, value_name = "N", value_parser = up_to(1 << 20), help_heading = "Limits")]
    max_questions: usize,
    /// The most tokens in a request's state and questions
    #[arg(long, default_value_t = 65_536, value_name = "N", value_parser = up_to(1 << 30), help_heading = "Limits")]
    max_tokens: usize,
    /// How long a client has to send its headers, and again its body
    #[arg(long, default_value_t = 10, value_name = "SECONDS", value_parser = up_to(3600), help_heading = "Limits")]
    read_timeout: usize,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let choice = args.model_args.choose(args.model.as_deref())?;
    let topology = choice.cell.topology;
    if topology.mixes_questions() {
        let danger = format!(
            "under {topology} one question can change another's answer, which the API rules out"
        );
        ensure!(
            args.allow_leakage,
            "{danger}; use --topology tree, or add --allow-leakage"
        );
        eprintln!("warning: {danger}; measure it on your workload with `isolab run`");
    }
    let address = SocketAddr::new(args.host, args.port);
    let access = access(&args, std::env::var_os(KEY_VARIABLE))?;
    // The port and the file come before the model, whose download can take minutes.
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; choose another --port or --host"))?;
    let recorder = args.record.as_deref().map(Recorder::open).transpose()?;

    let opened = choice.open()?;
    let factory = opened.load()?;
    let OpenedModel {
        subject,
        mut recipe,
        ..
    } = opened;
    factory.prepare(&mut recipe, None)?;
    let cache = StateCache::new(args.cache.saturating_mul(1 << 20));
    recipe.cache = (args.cache > 0).then(|| cache.clone());
    recipe.settings.trace = args.trace;
    let read_timeout = Duration::from_secs(args.read_timeout as u64);
    let sizer = Sizer::new(
        subject.clone(),
        recipe.settings.clone(),
        recipe.debias,
        args.max_tokens,
    )?;
    let usual_body = if sizer.takes_pictures() {
        16 << 20
    } else {
        1 << 20
    };
    let server = Server {
        questions: choice.questions()?,
        names: Names::new(choice.name, args.alias, &recipe.settings),
        access,
        limits: Limits {
            queue: args.queue,
            body: args.max_body.unwrap_or(usual_body),
            questions: args.max_questions,
            read_timeout,
        },
        sizer,
        halt: factory.model().map(Model::halt).unwrap_or_default(),
        access_log: args.access_log,
    };
    let decider = factory.decider(&recipe);
    if subject.base_url().is_some() {
        // A wrong address or model is found now, and not by the first client.
        decider.decide(&Sizer::least_request()?)?;
    }
    server.run(listener, &*decider, &cache, recorder)?;
    Ok(ExitCode::SUCCESS)
}

fn access(args: &Args, key: Option<OsString>) -> Result<Access> {
    let Some(key) = key else {
        if !args.host.to_canonical().is_loopback() {
            let danger = format!(
                "with no key, anyone who can reach {} can use the model",
                args.host
            );
            ensure!(
                args.no_api_key,
                "{danger}; set {KEY_VARIABLE}, or add --no-api-key"
            );
            eprintln!("warning: {danger}");
        }
        return Ok(Access::Hosts(args.allow_host.clone()));
    };
    ensure!(
        !args.no_api_key,
        "{KEY_VARIABLE} is set and --no-api-key is given; drop one"
    );
    Access::key(&key.to_string_lossy())
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    match text {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        _ => text
            .trim_matches(['[', ']'])
            .parse()
            .map_err(|_| "give an IP address, such as 127.0.0.1, and no port"),
    }
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

#[test]
fn any_address_but_loopback_needs_a_key_or_the_waiver() {
    let starts = |flags: &str, key: Option<&str>| {
        let line = ["isolab", "serve", "--model", "m"]
            .into_iter()
            .chain(flags.split(' '));
        let super::Command::Serve(args) = <super::Cli as clap::Parser>::parse_from(line).command
        else {
            panic!()
        };
        access(&args, key.map(Into::into)).is_ok()
    };
    assert!(
        [
            "--host localhost",
            "--host [::1]",
            "--host 0.0.0.0 --no-api-key"
        ]
        .iter()
        .all(|flags| starts(flags, None))
    );
    assert!(!starts("--host 0.0.0.0", None) && !starts("--host ::", None));
    assert!(starts("--host 0.0.0.0", Some("acorn")) && !starts("--host 0.0.0.0", Some(" ")));
}
