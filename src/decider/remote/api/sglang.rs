//! SGLang. It takes token ids, and gives the log-probabilities of those that are named.

use serde_json::{Value, json};

use super::{Dialect, NO_LOG_PROBABILITIES, Query, count, id};
use crate::Result;
use crate::decider::remote::listing::{Listed, Listing};

pub struct Sglang;

impl Dialect for Sglang {
    fn route(&self) -> &'static str {
        "/generate"
    }

    fn controls_cache(&self) -> bool {
        true
    }

    fn list_sizes(&self, _: usize) -> Vec<usize> {
        vec![256]
    }

    fn body(&self, query: &Query) -> Result<Value> {
        let fork = query.fork();
        Ok(json!({
            "input_ids": query.ids(),
            // The values are taken after the temperature.
            "sampling_params": {"max_new_tokens": 1, "temperature": 1, "repetition_penalty": 1},
            "return_logprob": true,
            "return_text_in_logprobs": true,
            "token_ids_logprob": Vec::from_iter(&fork.ids),
            // Other tokens count only where a label may end.
            "top_logprobs_num": fork.ending.as_ref().map_or(0, |_| query.list_size),
            "cache_salt": query.salt(),
        }))
    }

    fn listing(&self, query: &Query, reply: &Value) -> Result<Listing, &'static str> {
        let facts = &reply["meta_info"];
        let named = facts["output_token_ids_logprobs"][0].as_array();
        let likeliest = facts["output_top_logprobs"][0]
            .as_array()
            .into_iter()
            .flatten();
        let entries = named.ok_or(NO_LOG_PROBABILITIES)?.iter().chain(likeliest);
        let token = |entry: &Value| Listed::new(id(&entry[1]), &entry[0], entry[2].as_str());
        let tokens: Vec<_> = entries.map(token).collect();
        Ok(Listing {
            is_cut: Listed::has_no_chance(&tokens, query.fork()),
            tokens,
            is_top: false,
            prompt_tokens: count(&facts["prompt_tokens"]),
            cached_tokens: count(&facts["cached_tokens"]),
            slot: None,
        })
    }
}
