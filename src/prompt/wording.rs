//! The words that stand around a user's state and questions.

use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::{Deserialize, Serialize};

use super::Readout;
use super::jinja;
use super::labels::shown_labels;
use crate::decision::{Content, Kind, Question};
use crate::{Error, Result};

/// The words around a user's text, as Jinja templates. A part that is left out keeps its default.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "harness", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Wording {
    /// The system message. When empty, the model's own default applies.
    pub system: String,
    /// Opens the user's turn, or ends it where the questions come first. It gets `state`.
    pub state: String,
    /// One question. It gets `type`, `instructions`, `readout` and `options`, each with `label`,
    /// `name`, `description` and `text` (whatever of the name and description the label does not
    /// already say).
    pub question: String,
    /// Stands beside the state on a sheet. It gets `questions`, each with its number `n` and its rendered
    /// `text`.
    pub sheet: String,
    /// Opens the assistant's turn, just before a label. A sheet's pointer takes its place.
    pub answer: String,
}

impl Default for Wording {
    fn default() -> Self {
        Self {
            system: String::new(),
            state: "{{ state }}\n\n".into(),
            question: include_str!("question.jinja").trim_end().into(),
            sheet: "Answer each numbered question on its own line.\n{% for question in questions \
                    %}\n\n{{ question.n }}. {{ question.text }}\n{% endfor %}"
                .into(),
            answer: "Answer:".into(),
        }
    }
}

impl Wording {
    /// Refuses a template that does not parse, or that leaves out the user's text.
    pub fn check(&self) -> Result<()> {
        let wording = self.clone();
        jinja::trial(move || wording.try_out())
            .map_err(|why| Error::Request(format!("the wording fails: {why}")))?
    }

    fn try_out(&self) -> Result<()> {
        const PROBE: &str = "PROBE";
        let compiled = self.compile()?;
        let question =
            Question::from_wire(&serde_json::json!({"type": "noul", "instructions": PROBE}))?;
        for (part, text, needs) in [
            ("state", compiled.state(&PROBE.into())?, "{{ state }}"),
            (
                "question",
                compiled.question(&question, Readout::Names)?,
                "{{ instructions }}",
            ),
            (
                "sheet",
                compiled.sheet(&[PROBE.into()])?,
                "the `text` of each of `questions`",
            ),
        ] {
            if !text.to_uppercase().contains(PROBE) {
                return Err(Error::Request(format!(
                    "the wording's {part} leaves the {part} out; it needs {needs}"
                )));
            }
        }
        compiled
            .plain("system")
            .and(compiled.plain("answer"))
            .map(drop)
    }

    pub(super) fn compile(&self) -> Result<Compiled<'_>> {
        let mut environment = jinja::environment();
        environment.set_keep_trailing_newline(true);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        let Self {
            system,
            state,
            question,
            sheet,
            answer,
        } = self;
        for (part, source) in [
            ("system", system),
            ("state", state),
            ("question", question),
            ("sheet", sheet),
            ("answer", answer),
        ] {
            environment.add_template(part, source).map_err(failed)?;
        }
        Ok(Compiled(environment))
    }
}

pub(super) struct Compiled<'a>(Environment<'a>);

impl Compiled<'_> {
    /// A part that takes no variables.
    pub fn plain(&self, part: &str) -> Result<String> {
        self.render(part, context! {})
    }

    pub fn state(&self, state: &Content) -> Result<String> {
        self.render("state", context! { state => state.text() })
    }

    pub fn question(&self, question: &Question, readout: Readout) -> Result<String> {
        let labels = shown_labels(question, readout)?;
        let names = shown_labels(question, Readout::Names)?;
        let option = |&option: &usize| {
            let description = question.options()[option]
                .description
                .as_ref()
                .map(Content::text)
                .unwrap_or_default();
            // Under a letter, a level's number would only be a second label.
            let named = readout == Readout::Letters && question.kind() != Kind::Score;
            let parts = [
                if named { names[option].as_str() } else { "" },
                &description,
            ];
            let text = parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join(": ");
            context! { label => labels[option], name => names[option], description, text }
        };
        let options: Vec<Value> = question.listing().iter().map(option).collect();
        let instructions = question
            .instructions()
            .map(Content::text)
            .unwrap_or_default();
        self.render(
            "question",
            context! { type => question.kind(), instructions, readout, options },
        )
    }

    pub fn sheet(&self, questions: &[String]) -> Result<String> {
        let questions: Vec<Value> = questions
            .iter()
            .zip(1..)
            .map(|(text, n)| context! { n, text })
            .collect();
        self.render("sheet", context! { questions })
    }

    fn render(&self, part: &str, context: Value) -> Result<String> {
        let template = self.0.get_template(part).map_err(failed)?;
        jinja::render(&template, context).map_err(|why| failed(format!("its {part}: {why}")))
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Request(format!("the wording cannot be used: {error}"))
}
