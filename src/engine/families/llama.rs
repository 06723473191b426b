//! Llama and its kin, SmolLM2 among them: the plain decoder.

use serde_json::json;

use super::{Architecture, Config, Family, Result, plain};

pub const LLAMA: Family = Family {
    name: "llama",
    model_types: &["llama"],
    gguf_name: "llama",
    describe,
    restate_gguf: plain::no_gguf_keys,
    gguf_interleaves_heads: true,
};

/// Its text model is a Llama, and a GGUF file calls it one.
pub const SMOLVLM: Family = Family {
    name: "smolvlm",
    model_types: &["idefics3", "smolvlm"],
    describe: describe_text_of_smolvlm,
    ..LLAMA
};

fn describe_text_of_smolvlm(config: &Config) -> Result<Architecture> {
    match config.get::<String>("model_type")? {
        Some(other) if other != "llama" => {
            Err(super::unsupported(&format!("smolvlm over {other}")))
        }
        _ => describe(config),
    }
}

fn describe(config: &Config) -> Result<Architecture> {
    plain::describe(&config.or(&json!({"max_position_embeddings": 2048})))
}
