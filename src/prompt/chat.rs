//! Renders a model's chat template as transformers does, with thinking off and the date pinned.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use minijinja::{Environment, ErrorKind, Value, context};
use serde::Serialize;
use serde_json::json;

use super::jinja;
use crate::{Error, Result};

/// Some templates print today's date, which would change the prompts overnight.
pub const PINNED_DATE: &str = "2025-01-01";

/// For a model with no template: the messages as plain paragraphs.
const PLAIN: &str =
    "{{ bos_token }}{% for message in messages %}{{ message.content }}\n{% endfor %}";

#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub struct Message {
    pub role: String,
    pub content: String,
    #[serde(skip)]
    pub pictures: PicturePlace,
}

/// Where a message shows pictures.
#[derive(Debug, Clone, Copy, Default)]
pub struct PicturePlace {
    pub count: usize,
    /// The bytes of the content that come before them.
    pub after: usize,
}

impl Message {
    pub fn new(role: &str, content: String) -> Self {
        Self {
            role: role.into(),
            content,
            pictures: PicturePlace::default(),
        }
    }

    /// The text before its pictures and the text after them, each as a message.
    fn halves(&self) -> [Self; 2] {
        let (before, after) = self.content.split_at(self.pictures.after);
        [before, after].map(|text| Self::new(&self.role, text.into()))
    }

    /// With its content as a list of texts and pictures, as multimodal templates take it.
    fn in_parts(&self) -> serde_json::Value {
        let [before, after] = self.halves().map(|half| half.content);
        let text = |text| json!({"type": "text", "text": text});
        let mut parts = Vec::from_iter((!before.is_empty()).then(|| text(before)));
        parts.extend(vec![json!({"type": "image"}); self.pictures.count]);
        parts.push(text(after));
        json!({"role": self.role, "content": parts})
    }
}

#[derive(Clone)]
pub struct ChatTemplate {
    environment: Environment<'static>,
    pub source: String,
    /// What goes before the template's own text.
    pub prefix: String,
    /// It reads a message only as a list of parts, even one that is all text.
    needs_parts: bool,
}

impl ChatTemplate {
    /// `tokens` gives `bos_token` and the like their text.
    pub fn new(source: Option<String>, tokens: &BTreeMap<String, String>) -> Result<Self> {
        let source = jinja::with_line_feeds(source.as_deref().unwrap_or(PLAIN));
        if source.starts_with('\u{feff}') {
            return Err(failed(
                "it starts with a byte-order mark, which the model would read; save it without one",
            ));
        }
        let mut environment = jinja::environment();
        let refuse = |message: String| minijinja::Error::new(ErrorKind::InvalidOperation, message);
        environment.add_function("raise_exception", move |message: String| {
            Err::<Value, _>(refuse(message))
        });
        environment.add_function("strftime_now", move |format: &str| {
            let (date, mut text) = (
                PINNED_DATE.parse::<chrono::NaiveDate>().expect("a date"),
                String::new(),
            );
            let written = write!(
                text,
                "{}",
                date.and_time(chrono::NaiveTime::MIN).format(format)
            );
            written
                .map(|()| text)
                .map_err(|_| refuse(format!("{format:?} is no date format")))
        });
        for (name, text) in tokens {
            environment.add_global(name.clone(), text.as_str());
        }
        // Transformers' `generation` block only marks the assistant's text for training.
        let mut plain = source.clone();
        for open in ["{% ", "{%- "] {
            plain = plain.replace(&format!("{open}generation "), &format!("{open}if true "));
            plain = plain.replace(&format!("{open}endgeneration "), &format!("{open}endif "));
        }
        environment
            .add_template_owned("chat", plain)
            .map_err(failed)?;
        let mut chat = Self {
            environment,
            source,
            prefix: String::new(),
            needs_parts: false,
        };
        let sample = [Message::new("user", "acorn".into())];
        chat.needs_parts =
            chat.render_as(&sample, false).is_err() && chat.render_as(&sample, true).is_ok();
        Ok(chat)
    }

    /// The conversation, and the start of the assistant's next turn.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        self.render_as(messages, self.needs_parts)
    }

    fn render_as(&self, messages: &[Message], in_parts: bool) -> Result<String> {
        let written = messages
            .iter()
            .map(|message| match in_parts || message.pictures.count > 0 {
                true => Value::from_serialize(message.in_parts()),
                false => Value::from_serialize(message),
            });
        let context = context! { messages => Vec::from_iter(written), add_generation_prompt => true, enable_thinking => false, tools => (), documents => () };
        let template = self.environment.get_template("chat").map_err(failed)?;
        let text = self.prefix.clone() + &jinja::render(&template, context).map_err(failed)?;
        let halves = Vec::from_iter(messages.iter().flat_map(Message::halves));
        if let Some(Message { role, .. }) = left_out(&text, &halves) {
            let cure = if role == "system" {
                "move its text into the wording's state"
            } else {
                "use another template"
            };
            return Err(failed(format!(
                "it drops or cuts a {role} message, which the model would never read; {cure}"
            )));
        }
        // A reasoning model's template may ignore the switch and open a block, inside which nothing
        // is an answer.
        Ok(match text.trim_end() {
            thinking if thinking.ends_with("<think>") => format!("{thinking}\n\n</think>\n\n"),
            _ => text,
        })
    }
}

/// A message that `text` does not hold whole. Templates are free to trim and even out white space.
fn left_out<'a>(text: &str, messages: &'a [Message]) -> Option<&'a Message> {
    let search = |text: &str, form: fn(&str) -> Cow<str>| {
        let mut rest = text;
        messages.iter().find(|message| {
            // Some templates move the system message into a later turn.
            if message.role == "system" {
                return !text.contains(&*form(&message.content));
            }
            let after = rest
                .split_once(&*form(&message.content))
                .map(|(_, after)| after);
            rest = after.unwrap_or_default();
            after.is_none()
        })
    };
    search(text, |content| content.trim().into())?;
    search(&without_spaces(text), without_spaces)
}

fn without_spaces(text: &str) -> Cow<'_, str> {
    text.split_whitespace().collect()
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::Model(format!("the model's chat template failed: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str, messages: &[(&str, &str)]) -> Result<String> {
        let messages = messages.iter().map(|&(role, content)| Message {
            role: role.into(),
            content: content.into(),
            pictures: PicturePlace::default(),
        });
        ChatTemplate::new(Some(source.into()), &BTreeMap::new())?.render(&Vec::from_iter(messages))
    }

    #[test]
    fn templates_get_a_pinned_date_python_methods_and_transformers_blocks() {
        // The expected texts are Jinja2's, under transformers' settings.
        for (source, expected) in [
            (r#"{{ strftime_now("%Y") }}"#, "2025"),
            (
                r#"{{ " oak ".strip() }}{% if "elm".startswith("e") %}!{% endif %}"#,
                "oak!",
            ),
            ("{{ ([1,2][::-1])[0] }}", "2"),
            ("{% if tools is not none %}tools{% endif %}", ""),
            (
                "{% if tools is iterable and tools | length > 0 %}tools{% endif %}",
                "",
            ),
            (
                "{% for x in ['a', {}, [], 1, none] if x is sequence %}.{% endfor %}",
                "...",
            ),
            (
                "a\r\n{% if true %}\r\nb\r{{ 'c\r\nd' }}{% endif %}",
                "a\nb\nc\nd",
            ),
            ("  {% generation %}\nash{%- endgeneration %}", "ash"),
        ] {
            assert_eq!(render(source, &[]).unwrap(), expected);
        }
        assert_eq!(
            render("assistant<think>\n\n", &[]).unwrap(),
            "assistant<think>\n\n</think>\n\n"
        );
    }

    #[test]
    fn a_template_that_raises_loops_or_loses_text_is_refused_with_the_cause() {
        let messages = [
            ("system", "Be brief."),
            ("user", " An oak\n\nby the gate. "),
        ];
        let each = |text: &str| format!("{{% for m in messages %}}{text}{{% endfor %}}");
        for (source, cause) in [
            (
                "{{ raise_exception('no system role') }}".to_owned(),
                "no system role",
            ),
            (
                "{{ messages[1].content }}".into(),
                "drops or cuts a system message",
            ),
            (each("{{ m.content[:10] }}"), "drops or cuts a user message"),
            (
                "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"
                    .into(),
                "look for a loop",
            ),
            (
                "{% for a in range(9999) %}{{ 'a' * 99999 }}{% endfor %}".into(),
                "over the limit of 64 MiB",
            ),
            (
                "\u{feff}".to_owned() + &each("{{ m.content }}"),
                "byte-order mark",
            ),
        ] {
            let error = render(&source, &messages).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        let evened = each("{{ m.content | trim | replace('\\n\\n', '\\n') }}");
        assert_eq!(
            render(&evened, &messages).unwrap(),
            "Be brief.An oak\nby the gate."
        );
    }
}
