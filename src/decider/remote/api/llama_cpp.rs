//! `llama-server`. It takes token ids, and lists as many tokens as it is asked for.

use serde_json::{Value, json};

use super::{Dialect, NO_LOG_PROBABILITIES, Query, count, id};
use crate::Result;
use crate::decider::remote::listing::{Listed, Listing};

pub struct LlamaCpp;

impl Dialect for LlamaCpp {
    fn route(&self) -> &'static str {
        "/completion"
    }

    fn controls_cache(&self) -> bool {
        true
    }

    fn list_sizes(&self, vocabulary: usize) -> Vec<usize> {
        // A model may have more rows than its tokenizer has tokens.
        vec![256, 4096, 4096 + vocabulary]
    }

    fn body(&self, query: &Query) -> Result<Value> {
        // The server gives no list with a token that is part of a character, so it is made to
        // write a letter. The list is taken before that bias.
        let letter = query.prompter.vocabulary.encode_text("a")?.pop();
        Ok(json!({
            "model": query.model,
            "prompt": query.ids(),
            "n_predict": 1,
            "n_probs": query.list_size,
            "post_sampling_probs": false,
            "temperature": 0,
            "logit_bias": [[letter, 1000]],
            "cache_prompt": !query.cache.is_cold,
            // Another slot may hold this state from an earlier request.
            "id_slot": query.cache.slot.map_or(json!(-1), Value::from),
        }))
    }

    fn listing(&self, _: &Query, reply: &Value) -> Result<Listing, &'static str> {
        let first = &reply["completion_probabilities"][0];
        if first["top_probs"].is_array() {
            return Ok(Listing {
                is_cut: true,
                ..Listing::default()
            });
        }
        if reply["truncated"] == true {
            return Err("the server cut the prompt short; give it a larger context");
        }
        let entries = first["top_logprobs"].as_array();
        let token = |entry: &Value| {
            let text = entry["token"].as_str();
            Listed::new(id(&entry["id"]), &entry["logprob"], text)
        };
        Ok(Listing {
            tokens: entries
                .ok_or(NO_LOG_PROBABILITIES)?
                .iter()
                .map(token)
                .collect(),
            is_top: true,
            prompt_tokens: count(&reply["tokens_evaluated"]),
            cached_tokens: count(&reply["timings"]["cache_n"]),
            slot: reply["id_slot"].as_u64(),
            is_cut: false,
        })
    }
}
