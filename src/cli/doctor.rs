//! `isolab doctor`: is this machine's device right, and does this model answer with its labels?

use std::io::Write;
use std::process::ExitCode;

use indexmap::IndexMap;

use super::model::Loading;
use crate::console::line;
use crate::decider::{Backend, Decider, Local, SelfTest, Settings};
use crate::decision::{LOW_LABEL_MASS, Request};
use crate::prompt::Readout;

const SAMPLE: &str = r#"{
    "state": "The parcel was due on Monday and has still not arrived. The customer is furious and wants a refund.",
    "questions": {
        "choice": {"type": "choice", "instructions": "What does the customer want?",
                   "criteria": {"refund": null, "repair": null, "advice": null}},
        "noul": {"type": "noul", "instructions": "Has the parcel arrived?"},
        "score": {"type": "score", "instructions": "What is the customer's mood?",
                  "criteria": ["calm", "annoyed", "furious"]}
    }
}"#;

#[derive(clap::Args)]
pub struct Args {
    /// Also show this model's label tokens, label mass and noise floor
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    loading: Loading,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let out = &mut std::io::stdout().lock();
    let backend = Backend::open(args.loading.device)?;
    writeln!(
        out,
        "device   {}\nkernels  {}\nthreads  {}",
        backend.name(),
        backend.kernels,
        backend.threads
    )?;

    let test = SelfTest::run(backend.device)?;
    let title = "Largest logit error against transformers, on built-in models";
    write_errors(out, title, &test.errors, |_| SelfTest::TOLERANCE)?;
    let title = "Relative error of a matrix product, by storage type";
    write_errors(out, title, &test.products, |_| SelfTest::PRODUCT_TOLERANCE)?;
    let title = "Relative error of a wider model against the CPU's f32, by precision";
    write_errors(out, title, &test.precisions, SelfTest::precision_tolerance)?;
    let sharing = match test.shares_exactly {
        true => "changes no bit",
        false => "changes the rounding",
    };
    writeln!(out, "\nIn that model, sharing a state {sharing}.")?;
    if !test.passed() {
        writeln!(
            out,
            "\nThe device {} gives wrong numbers here. Do not use it, and please report this.",
            backend.device
        )?;
        return Ok(ExitCode::FAILURE);
    }
    if let Some(model) = &args.model {
        examine(out, model, &args.loading)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_errors(
    out: &mut impl Write,
    title: &str,
    errors: &IndexMap<String, f64>,
    limit: impl Fn(&str) -> f64,
) -> std::io::Result<()> {
    writeln!(out, "\n{title}")?;
    for (name, &error) in errors {
        let limit = limit(name);
        let verdict = if error <= limit { "ok" } else { "WRONG" };
        writeln!(out, "  {name:<7} {error:.1e}  (limit {limit:e})  {verdict}")?;
    }
    Ok(())
}

fn examine(out: &mut impl Write, name: &str, loading: &Loading) -> anyhow::Result<()> {
    let (checkpoint, request) = (loading.open(name)?, Request::from_json(SAMPLE)?);
    if let Some(warning) = checkpoint.memory_warning(loading.precision, loading.device) {
        eprintln!("warning: {warning}");
    }
    let model = checkpoint.load(loading.precision, loading.device)?;
    let (precision, size) = (
        checkpoint.resolve(loading.precision),
        indicatif::HumanBytes(model.weight_bytes() as u64),
    );
    let name = line(name);
    writeln!(
        out,
        "\n{name}: {}, precision {precision}, {size} of weights",
        checkpoint.family()
    )?;
    for &readout in Readout::ALL {
        let settings = Settings {
            readout,
            trace: true,
            ..Settings::default()
        };
        if let Err(error) = checkpoint.footprint(&request, &settings) {
            writeln!(
                out,
                "  {readout:<7} cannot be used: {}",
                line(&error.to_string())
            )?;
            continue;
        }
        let outcome = Local::new(&model, settings).decide(&request)?;
        for (kind, trace) in request.questions().keys().zip(
            outcome
                .decisions
                .iter()
                .flat_map(|decision| &decision.trace),
        ) {
            let tokens = trace
                .label_ids
                .iter()
                .map(|&id| Ok(format!("{:?}={id}", model.decode(&[id])?)));
            let (tokens, mass) = (
                tokens.collect::<crate::Result<Vec<_>>>()?.join(" "),
                trace.label_mass,
            );
            let low = if mass < LOW_LABEL_MASS { " (low)" } else { "" };
            writeln!(
                out,
                "  {readout:<7} {kind:<6}  label mass {mass:.3}{low}  {tokens}"
            )?;
        }
    }
    let floor = model.noise_floor(&request, &Settings::default())?;
    Ok(writeln!(
        out,
        "  noise floor {floor:.1e} (the largest drift among identical questions in batches of 1 \
         to 9)"
    )?)
}
