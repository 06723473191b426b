//! Any server with OpenAI's chat completions. It takes messages, lists 20 tokens by their text, and
//! has no switch for its cache.

use serde_json::{Value, json};

use super::{Dialect, NO_LOG_PROBABILITIES, Query, count};
use crate::Result;
use crate::decider::remote::listing::{Listed, Listing};

pub struct OpenAi;

impl Dialect for OpenAi {
    fn route(&self) -> &'static str {
        "/v1/chat/completions"
    }

    fn controls_cache(&self) -> bool {
        false
    }

    fn list_sizes(&self, _: usize) -> Vec<usize> {
        vec![20]
    }

    fn body(&self, query: &Query) -> Result<Value> {
        let messages = query.prompter.dialogue(query.prompt, query.path)?;
        let mut body = json!({
            "model": query.model,
            "messages": messages,
            "max_tokens": 1,
            "temperature": 0,
            "logprobs": true,
            "top_logprobs": query.list_size,
            "chat_template_kwargs": {"enable_thinking": false},
        });
        if messages.last().is_some_and(|last| last.role == "assistant") {
            body["continue_final_message"] = true.into();
            body["add_generation_prompt"] = false.into();
        }
        Ok(body)
    }

    fn listing(&self, query: &Query, reply: &Value) -> Result<Listing, &'static str> {
        let entries = reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"].as_array();
        let token = |entry: &Value| {
            let text = entry["token"].as_str();
            // A token that ends inside a character may be shown without its last bytes.
            let bytes = entry["bytes"].as_array().map(Vec::len);
            let whole = text.filter(|text| bytes.is_none_or(|bytes| bytes == text.len()));
            let id = whole.and_then(|text| query.prompter.vocabulary.id_of(text));
            Listed::new(id, &entry["logprob"], None)
        };
        Ok(Listing {
            tokens: entries
                .ok_or(NO_LOG_PROBABILITIES)?
                .iter()
                .map(token)
                .collect(),
            is_top: true,
            prompt_tokens: count(&reply["usage"]["prompt_tokens"]),
            cached_tokens: count(&reply["usage"]["prompt_tokens_details"]["cached_tokens"]),
            slot: None,
            is_cut: false,
        })
    }
}
