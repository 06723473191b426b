//! The tiny Llama behind each engine's API, with replies in the shapes that their manuals give.

use std::collections::HashMap;
use std::path::Path;

use isolab::engine::{Device, Engine, Network, Plan, Precision};
use serde_json::{Value, json};
use tokenizers::Tokenizer;

use crate::remote::mock::{Mock, Say, Seen};
use crate::run::sandbox::ROOT;

/// One read, before it is put into an API's shape. A test may change any of it.
pub struct Read {
    /// The whole vocabulary, the likeliest first.
    pub ranked: Vec<(u32, f64)>,
    pub prompt_tokens: usize,
    pub cached_tokens: Option<usize>,
}

impl Read {
    /// Leaves a token out of every list.
    pub fn drop_token(&mut self, text: &str) {
        let id = id_of(text);
        self.ranked.retain(|entry| entry.0 != id);
    }

    /// Gives the tokens with these texts these probabilities, and spreads the rest over the others.
    pub fn set(&mut self, shares: &[(&str, f64)]) {
        let shares =
            HashMap::<_, _>::from_iter(shares.iter().map(|&(text, share)| (id_of(text), share)));
        let rest = (1.0 - shares.values().sum::<f64>()) / (self.ranked.len() - shares.len()) as f64;
        for (id, log) in &mut self.ranked {
            *log = shares.get(id).unwrap_or(&rest).ln();
        }
        self.ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    }
}

fn tokenizer() -> &'static Tokenizer {
    static TOKENIZER: std::sync::OnceLock<Tokenizer> = std::sync::OnceLock::new();
    let path = Path::new(ROOT).join("fixtures/tiny/llama/tokenizer.json");
    TOKENIZER.get_or_init(|| Tokenizer::from_file(path).unwrap())
}

/// The first token of `text`.
fn id_of(text: &str) -> u32 {
    encode(text)[0]
}

fn encode(text: &str) -> Vec<u32> {
    tokenizer().encode(text, false).unwrap().get_ids().to_vec()
}

fn text_of(id: u32) -> String {
    tokenizer().decode(&[id], false).unwrap()
}

pub fn honest() -> Mock {
    serving(|_| {})
}

pub fn serving(change: impl FnMut(&mut Read) + Send + 'static) -> Mock {
    Mock::start(script(change))
}

pub fn script(
    mut change: impl FnMut(&mut Read) + Send + 'static,
) -> impl FnMut(&Seen) -> Say + Send {
    let network = Network::open(&format!("{ROOT}/fixtures/tiny/llama")).unwrap();
    let engine = network.load(Precision::F32, Device::Cpu).unwrap();
    // The last prompt under each salt.
    let mut caches = HashMap::<String, Vec<u32>>::new();
    move |Seen { route, body, .. }| {
        let prompt = match body.get("messages") {
            Some(_) => encode(&chat(body)),
            None => {
                serde_json::from_value(body.get("prompt").unwrap_or(&body["input_ids"]).clone())
                    .unwrap()
            }
        };
        let earlier = caches.insert(body["cache_salt"].to_string(), prompt.clone());
        let earlier = earlier
            .filter(|_| body["cache_prompt"] != false)
            .unwrap_or_default();
        let common = earlier
            .iter()
            .zip(&prompt)
            .take_while(|(a, b)| a == b)
            .count();
        let mut read = Read {
            ranked: ranked(&engine, &prompt),
            prompt_tokens: prompt.len(),
            // Ollama says nothing of its cache.
            cached_tokens: body
                .get("messages")
                .is_none()
                .then_some(common.min(prompt.len() - 1)),
        };
        change(&mut read);
        Say::Json(match route.as_str() {
            "POST /completion" => llama_cpp(body, &read),
            "POST /v1/completions" => vllm(body, &read),
            "POST /generate" => sglang(body, &read),
            "POST /v1/chat/completions" => openai(body, &read),
            _ => return Say::status(404, "no such route"),
        })
    }
}

/// The fixture's chat template, written out.
fn chat(body: &Value) -> String {
    let messages = body["messages"].as_array().unwrap();
    let turn = |role: &str, content: &str| format!("<|im_start|>{role}\n{content}<|im_end|>\n");
    let mut text = turn("system", "You are a small model made for tests.");
    for message in messages {
        text += &turn(
            message["role"].as_str().unwrap(),
            message["content"].as_str().unwrap(),
        );
    }
    match body["continue_final_message"] == true {
        true => text.strip_suffix("<|im_end|>\n").unwrap().to_owned(),
        false => text + "<|im_start|>assistant\n",
    }
}

fn ranked(engine: &Engine, prompt: &[u32]) -> Vec<(u32, f64)> {
    let mut plan = Plan::default();
    let end = plan.extend(None, prompt);
    plan.read(end);
    let hidden = engine.run(&plan).unwrap().hidden;
    let logits = engine.vocabulary_logits(&[&hidden[0]]).unwrap().remove(0);
    let total: f64 = logits.iter().map(|&logit| f64::from(logit).exp()).sum();
    let mut ranked =
        Vec::from_iter((0..).zip(logits.iter().map(|&logit| f64::from(logit) - total.ln())));
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

fn top<'a>(read: &'a Read, count: &Value) -> impl Iterator<Item = &'a (u32, f64)> {
    read.ranked.iter().take(count.as_u64().unwrap() as usize)
}

fn named<'a>(read: &'a Read, ids: &'a Value) -> impl Iterator<Item = &'a (u32, f64)> {
    let is_named = |entry: &&(u32, f64)| ids.as_array().unwrap().contains(&entry.0.into());
    read.ranked.iter().filter(is_named)
}

fn llama_cpp(body: &Value, read: &Read) -> Value {
    let entry = |&(id, log): &(u32, f64)| json!({"id": id, "token": text_of(id), "logprob": log});
    json!({
        "model": "tiny.gguf",
        "id_slot": 3,
        "tokens_evaluated": read.prompt_tokens,
        "timings": {"cache_n": read.cached_tokens},
        "completion_probabilities": [{"top_logprobs": Value::from_iter(top(read, &body["n_probs"]).map(entry))}],
    })
}

fn usage(read: &Read) -> Value {
    json!({"prompt_tokens": read.prompt_tokens, "prompt_tokens_details": {"cached_tokens": read.cached_tokens}})
}

fn vllm(body: &Value, read: &Read) -> Value {
    let entries = match body.get("logprob_token_ids") {
        Some(ids) => Vec::from_iter(named(read, ids).chain(&read.ranked[..1])),
        None => Vec::from_iter(top(read, &body["logprobs"])),
    };
    let name = |id| format!("token_id:{id}");
    let list = Value::from_iter(
        entries
            .iter()
            .map(|&&(id, log)| (name(id), log.max(-9999.0))),
    );
    let written = read.ranked[0].0;
    json!({
        "model": body["model"],
        "choices": [{"text": text_of(written), "logprobs": {"tokens": [name(written)], "top_logprobs": [list]}}],
        "usage": usage(read),
    })
}

fn sglang(body: &Value, read: &Read) -> Value {
    let entry = |&(id, log): &(u32, f64)| json!([log, id, text_of(id)]);
    json!({"meta_info": {
        "prompt_tokens": read.prompt_tokens,
        "cached_tokens": read.cached_tokens,
        "output_token_ids_logprobs": [Value::from_iter(named(read, &body["token_ids_logprob"]).map(entry))],
        "output_top_logprobs": [Value::from_iter(top(read, &body["top_logprobs_num"]).map(entry))],
    }})
}

fn openai(body: &Value, read: &Read) -> Value {
    let entry =
        |&(id, log): &(u32, f64)| json!({"token": text_of(id), "logprob": log.max(-9999.0)});
    let list = Value::from_iter(top(read, &body["top_logprobs"]).map(entry));
    json!({
        "model": body["model"],
        "choices": [{"logprobs": {"content": [{"top_logprobs": list}]}}],
        "usage": usage(read),
    })
}
