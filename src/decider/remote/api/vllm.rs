//! vLLM. It takes token ids, and gives the log-probabilities of those that are named.

use serde_json::{Value, json};

use super::{Dialect, NO_LOG_PROBABILITIES, Query, count};
use crate::Result;
use crate::decider::remote::listing::{Listed, Listing};

/// The most ids that one request may name.
const MAX_NAMED: usize = 128;

pub struct Vllm;

/// Where a label may end, all other tokens count too, so the likeliest ones say more.
fn names_labels(query: &Query) -> bool {
    let fork = query.fork();
    fork.ending.is_none() && fork.ids.len() <= MAX_NAMED
}

impl Dialect for Vllm {
    fn route(&self) -> &'static str {
        "/v1/completions"
    }

    fn controls_cache(&self) -> bool {
        true
    }

    fn list_sizes(&self, _: usize) -> Vec<usize> {
        // The default of --max-logprobs.
        vec![20]
    }

    fn body(&self, query: &Query) -> Result<Value> {
        let mut body = json!({
            "model": query.model,
            "prompt": query.ids(),
            "max_tokens": 1,
            "temperature": 0,
            "repetition_penalty": 1,
            "logprobs": query.list_size,
            "return_tokens_as_token_ids": true,
            "cache_salt": query.salt(),
        });
        if names_labels(query) {
            body["logprob_token_ids"] = query.fork().ids.iter().copied().collect();
        }
        Ok(body)
    }

    fn listing(&self, query: &Query, reply: &Value) -> Result<Listing, &'static str> {
        let choice = &reply["choices"][0];
        let entries = choice["logprobs"]["top_logprobs"][0].as_object();
        let token = |(name, log): (&String, &Value)| {
            let id = name
                .strip_prefix("token_id:")
                .and_then(|id| id.parse().ok());
            // Only the token that was written comes with its text.
            let is_written = choice["logprobs"]["tokens"][0] == *name;
            Listed::new(id, log, choice["text"].as_str().filter(|_| is_written))
        };
        let tokens: Vec<_> = entries
            .ok_or(NO_LOG_PROBABILITIES)?
            .iter()
            .map(token)
            .collect();
        Ok(Listing {
            is_cut: Listed::has_no_chance(&tokens, query.fork()),
            tokens,
            is_top: !names_labels(query),
            prompt_tokens: count(&reply["usage"]["prompt_tokens"]),
            cached_tokens: count(&reply["usage"]["prompt_tokens_details"]["cached_tokens"]),
            slot: None,
        })
    }
}
