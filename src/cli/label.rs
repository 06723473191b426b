//! `isolab label`: a table in, and the same rows out with their answers.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ValueHint;

use crate::ask::{self, ModelArgs, OpenedModel};
use crate::console;
use crate::decider::Profile;
use crate::experiment::open_subject;
use crate::label::{Destination, LabelCounts, Labeller};
use crate::report::figure::count;
use crate::spec::{Override, Source, Spec, Sweep};

#[derive(clap::Args)]
pub struct Args {
    /// A CSV, TSV, JSON Lines, JSON or Parquet file
    #[arg(value_hint = ValueHint::FilePath)]
    table: PathBuf,
    /// The file to write. Its name ends in .csv, .tsv, .jsonl or .parquet
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: PathBuf,
    /// Take the model, the columns and the questions from this spec. Beside --profile, it gives
    /// only the last two
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, required_unless_present = "profile", conflicts_with_all = flags_beside_spec())]
    spec: Option<PathBuf>,
    /// Replace a key of the spec, such as `columns.state=body`
    #[arg(long, value_name = "KEY=VALUE", requires = "spec")]
    set: Vec<Override>,
    /// What the names of the new columns start with
    #[arg(long, default_value = "", value_name = "TEXT")]
    prefix: String,
    /// Replace the output, if it is there already
    #[arg(long)]
    overwrite: bool,
    /// Where the profile's model lies, if it has moved
    #[arg(long, requires = "profile")]
    model: Option<String>,
    #[command(flatten)]
    model_args: ModelArgs,
}

/// A spec says all of this itself, and takes `--set`.
fn flags_beside_spec() -> Vec<clap::Id> {
    ask::flags()
        .into_iter()
        .filter(|flag| flag != "profile")
        .collect()
}

pub fn main(args: Args) -> Result<ExitCode> {
    let read = |path: &Path| {
        Source::read(path, &args.set).and_then(|source| Ok((Spec::new(&source)?, source)))
    };
    let labeller = match (
        args.spec.as_deref().map(read).transpose()?,
        &args.model_args.profile,
    ) {
        (Some((spec, source)), None) => of_spec(&spec, &source)?,
        (spec, _) => of_profile(&args, spec)?,
    };
    let destination = Destination {
        path: &args.out,
        prefix: &args.prefix,
        may_overwrite: args.overwrite,
    };
    let LabelCounts {
        rows,
        unanswered,
        first_error,
        acted,
        escalated,
    } = labeller.label(&args.table, &destination)?;
    if let Some(first) = first_error {
        let (rows, prefix) = (count(unanswered, "row"), &args.prefix);
        eprintln!(
            "warning: {rows} got no answer, and {prefix}isolab_error says why. The first is \
             {first}"
        );
    }
    let verdicts = (acted + escalated > 0).then(|| {
        format!(
            "; act on {}, and escalate {escalated}",
            count(acted, "answer")
        )
    });
    let (answered, rows) = (rows - unanswered, count(rows, "row"));
    console::print(&format!(
        "{answered} of {rows} answered{}\ntable: {}",
        verdicts.unwrap_or_default(),
        args.out.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

fn of_profile(args: &Args, spec: Option<(Spec, Source)>) -> Result<Labeller> {
    let choice = args.model_args.choose(args.model.as_deref())?;
    let (path, profile) = choice
        .profile
        .as_ref()
        .context("give --profile or --spec")?;
    let (spec, source) = spec.or(Spec::of_profile(path, profile)?).with_context(|| {
        let why = "it is from isolab 0.1.0, or its run kept no text";
        format!(
            "{} holds no questions, since {why}; add --spec with the run's spec",
            path.display()
        )
    })?;
    let OpenedModel {
        subject,
        recipe,
        precision,
        device,
    } = choice.open()?;
    let (mapping, companions) = (
        spec.mapping(&source)?.without_labels(),
        spec.companions(&source)?,
    );
    Ok(Labeller {
        mapping,
        companions,
        subject,
        recipe,
        precision,
        device,
    })
}

fn of_spec(spec: &Spec, source: &Source) -> Result<Labeller> {
    let cell = Sweep::one_setup(spec, source)?;
    let read = |name: &String| {
        Profile::read(&source.base("profile").join(name))
            .map_err(|why| source.error("profile", why))
    };
    let profile = spec.profile.as_ref().map(read).transpose()?.map(Arc::new);
    cell.check_is_prepared(profile.as_deref())?;
    let recipe = cell.recipe(spec.wording(&cell.wording), profile.as_ref());
    let subject = open_subject(&cell.weights(), spec, source)?;
    let warning = recipe
        .check_profile(&subject, cell.precision)
        .map_err(|why| source.error("profile", why))?;
    let of_model = subject
        .warning()
        .map(|warning| format!("{} {warning}", cell.model));
    warning
        .into_iter()
        .chain(of_model)
        .for_each(|warning| eprintln!("warning: {warning}"));
    let (mapping, companions) = (
        spec.mapping(source)?.without_labels(),
        spec.companions(source)?,
    );
    Ok(Labeller {
        mapping,
        companions,
        subject,
        recipe,
        precision: cell.precision,
        device: spec.device,
    })
}
