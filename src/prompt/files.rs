//! Reads a checkpoint's tokenizer and chat template from all the files that transformers takes them
//! from.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tokenizers::{AddedToken, ModelWrapper, Tokenizer};

use super::vocabulary::failed;
use crate::engine::Config;
use crate::hub::ModelFolder;
use crate::{Error, Result};

/// The classes that take `tokenizer.json` as it is, and have no tokens of their own to fall back
/// on.
const PLAIN_CLASSES: [&str; 2] = ["PreTrainedTokenizerFast", "TokenizersBackend"];

/// What turns messages into ids, before it is put together.
pub struct TokenizerFiles {
    /// The text of `tokenizer.json`.
    pub tokenizer: String,
    pub template: Option<String>,
    /// `tokenizer_config.json`, with what older checkpoints keep in other files.
    pub config: Config,
}

impl TokenizerFiles {
    /// For a tokenizer that was rebuilt from a GGUF file.
    pub fn of_tokenizer(tokenizer: &Value) -> Self {
        Self {
            tokenizer: tokenizer.to_string(),
            template: None,
            config: Config::default(),
        }
    }

    pub fn read(folder: &ModelFolder, file: &str) -> Result<Self> {
        let json = |name| {
            Ok::<_, Error>(
                folder
                    .find(name)?
                    .map(|file| Config::read(&file))
                    .transpose()?
                    .unwrap_or_default(),
            )
        };
        let mut config = json("tokenizer_config.json")?;
        if !config.has("added_tokens_decoder") {
            let older = json("special_tokens_map.json")?;
            let keys = [&config, &older]
                .into_iter()
                .filter_map(|file| file.0.as_object())
                .flatten();
            config = Config(keys.map(|(key, value)| (key, value.clone())).collect());
            config.0["added_tokens_decoder"] = by_id(&json("added_tokens.json")?);
        }
        let template = match (
            folder.find("chat_template.jinja")?,
            &config.0["chat_template"],
        ) {
            (Some(file), _) => Some(file.text()?),
            (None, Value::Array(named)) => Some(default_template(named)?),
            (None, Value::String(template)) => Some(template.clone()),
            (None, _) => match json("chat_template.json")?.get("chat_template")? {
                None => folder
                    .find("additional_chat_templates/default.jinja")?
                    .map(|file| file.text())
                    .transpose()?,
                found => found,
            },
        };
        // The one file that must be there comes last, so a download that was cut short cannot pass
        // for a whole one.
        let tokenizer = folder.find(file)?.ok_or_else(|| {
            Error::Model(format!(
                "{folder} has no {file}; give the original model's hub id or folder with \
                 --tokenizer, or as `tokenizer:` in a spec"
            ))
        })?;
        Ok(Self {
            tokenizer: tokenizer.tokenizer_text()?,
            template,
            config,
        })
    }

    /// The text of each token that has a name, such as `bos_token`.
    pub fn named_tokens(&self) -> BTreeMap<String, String> {
        let tables = [&self.config.0, &self.config.0["extra_special_tokens"]];
        let entries = tables.into_iter().filter_map(Value::as_object).flatten();
        let named = entries.filter(|(key, _)| key.ends_with("_token"));
        named
            .filter_map(|(key, token)| {
                Some((
                    key.clone(),
                    token.as_str().or(token["content"].as_str())?.into(),
                ))
            })
            .collect()
    }

    /// Whether transformers could fill in the token called `name` from its own code, where no file
    /// mentions it.
    pub fn leaves_to_class(&self, name: &str) -> bool {
        let is_plain = PLAIN_CLASSES
            .iter()
            .any(|class| self.config.0["tokenizer_class"] == *class);
        self.config.0.get(name).is_none() && !is_plain
    }

    /// The tokenizer as transformers builds it, and a note of each way in which that departs from
    /// `tokenizer.json`.
    pub fn build_tokenizer(&self) -> Result<(Tokenizer, Vec<String>)> {
        let (mut tokenizer, mut changes): (Tokenizer, _) =
            (self.tokenizer.parse().map_err(failed)?, Vec::new());
        if let Some(scheme) = self.llama_space_scheme(&tokenizer) {
            let step = json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": false});
            let step: tokenizers::PreTokenizerWrapper =
                serde_json::from_str(&step.to_string()).map_err(failed)?;
            tokenizer
                .with_normalizer(None::<tokenizers::NormalizerWrapper>)
                .map_err(failed)?;
            tokenizer.with_pre_tokenizer(Some(step));
            changes.push(format!("spaces {scheme}"));
        }
        let known = tokenizer.get_added_tokens_decoder();
        let listed = self
            .config
            .get::<BTreeMap<u32, Value>>("added_tokens_decoder")?
            .unwrap_or_default();
        for (id, entry) in listed {
            let token = added_token(&entry, known.get(&id));
            if known.get(&id) == Some(&token) {
                continue;
            }
            changes.push(format!("{token:?}"));
            let content = token.content.clone();
            tokenizer.add_tokens([token]).map_err(failed)?;
            if tokenizer.token_to_id(&content) != Some(id) {
                return Err(Error::Model(format!(
                    "the tokenizer's settings give the added token {content:?} the id {id}, and \
                     tokenizer.json does not; save the tokenizer again with transformers"
                )));
            }
        }
        changes.extend(self.add_markers(&mut tokenizer)?);
        self.check_is_applied(&tokenizer)?;
        Ok((tokenizer, changes))
    }

    /// Makes a token of each special text that the template writes and only the settings list.
    /// Gives those that it made.
    fn add_markers(&self, tokenizer: &mut Tokenizer) -> Result<Vec<String>> {
        let lists =
            ["additional_special_tokens", "extra_special_tokens"].map(|key| &self.config.0[key]);
        let listed = lists.into_iter().filter_map(Value::as_array).flatten();
        let listed = listed
            .filter_map(|token| token.as_str().or(token["content"].as_str()))
            .map(str::to_owned);
        let (template, added) = (
            self.template.as_deref().unwrap_or_default(),
            tokenizer.get_added_vocabulary().get_vocab(),
        );
        let named = self
            .named_tokens()
            .into_iter()
            .filter(|(name, text)| template.contains(name) || template.contains(text));
        let written = listed
            .filter(|text| template.contains(text))
            .chain(named.map(|(_, text)| text));
        let markers: Vec<String> = written
            .filter(|text| !text.is_empty() && !added.contains_key(text))
            .collect();
        if let Some(text) = markers
            .iter()
            .find(|text| tokenizer.token_to_id(text).is_none())
        {
            return Err(Error::Model(format!(
                "the chat template writes the special token {text:?}, which tokenizer.json lacks; \
                 save the tokenizer again with transformers"
            )));
        }
        tokenizer
            .add_tokens(
                markers
                    .iter()
                    .map(|text| AddedToken::from(text.as_str(), true)),
            )
            .map_err(failed)?;
        Ok(markers)
    }

    /// Refuses the settings under which transformers would give other ids.
    fn check_is_applied(&self, tokenizer: &Tokenizer) -> Result<()> {
        let settings = &self.config.0;
        let steps = json!(tokenizer.get_pre_tokenizer()).to_string();
        let adds_no_space =
            steps.contains("ByteLevel") && !steps.contains(r#""add_prefix_space":true"#);
        let has_dropout =
            matches!(tokenizer.get_model(), ModelWrapper::BPE(bpe) if bpe.dropout > Some(0.0));
        let unapplied = [
            (
                "split_special_tokens",
                settings["split_special_tokens"] == true,
            ),
            (
                "add_prefix_space",
                settings["add_prefix_space"] == true && adds_no_space,
            ),
            ("dropout", has_dropout),
        ];
        match unapplied.into_iter().find(|setting| setting.1) {
            None => Ok(()),
            Some((name, _)) => Err(Error::Model(format!(
                "the tokenizer sets {name}, which is not applied; turn it off if the model was \
                 trained without it"
            ))),
        }
    }

    /// Where Llama 2's tokenizer adds a space. Transformers decides that from the settings,
    /// whatever the file says.
    fn llama_space_scheme(&self, tokenizer: &Tokenizer) -> Option<&'static str> {
        let settings = &self.config.0;
        let is_llama = settings["tokenizer_class"]
            .as_str()?
            .starts_with("LlamaTokenizer");
        let is_sentencepiece =
            matches!(tokenizer.get_model(), ModelWrapper::BPE(bpe) if bpe.byte_fallback);
        let scheme = match (
            settings["add_prefix_space"] != false,
            settings["legacy"] == true,
        ) {
            (false, _) => "never",
            (true, true) => "always",
            (true, false) => "first",
        };
        (is_llama && is_sentencepiece).then_some(scheme)
    }
}

/// `added_tokens.json` in the form of `added_tokens_decoder`.
fn by_id(added: &Config) -> Value {
    let tokens = added.0.as_object().into_iter().flatten();
    tokens
        .map(|(content, id)| (id.to_string(), json!({"content": content})))
        .collect()
}

/// An entry of `added_tokens_decoder`. One that `tokenizer.json` has too changes only the spaces
/// that it swallows.
fn added_token(entry: &Value, known: Option<&AddedToken>) -> AddedToken {
    let content = entry["content"].as_str().unwrap_or_default();
    let flag = |name: &str, default: bool| entry[name].as_bool().unwrap_or(default);
    let token = known
        .filter(|known| known.content == content)
        .cloned()
        .unwrap_or_else(|| {
            let token = AddedToken::from(content, flag("special", false))
                .single_word(flag("single_word", false));
            token.normalized(flag("normalized", !flag("special", false)))
        });
    AddedToken {
        lstrip: flag("lstrip", token.lstrip),
        rstrip: flag("rstrip", token.rstrip),
        ..token
    }
}

fn default_template(named: &[Value]) -> Result<String> {
    let template = named
        .iter()
        .find(|entry| entry["name"] == "default")
        .and_then(|entry| entry["template"].as_str());
    let why = "the model has several chat templates and none is named default; save one as \
               chat_template.jinja";
    template
        .map(Into::into)
        .ok_or_else(|| Error::Model(why.into()))
}
