//! `isolab ask`: one wire request in, the answer out.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use crate::ask::{ModelArgs, warn_of_readouts, with_defaults};
use crate::console::{self, line as plain};
use crate::dataset::{SizeLimit, read_picture, read_stream, read_text};
use crate::decider::Outcome;
use crate::decision::{Kind, Request};

const BAR_WIDTH: f64 = 30.0;

#[derive(clap::Args)]
pub struct Args {
    /// A JSON file with a state and its questions, or - for standard input
    file: PathBuf,
    /// A hub id (owner/name, with @revision or /file.gguf if need be), a folder or a .gguf file.
    /// With --endpoint, the name to ask the server for
    #[arg(long, required_unless_present_any = ["profile", "endpoint"])]
    model: Option<String>,
    #[command(flatten)]
    model_args: ModelArgs,
    /// A PNG, JPEG or WebP file to add to the state. It may be repeated
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    image: Vec<PathBuf>,
    /// Add x_trace: each question's prompt, ids, logits and label mass. Implies JSON
    #[arg(long)]
    trace: bool,
}

pub fn main(args: Args) -> anyhow::Result<ExitCode> {
    let trace = args.trace;
    let choice = args.model_args.choose(args.model.as_deref())?;

    let (name, text) = match args.file.to_str() {
        Some("-") => (
            "standard input".into(),
            read_stream(std::io::stdin(), "standard input", SizeLimit::REQUEST)?,
        ),
        _ => (
            args.file.display().to_string(),
            read_text(&args.file, SizeLimit::REQUEST)?,
        ),
    };
    let text = with_defaults(text, choice.questions()?, !args.image.is_empty());
    let read = |path: &PathBuf| read_picture(path).with_context(|| path.display().to_string());
    let pictures = args.image.iter().map(read).collect::<anyhow::Result<_>>()?;
    let request = Request::from_json(&text)
        .context(name.clone())?
        .with_pictures(pictures)?;
    for (number, picture) in (1..).zip(request.state().pictures()) {
        picture
            .pixels()
            .with_context(|| format!("picture {number}"))?;
    }
    let mut opened = choice.open()?;
    let probed = opened.recipe.settings.hidden;
    opened.recipe.settings.trace = trace;
    opened.recipe.settings.label_mass = true;
    // What the model cannot take is refused before its weights are read.
    for asked in opened.recipe.requests(&request).context(name.clone())? {
        opened
            .subject
            .footprint(&asked, &opened.recipe.settings)
            .context(name.clone())?;
    }
    let factory = opened.load()?;
    factory.prepare(&mut opened.recipe, Some(&request))?;
    let outcome = factory.decider(&opened.recipe).decide(&request)?;

    warn_of_readouts(&request, &outcome, probed);
    let mut stdout = std::io::stdout().lock();
    if stdout.is_terminal() && !trace {
        write_bars(&mut stdout, &request, &outcome)?;
    } else {
        console::print_json(&format!("{:#}", outcome.to_wire(&choice.name, &request)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_bars(out: &mut impl Write, request: &Request, outcome: &Outcome) -> std::io::Result<()> {
    for ((id, question), decision) in request.questions().iter().zip(&outcome.decisions) {
        writeln!(
            out,
            "{}  {}",
            plain(id),
            question
                .instructions()
                .map_or(String::new(), |text| plain(&text.text()))
        )?;
        for (index, (option, p)) in question
            .options()
            .iter()
            .zip(decision.distribution.probabilities())
            .enumerate()
        {
            let mark = if index == decision.distribution.selected() {
                '>'
            } else {
                ' '
            };
            let bar = "█".repeat((p * BAR_WIDTH).round() as usize);
            let level = option
                .description
                .as_ref()
                .filter(|_| question.kind() == Kind::Score);
            let name = level.map_or(option.name.clone(), |level| {
                format!("{} {}", option.name, level.text())
            });
            writeln!(
                out,
                "  {mark} {bar:░<width$} {:5.1}%  {}",
                100.0 * p,
                plain(&name),
                width = BAR_WIDTH as usize
            )?;
        }
        if let Some((verdict, fit)) = decision.verdict.zip(decision.fit) {
            writeln!(out, "    {verdict} (fit: {fit})")?;
        }
    }
    writeln!(
        out,
        "\n{} tokens in {:.0} ms",
        outcome.cost.tokens,
        1e3 * outcome.cost.latency().as_secs_f64()
    )
}
