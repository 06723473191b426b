//! Finds a model's tokenizer and chat template.

use std::collections::BTreeMap;

use tokenizers::Tokenizer;

use super::chat::{ChatTemplate, Message};
use super::files::TokenizerFiles;
use super::gguf_tokenizer::{adds_bos, check_vocabulary, tokenizer_json};
use super::vocabulary::{Vocabulary, failed};
use crate::engine::{Config, Vision};
use crate::hash::sha256;
use crate::hub::ModelFolder;
use crate::{Error, Result};

/// Everything that turns messages into ids for one model.
#[derive(Clone)]
pub struct Prompter {
    pub vocabulary: Vocabulary,
    pub(super) chat: ChatTemplate,
    /// The most tokens that a prompt may have.
    pub context: usize,
    has_template: bool,
    pub tokenizer_hash: String,
    pub template_hash: String,
    /// What the model sees with, or why it takes no picture.
    pub vision: Result<Vision, String>,
}

/// Why a server is sent no picture: one that ignored it would answer all the same.
pub const LOCAL_ONLY: &str = "pictures go only to a local model";

/// The text of tokens such as `bos_token`, by name.
type NamedTokens = BTreeMap<String, String>;

/// The tokens that every template is given, by transformers' name and by GGUF's.
const USUAL_TOKENS: [(&str, &str); 4] = [
    ("bos_token", "bos"),
    ("eos_token", "eos"),
    ("unk_token", "unknown"),
    ("pad_token", "padding"),
];

/// Where to look for a tokenizer.
pub enum TokenizerLocation {
    /// In the model's GGUF file if it is one and holds enough, or else in this folder of the model.
    Model(ModelFolder),
    /// In this folder alone, and under this name if that is not `tokenizer.json`.
    Given(ModelFolder, Option<String>),
}

impl Prompter {
    /// `gguf` is the metadata of a model that is a GGUF file.
    pub fn find(
        location: &TokenizerLocation,
        gguf: Option<&Config>,
        context: usize,
    ) -> Result<Self> {
        const USUAL_FILE: &str = "tokenizer.json";
        let mut files = match location {
            TokenizerLocation::Given(folder, file) => {
                TokenizerFiles::read(folder, file.as_deref().unwrap_or(USUAL_FILE))?
            }
            TokenizerLocation::Model(folder) => {
                match gguf.map(tokenizer_json).transpose()?.flatten() {
                    Some(json) => TokenizerFiles::of_tokenizer(&json),
                    None => TokenizerFiles::read(folder, USUAL_FILE)?,
                }
            }
        };
        if let Some(metadata) = gguf {
            files.template = files.template.or(metadata.get("tokenizer.chat_template")?);
        }
        Self::new(&files, gguf.unwrap_or(&Config::default()), context)
    }

    /// What a user should be told before trusting these prompts, if anything.
    pub fn warning(&self) -> Option<&'static str> {
        let plain = "has no chat template, so it gets plain text; if it is a chat model, its \
                     files are incomplete";
        (!self.has_template).then_some(plain)
    }

    fn new(files: &TokenizerFiles, gguf: &Config, context: usize) -> Result<Self> {
        let (tokenizer, mut changes) = files.build_tokenizer()?;
        check_vocabulary(&tokenizer, gguf)?;
        if gguf.0["tokenizer.ggml.add_eos_token"] == true {
            let why = "the GGUF file ends every prompt with EOS (add_eos_token), after which no \
                       answer can be read";
            return Err(Error::Model(format!("{why}; give a chat model")));
        }
        let mut tokens = named_tokens(files, gguf)?;
        let ends =
            ["bos_token", "eos_token"].map(|name| tokens.get(name).cloned().unwrap_or_default());
        // A template writes its own BOS. Without one, a prompt starts with whatever the tokenizer
        // would add.
        if files.template.is_none() && !adds_bos(gguf) {
            tokens.insert("bos_token".into(), added_at_start(&tokenizer)?);
        }
        check_nothing_is_unnamed(files, &tokens)?;

        let (template, named) = (files.template.clone(), tokens.clone());
        let tried = super::jinja::trial(move || {
            ChatTemplate::new(template, &named).and_then(|chat| Ok((sample(&chat)?, chat)))
        });
        let (start, mut chat) =
            tried.map_err(|why| Error::Model(format!("the chat template fails: {why}")))??;
        let [bos, eos] = &ends;
        if !start.starts_with(bos) && adds_bos(gguf) {
            chat.prefix = bos.clone();
        }
        let vocabulary = Vocabulary::new(tokenizer, &chat.source, &[bos, eos])?;
        changes.extend(vocabulary.has_added_words.then(|| "added words".into()));
        Ok(Self {
            context,
            has_template: files.template.is_some(),
            tokenizer_hash: sha256(files.tokenizer.clone() + &changes.concat()),
            template_hash: sha256(format!("{}{}{tokens:?}", chat.prefix, chat.source)),
            vocabulary,
            chat,
            vision: Err(LOCAL_ONLY.into()),
        })
    }
}

/// The usual tokens, and any other that the template mentions.
fn named_tokens(files: &TokenizerFiles, gguf: &Config) -> Result<NamedTokens> {
    let mut tokens = files.named_tokens();
    let template = files.template.as_deref().unwrap_or_default();
    tokens.retain(|name, _| {
        USUAL_TOKENS.iter().any(|usual| usual.0 == name) || template.contains(name)
    });
    for (name, key) in USUAL_TOKENS {
        let id = gguf.get::<usize>(&format!("tokenizer.ggml.{key}_token_id"))?;
        if let Some(text) = id.and_then(|id| gguf.0["tokenizer.ggml.tokens"][id].as_str()) {
            tokens.entry(name.into()).or_insert(text.into());
        }
    }
    Ok(tokens)
}

fn added_at_start(tokenizer: &Tokenizer) -> Result<String> {
    let bare = tokenizer.encode("a", false).map_err(failed)?;
    let whole = tokenizer.encode("a", true).map_err(failed)?;
    Ok(whole
        .get_tokens()
        .iter()
        .take_while(|token| !bare.get_tokens().contains(token))
        .cloned()
        .collect())
}

/// Jinja writes nothing for a token that it was not given, where transformers or llama.cpp would
/// have a default.
fn check_nothing_is_unnamed(files: &TokenizerFiles, tokens: &NamedTokens) -> Result<()> {
    const MARK: &str = "UNNAMED-TOKEN";
    for name in ["bos_token", "eos_token"] {
        if tokens.contains_key(name) || !files.leaves_to_class(name) {
            continue;
        }
        let mut marked = tokens.clone();
        marked.insert(name.into(), MARK.into());
        if sample(&ChatTemplate::new(files.template.clone(), &marked)?)?.contains(MARK) {
            return Err(Error::Model(format!(
                "the chat template writes {name}, and the model's files do not say what that is; \
                 add it to tokenizer_config.json, or give the original model's with --tokenizer"
            )));
        }
    }
    Ok(())
}

/// A short conversation, in which a template shows what it writes.
fn sample(chat: &ChatTemplate) -> Result<String> {
    let turn = |role: &str| Message::new(role, "?".into());
    chat.render(&[turn("user"), turn("assistant"), turn("user")])
        .or_else(|_| chat.render(&[turn("user")]))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::Value;

    use super::*;
    use crate::engine::Network;

    fn prompter(model: &str) -> Prompter {
        let (network, gguf) = Network::locate(model, Path::new("fixtures")).unwrap();
        Prompter::find(
            &TokenizerLocation::Model(network.folder.clone()),
            gguf.as_ref(),
            network.context(),
        )
        .unwrap()
    }

    #[test]
    fn prompts_and_texts_have_the_ids_that_transformers_gives_from_folders_and_gguf_files() {
        for family in [
            "llama", "llama3", "smollm3", "qwen2", "qwen3", "qwen3_5", "gemma3", "gemma4",
        ] {
            let folder = ModelFolder::Local(format!("fixtures/tiny/{family}").into());
            let reference = Config::read(&folder.need("reference.json").unwrap()).unwrap();
            for model in [format!("tiny/{family}"), format!("gguf/{family}.gguf")] {
                let Prompter {
                    vocabulary, chat, ..
                } = prompter(&model);
                for case in reference.need::<Vec<Value>>("chats").unwrap() {
                    let messages: Vec<Message> =
                        serde_json::from_value(case["messages"].clone()).unwrap();
                    let text = chat.render(&messages).unwrap();
                    assert_eq!(text, case["text"], "{model}");
                    assert_eq!(
                        Value::from(vocabulary.encode(&text, &<_>::default()).unwrap()),
                        case["ids"],
                        "{model}"
                    );
                }
                for case in reference.need::<Vec<Value>>("texts").unwrap() {
                    let ids = vocabulary
                        .encode_text(case["text"].as_str().unwrap())
                        .unwrap();
                    assert_eq!(Value::from(ids), case["ids"], "{model}: {}", case["text"]);
                }
            }
        }
    }

    #[test]
    fn with_no_template_a_prompt_gets_one_bos_only_if_the_tokenizer_adds_one() {
        for (family, start) in [("llama3", "<|begin_of_text|>oak\n"), ("qwen2", "oak\n")] {
            let files = TokenizerFiles::read(
                &ModelFolder::Local(format!("fixtures/tiny/{family}").into()),
                "tokenizer.json",
            )
            .unwrap();
            let Prompter {
                vocabulary, chat, ..
            } = Prompter::new(
                &TokenizerFiles {
                    template: None,
                    ..files
                },
                &Config::default(),
                64,
            )
            .unwrap();
            let text = chat.render(&[Message::new("user", "oak".into())]).unwrap();
            assert_eq!(
                vocabulary
                    .decode(&vocabulary.encode(&text, &<_>::default()).unwrap())
                    .unwrap(),
                start
            );
        }
    }
}
