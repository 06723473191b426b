//! Rebuilds a tokenizer from a GGUF file's vocabulary, for the kinds whose rules we know exactly.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::vocabulary::is_marker;
use crate::engine::Config;
use crate::{Error, Result};

const NORMAL: i32 = 1;
const UNKNOWN: i32 = 2;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;

/// Finding SentencePiece's merges takes the square of a token's length.
const MAX_TOKEN: usize = 4096;

/// The content of an equivalent `tokenizer.json`, or `None` where it would be a guess.
pub fn tokenizer_json(metadata: &Config) -> Result<Option<Value>> {
    let key = |name: &str| format!("tokenizer.ggml.{name}");
    let Some(tokens) = metadata.get::<Vec<String>>(&key("tokens"))? else {
        return Ok(None);
    };
    if let Some(id) = tokens.iter().position(|token| token.len() > MAX_TOKEN) {
        return Err(Error::Model(format!(
            "the GGUF file's token {id} is over the limit of {MAX_TOKEN} bytes"
        )));
    }
    let kinds = metadata
        .get(&key("token_type"))?
        .unwrap_or(vec![NORMAL; tokens.len()]);
    let text = |name: &str| metadata.0[key(name)].as_str().unwrap_or_default();
    let mut tokenizer = match (text("model"), text("pre")) {
        ("gpt2", pre @ ("smollm" | "qwen2" | "qwen35" | "llama-bpe" | "smaug-bpe")) => {
            byte_level(pre, &metadata.0[key("merges")])
        }
        ("llama", _)
            if metadata.0["general.architecture"] == "gemma3"
                && metadata.0[key("add_space_prefix")] == false =>
        {
            sentencepiece(&tokens, &kinds, &metadata.need::<Vec<f64>>(&key("scores"))?)
        }
        ("gemma4", _) => byte_fallback(metadata.0[key("merges")].clone()),
        _ => return Ok(None),
    };
    let added = tokens
        .iter()
        .zip(&kinds)
        .enumerate()
        .filter(|(_, (_, kind))| [UNKNOWN, CONTROL, USER_DEFINED].contains(kind));
    // What a user defined is ordinary text, such as a fine-tune's terms, or Gemma's white space and
    // HTML tags.
    let added = added.map(|(id, (token, &kind))| {
        json!({"id": id, "content": token, "special": kind != USER_DEFINED || is_marker(token),
               "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    });
    tokenizer["added_tokens"] = added.collect();
    tokenizer["model"]["vocab"] = tokens.iter().zip(0..).collect::<Value>();
    Ok(Some(tokenizer))
}

/// Whether llama.cpp starts every prompt with the BOS token, which a template may count on.
pub fn adds_bos(metadata: &Config) -> bool {
    let usual = matches!(
        metadata.0["tokenizer.ggml.model"].as_str(),
        Some("llama" | "gemma4")
    ) || metadata.0["tokenizer.ggml.pre"] == "llama-bpe";
    metadata.0["tokenizer.ggml.add_bos_token"]
        .as_bool()
        .unwrap_or(usual)
}

/// Refuses a tokenizer whose ordinary tokens are not the file's, since the model would read other
/// words.
pub fn check_vocabulary(tokenizer: &tokenizers::Tokenizer, metadata: &Config) -> Result<()> {
    let tokens = metadata.0["tokenizer.ggml.tokens"]
        .as_array()
        .into_iter()
        .flatten();
    let kinds = &metadata.0["tokenizer.ggml.token_type"];
    for (id, token) in tokens.enumerate().filter(|(id, _)| kinds[id] == NORMAL) {
        let found = tokenizer.id_to_token(id as u32).unwrap_or_default();
        if *token != found {
            return Err(Error::Model(format!(
                "the tokenizer is another model's: its token {id} is {found:?} and the GGUF \
                 file's is {token}; give the original model's hub id or folder with --tokenizer, \
                 or as `tokenizer:` in a spec"
            )));
        }
    }
    Ok(())
}

fn byte_level(pre: &str, merges: &Value) -> Value {
    let bytes = |words: bool| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": words});
    let split = |marks: &str, digits: &str| {
        let pattern = format!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?[\p{{L}}{marks}]+|\p{{N}}{digits}| ?[^\s\p{{L}}{marks}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        );
        json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false})
    };
    let steps = match pre {
        "smollm" => [
            json!({"type": "Digits", "individual_digits": true}),
            bytes(true),
        ],
        "qwen2" => [split("", ""), bytes(false)],
        "qwen35" => [split(r"\p{M}", ""), bytes(false)],
        _ => [split("", "{1,3}"), bytes(false)],
    };
    json!({
        "normalizer": pre.starts_with("qwen").then(|| json!({"type": "NFC"})),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": bytes(true),
        "model": {"type": "BPE", "merges": merges, "ignore_merges": matches!(pre, "llama-bpe" | "smaug-bpe")},
    })
}

/// SentencePiece joins whichever neighbours make the best-scoring piece, so every way to cut a
/// piece is a merge.
fn sentencepiece(tokens: &[String], kinds: &[i32], scores: &[f64]) -> Value {
    let ids: HashMap<&str, usize> = tokens.iter().map(String::as_str).zip(0..).collect();
    let mut merges = Vec::new();
    for ((piece, _), score) in tokens
        .iter()
        .zip(kinds)
        .zip(scores)
        .filter(|((_, kind), _)| **kind == NORMAL)
    {
        for (left, right) in piece.char_indices().map(|(cut, _)| piece.split_at(cut)) {
            merges.extend(
                ids.get(left)
                    .zip(ids.get(right))
                    .map(|order| (score, order, [left, right])),
            );
        }
    }
    merges.sort_by(|a, b| b.0.total_cmp(a.0).then(a.1.cmp(&b.1)));
    byte_fallback(json!(
        merges.iter().map(|merge| merge.2).collect::<Vec<_>>()
    ))
}

/// Gemma's kind: merges over the whole text with its spaces as `▁`, and bytes for a character that
/// has no token.
fn byte_fallback(merges: Value) -> Value {
    let replace = |from: &str, to: &str| json!({"type": "Replace", "pattern": {"String": from}, "content": to});
    json!({
        "normalizer": replace(" ", "▁"),
        "decoder": {"type": "Sequence", "decoders": [replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"type": "BPE", "byte_fallback": true, "merges": merges},
    })
}
