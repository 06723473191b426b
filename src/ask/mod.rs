//! Asking one model in one way, outside any study.

mod axis_flags;
mod choice;
mod flags;
mod request;

use clap::Parser;
use serde_json::Value;

pub use self::choice::{ModelChoice, OpenedModel};
pub use self::flags::{ModelArgs, flags, one_of};
pub use self::request::{warn_of_readouts, with_defaults};
use crate::dataset::{SizeLimit, read_stream};
use crate::decider::{Factory, Recipe};
use crate::decision::Request;
use crate::{Error, Result};

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags {
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    model_args: ModelArgs,
    #[arg(long)]
    trace: bool,
}

/// `isolab ask` with its model kept loaded.
///
/// ```no_run
/// let flags = ["--model=HuggingFaceTB/SmolLM2-360M-Instruct", "--precision=int8"];
/// let asker = isolab::Asker::open(&flags.map(String::from))?;
/// let reply = asker.ask(
///     r#"{"state": "The parcel was due on Monday and has not arrived.",
///         "questions": {"late": {"type": "noul", "instructions": "Is the parcel late?"}}}"#,
/// )?;
/// println!("{}", reply["answers"]["late"]);
/// # Ok::<(), isolab::Error>(())
/// ```
pub struct Asker {
    name: String,
    /// A profile's, for requests that have none.
    questions: Option<Value>,
    factory: Factory,
    recipe: Recipe,
}

impl Asker {
    /// Loads and prepares the model that the `flags` of `isolab ask` choose.
    pub fn open(flags: &[String]) -> Result<Self> {
        let flags = Flags::try_parse_from(flags).map_err(|error| Error::Run(cause_of(&error)))?;
        Self::load(&flags).map_err(Error::of_command)
    }

    fn load(flags: &Flags) -> anyhow::Result<Self> {
        let choice = flags.model_args.choose(flags.model.as_deref())?;
        let opened = choice.open()?;
        let factory = opened.load()?;
        let mut recipe = opened.recipe;
        recipe.settings.trace = flags.trace;
        recipe.settings.label_mass = true;
        factory.prepare_for_many(&mut recipe)?;
        Ok(Self {
            questions: choice.questions()?,
            name: choice.name,
            factory,
            recipe,
        })
    }

    /// Answers a `/v1/systemone` request, which is JSON text, in the wire form.
    pub fn ask(&self, request: &str) -> Result<Value> {
        let text = read_stream(request.as_bytes(), "the request", SizeLimit::REQUEST)
            .map_err(Error::of_command)?;
        let request = Request::from_json(&with_defaults(text, self.questions.clone(), false))?;
        let outcome = self.factory.decider(&self.recipe).decide(&request)?;
        warn_of_readouts(&request, &outcome, self.recipe.settings.hidden);
        Ok(outcome.to_wire(&self.name, &request))
    }
}

/// clap's message, without the usage of a command that does not exist.
fn cause_of(error: &clap::Error) -> String {
    let message = error.to_string();
    let message = message.split("Usage:").next().unwrap_or_default();
    let words = message.trim_start_matches("error:").split_whitespace();
    Vec::from_iter(words).join(" ")
}
