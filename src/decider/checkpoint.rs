//! A local model, before and after its weights are loaded.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::Settings;
use super::planned::Planned;
use crate::Result;
use crate::decision::Request;
use crate::engine::{Backend, Device, Engine, Network, Precision, SelfTest};
use crate::hub::ModelFolder;
use crate::prompt::{PINNED_DATE, Prompter, TokenizerLocation};
use crate::topology::Topology;

/// A model's files, configuration, tokenizer and chat template, with no weights in memory.
pub struct Checkpoint {
    pub(crate) network: Network,
    pub(super) prompter: Arc<Prompter>,
    /// The caller chose the tokenizer, so an adapter's does not replace it.
    has_named_tokenizer: bool,
    /// Of the weights and the configuration.
    hashes: OnceLock<(String, String)>,
}

/// A checkpoint with its weights on a device. A clone shares the weights.
#[derive(Clone)]
pub struct Model {
    pub(super) engine: Arc<Engine>,
    pub(super) prompter: Arc<Prompter>,
}

/// SHA-256 of the content that decides a model's answers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Of the weight files, one after another, with an adapter's last.
    pub weights: String,
    /// Of `config.json`, and of an adapter's configuration after it.
    pub config: String,
    /// Of `tokenizer.json`.
    pub tokenizer: String,
    /// Of the chat template and the tokens that it is given.
    pub template: String,
    /// The date that chat templates are given.
    pub date: String,
    /// Of an `mmproj` file, and of how pictures are prepared. It is set only where there are some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) vision: Option<String>,
}

/// What a request would cost.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Footprint {
    /// Tokens through the model.
    pub tokens: usize,
    /// Floating-point operations, attention included.
    pub flops: f64,
}

impl Checkpoint {
    /// Opens a hub id (`owner/name`, with `@revision` or `/file.gguf` if need be), a folder or a
    /// `.gguf` file. A LoRA adapter's folder or hub id opens the base model that it names, with the
    /// adapter applied.
    pub fn open(model: &str) -> Result<Self> {
        Self::open_with(model, None, Path::new(""))
    }

    /// The same with another model's tokenizer, and with relative paths taken from `base`.
    pub fn open_with(model: &str, tokenizer: Option<&str>, base: &Path) -> Result<Self> {
        Self::open_seeing(model, tokenizer, None, base)
    }

    /// The same for a GGUF model whose vision is in `mmproj`, which is llama.cpp's file for it.
    pub fn open_seeing(
        model: &str,
        tokenizer: Option<&str>,
        mmproj: Option<&str>,
        base: &Path,
    ) -> Result<Self> {
        let (mut network, gguf) = Network::locate(model, base)?;
        if let Some(mmproj) = mmproj {
            network = network.with_mmproj(mmproj, base)?;
        }
        let location = match tokenizer {
            Some(named) => {
                let (folder, file) = ModelFolder::locate(named, base)?;
                TokenizerLocation::Given(folder, file)
            }
            None => adapter_tokenizer(&network)?
                .unwrap_or_else(|| TokenizerLocation::Model(network.folder.clone())),
        };
        let prompter = prompter_of(
            &network,
            Prompter::find(&location, gguf.as_ref(), network.context())?,
        );
        Ok(Self {
            network,
            prompter,
            has_named_tokenizer: tokenizer.is_some(),
            hashes: OnceLock::new(),
        })
    }

    /// The same model with a LoRA adapter, as PEFT saves one. `adapter` is a hub id, or a folder
    /// relative to `base`.
    ///
    /// If the adapter was saved with a tokenizer, that and its chat template are used, unless a
    /// tokenizer was named.
    pub fn with_adapter(&self, adapter: &str, base: &Path) -> Result<Self> {
        let network = self.network.locate_adapter(adapter, base)?;
        let prompter = match adapter_tokenizer(&network)? {
            Some(location) if !self.has_named_tokenizer => {
                let gguf = network.gguf_metadata()?;
                prompter_of(
                    &network,
                    Prompter::find(&location, gguf.as_ref(), network.context())?,
                )
            }
            _ if network.vision.is_ok() == self.network.vision.is_ok() => self.prompter.clone(),
            _ => prompter_of(&network, Prompter::clone(&self.prompter)),
        };
        Ok(Self {
            network,
            prompter,
            has_named_tokenizer: self.has_named_tokenizer,
            hashes: OnceLock::new(),
        })
    }

    /// Reads the weights onto `device`. A GPU must first pass its self-test.
    pub fn load(&self, precision: Precision, device: Device) -> Result<Model> {
        SelfTest::demand(Backend::open(device)?.device)?;
        let engine = Arc::new(self.network.load(precision, device)?);
        Ok(Model {
            engine,
            prompter: self.prompter.clone(),
        })
    }

    /// What to tell a user before [`Checkpoint::load`], if the weights will not fit in memory.
    /// Without the `harness` feature the free memory is not known, and there is never a warning.
    #[cfg_attr(not(feature = "harness"), allow(unused_variables))]
    pub fn memory_warning(&self, precision: Precision, device: Device) -> Option<String> {
        #[cfg(feature = "harness")]
        return self.network.memory_warning(precision, device);
        #[cfg(not(feature = "harness"))]
        None
    }

    /// The first call reads every weight file.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let hashes = self
            .hashes
            .get()
            .cloned()
            .map_or_else(|| self.network.hashes(), Ok)?;
        let (weights, config) = self.hashes.get_or_init(|| hashes).clone();
        let (tokenizer, template) = (
            self.prompter.tokenizer_hash.clone(),
            self.prompter.template_hash.clone(),
        );
        Ok(Fingerprint {
            weights,
            config,
            tokenizer,
            template,
            date: PINNED_DATE.into(),
            vision: None,
        })
    }

    /// The family's name.
    pub fn family(&self) -> &'static str {
        self.network.family()
    }

    /// The number of layers.
    pub fn layers(&self) -> usize {
        self.network.layers()
    }

    /// The most tokens that one prompt may have.
    pub fn context(&self) -> usize {
        self.network.context()
    }

    /// What a user should be told before trusting this model's answers, if anything.
    pub fn warning(&self) -> Option<&'static str> {
        self.prompter.warning()
    }

    /// The hub commit, for a hub model.
    pub fn revision(&self) -> Option<&str> {
        self.network.folder.revision()
    }

    /// The named precision that [`Precision::Native`] amounts to. It stays for packed weights.
    pub fn resolve(&self, precision: Precision) -> Precision {
        self.network.resolve(precision)
    }

    /// The number of tokens in a user's text alone.
    pub fn count_tokens(&self, text: &str) -> Result<usize> {
        Ok(self.prompter.vocabulary.encode_text(text)?.len())
    }

    /// Plans `request`, and fails wherever deciding it would: on the context, the labels or the
    /// wording. It counts nothing as prepared.
    pub fn footprint(&self, request: &Request, settings: &Settings) -> Result<Footprint> {
        if settings.topology == Topology::Frozen {
            self.network.check_can_freeze()?;
        }
        let Planned { plan, .. } = Planned::cold(&self.prompter, request, settings)?;
        Ok(Footprint {
            tokens: plan.tokens(),
            flops: self.network.flops(&plan)?,
        })
    }
}

fn prompter_of(network: &Network, mut prompter: Prompter) -> Arc<Prompter> {
    prompter.vision = network.vision.clone();
    prompter.into()
}

/// A fine-tune is prompted as it was trained, so the tokenizer that was saved with it goes before
/// the base model's.
fn adapter_tokenizer(network: &Network) -> Result<Option<TokenizerLocation>> {
    let Some(folder) = network.adapter_folder() else {
        return Ok(None);
    };
    Ok(folder
        .find("tokenizer.json")?
        .map(|_| TokenizerLocation::Given(folder.clone(), None)))
}

impl Model {
    /// The size of the weights as they were loaded.
    pub fn weight_bytes(&self) -> usize {
        self.engine.weight_bytes()
    }

    /// The text of some token ids.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.prompter.vocabulary.decode(ids)
    }
}
