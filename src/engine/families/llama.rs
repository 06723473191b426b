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

fn describe(config: &Config) -> Result<Architecture> {
    plain::describe(&config.or(&json!({"max_position_embeddings": 2048})))
}
