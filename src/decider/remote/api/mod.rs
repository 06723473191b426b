//! The APIs that a server may speak. Each engine's is one file, which writes a request and reads a
//! reply.

mod llama_cpp;
mod openai;
mod sglang;
mod vllm;

use serde_json::Value;

use super::listing::Listing;
use crate::Result;
use crate::keyword::keyword;
use crate::prompt::{Fork, Prompt, Prompter};

keyword! {
    /// What a server speaks.
    #[derive(Default)]
    pub enum Api as "api" {
        /// Typed questions go in and answers come out. The server writes its own prompts.
        #[default]
        SystemOne = "systemone",
        /// The `/completion` route of `llama-server`.
        LlamaCpp = "llama-cpp",
        /// vLLM's `/v1/completions`.
        Vllm = "vllm",
        /// SGLang's `/generate`.
        Sglang = "sglang",
        /// `/v1/chat/completions` with log-probabilities, as Ollama and many others have it.
        OpenAi = "openai",
    }
}

impl Api {
    /// None for a server that writes its own prompts.
    pub(super) fn dialect(self) -> Option<&'static dyn Dialect> {
        match self {
            Self::SystemOne => None,
            Self::LlamaCpp => Some(&llama_cpp::LlamaCpp),
            Self::Vllm => Some(&vllm::Vllm),
            Self::Sglang => Some(&sglang::Sglang),
            Self::OpenAi => Some(&openai::OpenAi),
        }
    }

    /// Whether isolab writes the prompts and reads log-probabilities.
    pub fn is_engine(self) -> bool {
        self.dialect().is_some()
    }

    /// Whether a client can switch the server's cache off.
    pub fn controls_cache(self) -> bool {
        self.dialect().is_some_and(Dialect::controls_cache)
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

/// How one engine is asked for the next token's log-probabilities.
pub trait Dialect: Sync {
    fn route(&self) -> &'static str;

    fn controls_cache(&self) -> bool;

    /// How many of the likeliest tokens to ask for: first, and then each time that a label is
    /// missing.
    fn list_sizes(&self, vocabulary: usize) -> Vec<usize>;

    fn body(&self, query: &Query) -> Result<Value>;

    /// Fails with what the reply lacks.
    fn listing(&self, query: &Query, reply: &Value) -> Result<Listing, &'static str>;
}

/// One read of the next token.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub model: &'a str,
    pub prompter: &'a Prompter,
    pub prompt: &'a Prompt,
    /// The ids between the prompt and the fork that is read.
    pub path: &'a [u32],
    pub list_size: usize,
    pub cache: Cache,
}

/// What a read may take from the server's cache.
#[derive(Clone, Copy)]
pub struct Cache {
    /// Reads with equal salts may share tokens, and no others.
    pub salt: u128,
    /// Whether it is the first with its salt.
    pub is_cold: bool,
    /// Where the server said that it had put that first one.
    pub slot: Option<u64>,
}

impl Cache {
    /// For a read that shares nothing with any before it.
    pub fn cold() -> Self {
        Self {
            salt: rand::random(),
            is_cold: true,
            slot: None,
        }
    }
}

impl Query<'_> {
    pub fn ids(&self) -> Vec<u32> {
        [&self.prompt.ids, self.path].concat()
    }

    pub fn fork(&self) -> &Fork {
        &self.prompt.labels.forks[self.path]
    }

    fn salt(&self) -> String {
        format!("{:032x}", self.cache.salt)
    }
}

const NO_LOG_PROBABILITIES: &str = "the reply has no log-probabilities";

fn count(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}

fn id(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}
