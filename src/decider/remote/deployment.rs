//! A model behind an engine's server, with the tokenizer that writes its prompts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::api::{Cache, Dialect, Query};
use super::connection::{Connection, Retries, locked};
use super::listing::{ForkReading, Listing};
use super::{Api, HttpClient, Policy};
use crate::decider::{Checkpoint, Fingerprint};
use crate::hash::sha256;
use crate::hub::ModelFolder;
use crate::prompt::{LOCAL_ONLY, PINNED_DATE, Prompt, Prompter, TokenizerLocation};
use crate::{Error, Result};

/// Only the server knows its context, and refuses what is over it. This bounds the work here.
const LONGEST_PROMPT: usize = 1 << 20;

pub struct Deployment {
    pub(super) connection: Connection,
    pub api: Api,
    dialect: &'static dyn Dialect,
    /// The name that the server is sent.
    pub model: String,
    pub prompter: Arc<Prompter>,
    /// For each set of labels, the size of list that has had to be asked for.
    list_sizes: Mutex<HashMap<Vec<u32>, usize>>,
}

/// What one fork came to.
pub(super) struct ForkReply {
    pub reading: ForkReading,
    /// Of the first asking. A second one, for a longer list, may find the first in the cache.
    pub cached_tokens: Option<usize>,
    pub slot: Option<u64>,
    pub was_retried: bool,
    /// The model that the server named.
    pub named: Option<String>,
}

impl Deployment {
    /// `tokenizer` is a hub id, or a folder or a `.gguf` file under `base`. Nothing is sent yet.
    pub fn open(
        base_url: &str,
        api: Api,
        model: &str,
        (tokenizer, base): (&str, &Path),
        policy: Policy,
    ) -> Result<Self> {
        let dialect = api.dialect().expect("it is an engine's api");
        let base_url = base_url.trim().trim_end_matches('/');
        let base_url = base_url.strip_suffix(dialect.route()).unwrap_or(base_url);
        let client = HttpClient::new(base_url, policy.timeout)?.at(dialect.route());
        let prompter = find_prompter(tokenizer, base).map_err(|error| {
            Error::Model(format!(
                "isolab writes the prompts for {api}, and so needs the model's tokenizer: {error}"
            ))
        })?;
        Ok(Self {
            connection: Connection::new(client, policy),
            api,
            dialect,
            model: model.to_owned(),
            prompter,
            list_sizes: Mutex::default(),
        })
    }

    /// See [`Remote::quoting`](super::Remote::quoting).
    pub fn quoting(mut self, quotes: bool) -> Self {
        self.connection.client.quotes = quotes;
        self
    }

    pub fn base_url(&self) -> &str {
        self.connection.client.base_url()
    }

    pub fn answered_by(&self) -> Vec<String> {
        self.connection.answered_by()
    }

    /// A client cannot see the weights, so the name that it asks for stands in for them.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint {
            weights: sha256(&self.model),
            config: sha256(self.api.name()),
            tokenizer: self.prompter.tokenizer_hash.clone(),
            template: self.prompter.template_hash.clone(),
            date: PINNED_DATE.into(),
            vision: None,
        }
    }

    /// Refuses a read that this API cannot express.
    pub(super) fn check(&self, prompt: &Prompt, path: &[u32]) -> Result<()> {
        self.dialect
            .body(&self.query(prompt, path, Cache::cold()))
            .map(drop)
    }

    /// Reads the fork at `path`, and asks for a longer list while a label is missing and the API
    /// has one.
    pub(super) fn read(&self, prompt: &Prompt, path: &[u32], cache: Cache) -> Result<ForkReply> {
        let query = self.query(prompt, path, cache);
        let labels = Vec::from_iter(query.fork().ids.iter().copied());
        let sizes = self.dialect.list_sizes(self.prompter.vocabulary.size());
        let least = match query.fork().ending {
            Some(_) => sizes.last().copied(),
            None => locked(&self.list_sizes).get(&labels).copied(),
        };
        let mut sizes = sizes.into_iter().filter(|&size| Some(size) >= least);
        let list_size = sizes.next().expect("every api has a size of list");
        let mut reply = self.ask(Query { list_size, ..query })?;
        for list_size in sizes {
            if reply.reading.error == 0.0 {
                break;
            }
            locked(&self.list_sizes).insert(labels.clone(), list_size);
            let longer = self.ask(Query { list_size, ..query })?;
            reply.reading = longer.reading;
            reply.was_retried |= longer.was_retried;
        }
        Ok(reply)
    }

    fn query<'a>(&'a self, prompt: &'a Prompt, path: &'a [u32], cache: Cache) -> Query<'a> {
        Query {
            model: &self.model,
            prompter: &self.prompter,
            prompt,
            path,
            list_size: 0,
            cache,
        }
    }

    fn ask(&self, query: Query) -> Result<ForkReply> {
        let reply = self.connection.post(&self.dialect.body(&query)?)?;
        let listing = self.dialect.listing(&query, &reply.body);
        let listing = listing.map_err(|why| Error::Failed(why.into()))?;
        self.check_listing(&query, &listing)?;
        let vocabulary = self.prompter.vocabulary.size();
        Ok(ForkReply {
            reading: listing.read(query.fork(), query.list_size, vocabulary),
            cached_tokens: listing.cached_tokens,
            slot: listing.slot,
            was_retried: reply.retries != Retries::None,
            named: self.connection.note_model(&reply.body),
        })
    }

    fn check_listing(&self, query: &Query, listing: &Listing) -> Result<()> {
        let (url, vocabulary) = (self.base_url(), &self.prompter.vocabulary);
        if let Some(flaw) = listing.flaw(query.fork()) {
            return Err(Error::Endpoint(format!(
                "{url} {flaw}; start it so that it gives the model's raw log-probabilities"
            )));
        }
        if let Some(id) = listing.misspelt(vocabulary) {
            return Err(Error::Endpoint(format!(
                "{url} has another vocabulary, in which token {id} is not {:?}; give the \
                 tokenizer of the model that it serves",
                vocabulary.text_of(id)
            )));
        }
        if listing.tokens.is_empty() {
            return Err(Error::Failed("the reply lists no token".into()));
        }
        let ours = query.prompt.ids.len() + query.path.len();
        match listing.prompt_tokens {
            Some(theirs) if theirs != ours => Err(Error::Failed(
                format!(
                    "the server read {theirs} tokens where the prompt has {ours}, so it cuts long \
                     prompts, has another chat template than the tokenizer's, or does not \
                     continue an assistant's message"
                )
                .into(),
            )),
            _ => Ok(()),
        }
    }
}

fn find_prompter(tokenizer: &str, base: &Path) -> Result<Arc<Prompter>> {
    if tokenizer.contains(".gguf") {
        let mut prompter = Prompter::clone(&Checkpoint::open_with(tokenizer, None, base)?.prompter);
        prompter.vision = Err(LOCAL_ONLY.into());
        return Ok(prompter.into());
    }
    let (folder, file) = ModelFolder::locate(tokenizer, base)?;
    let location = TokenizerLocation::Given(folder, file);
    Ok(Prompter::find(&location, None, LONGEST_PROMPT)?.into())
}
