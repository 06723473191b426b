//! The tokenizer, arranged so that a user's text can never become a control token.
//!
//! A message is escaped before the chat template sees it. The rendered prompt is then cut at the
//! control tokens that are left, which are the template's own, and each span between them is
//! unescaped and encoded whole as plain text.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use aho_corasick::{AhoCorasick, MatchKind};
use tokenizers::{AddedToken, Model, Tokenizer};

use super::labels::Spelling;
use crate::{Error, Result};

/// Brackets the number of an escaped pattern. Unicode reserves it for such private use.
const ESCAPE: char = '\u{fdd0}';
/// Stands before a span in place of its control token, for tokenizers that treat the start of a
/// text specially.
const ANCHOR: &str = "\u{fdd0}\u{fdd1}\u{fdd2}";

/// Text is counted this many bytes at a time, since a tokenizer needs a hundred times its input in
/// memory.
const PIECE: usize = 16 << 10;
/// The most tokens that cutting a text can add.
const CUT: usize = 4;
/// Tags that open and close parts of a turn, and that Qwen's tokenizer and its kin do not flag as
/// special.
const TURN_TAGS: [&str; 3] = ["think", "tool_call", "tool_response"];

#[derive(Clone)]
pub struct Vocabulary {
    tokenizer: Tokenizer,
    controls: Vec<(u32, AddedToken)>,
    control_ids: HashSet<u32>,
    /// Finds the control tokens, and after them [`ESCAPE`].
    finder: AhoCorasick,
    /// Whether a fine-tune added words that are ordinary text.
    pub has_added_words: bool,
    starts: OnceLock<Arc<[Start]>>,
    #[cfg(feature = "harness")]
    ids_by_text: OnceLock<HashMap<String, u32>>,
}

/// The first character of a token's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Or an underscore, or some of a character's bytes.
    Letter,
    Digit,
    Other,
}

impl Start {
    pub fn of(text: &str) -> Self {
        match text.chars().next() {
            Some(first) if first.is_numeric() => Self::Digit,
            Some(first) if is_letter_or_digit(first) || first == '_' => Self::Letter,
            _ => Self::Other,
        }
    }
}

fn is_letter_or_digit(c: char) -> bool {
    c.is_alphanumeric() || c == char::REPLACEMENT_CHARACTER
}

/// Whether an added token marks a part of a conversation, whatever its flags and the template say.
pub fn is_marker(token: &str) -> bool {
    let tag = token
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix('>'))
        .unwrap_or_default();
    tag.starts_with(['|', '｜'])
        || tag.ends_with('|')
        || TURN_TAGS.contains(&tag.trim_start_matches('/'))
}

/// Whether `token` is written like `<start_of_turn>` or `[INST]`.
fn is_tag(token: &str) -> bool {
    let inside = |open, close| token.strip_prefix(open)?.strip_suffix(close);
    let is_name =
        |name: &str| name.matches(char::is_alphabetic).count() >= 3 && !name.contains(['\'', '"']);
    inside('<', '>').or(inside('[', ']')).is_some_and(is_name)
}

/// The tags that `template` writes and that the vocabulary has as single tokens, though it may not
/// have marked them.
fn tags_in<'a>(template: &'a str, tokenizer: &Tokenizer) -> Vec<&'a str> {
    let starts = template.match_indices('<').map(|(at, _)| &template[at..]);
    let tags = starts.filter_map(|rest| {
        rest[..rest.floor_char_boundary(64)]
            .split_inclusive('>')
            .next()
    });
    tags.filter(|tag| is_tag(tag) && tokenizer.token_to_id(tag).is_some())
        .collect()
}

/// The ids of spans that have been encoded, since a request's prompts repeat many.
pub type SpanMemo = Mutex<HashMap<String, Arc<[u32]>>>;

impl Vocabulary {
    /// A control token is one that is flagged special, a marker, one of the `named`, or an added
    /// one that `template` writes and that is no word. Other added tokens, such as a fine-tune's
    /// terms and Gemma's runs of white space, are ordinary text.
    pub fn new(mut tokenizer: Tokenizer, template: &str, named: &[&str]) -> Result<Self> {
        let added = tokenizer.get_added_vocabulary().get_vocab();
        let mut unmarked = tags_in(template, &tokenizer);
        unmarked.extend(
            named
                .iter()
                .filter(|token| tokenizer.token_to_id(token).is_some()),
        );
        unmarked.retain(|token| !added.contains_key(*token));
        tokenizer
            .add_special_tokens(unmarked.iter().map(|&token| AddedToken::from(token, true)))
            .map_err(failed)?;

        let is_word = |token: &AddedToken| {
            token
                .content
                .chars()
                .all(|c| c.is_alphanumeric() || " \t\r\n▁".contains(c))
        };
        let is_control = |token: &AddedToken| {
            let is_written =
                template.contains(&token.content) || named.contains(&token.content.as_str());
            token.special || is_marker(&token.content) || (is_written && !is_word(token))
        };
        let is_new =
            |token: &AddedToken| tokenizer.get_model().token_to_id(&token.content).is_none();
        let has_added_words = tokenizer
            .get_added_tokens_decoder()
            .values()
            .any(|token| is_new(token) && !is_control(token));
        let controls: Vec<_> = tokenizer
            .get_added_tokens_decoder()
            .into_iter()
            .filter(|(_, t)| is_control(t))
            .collect();
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(failed)?;
        tokenizer
            .add_special_tokens(
                controls
                    .iter()
                    .map(|(_, token)| token.clone().special(true)),
            )
            .map_err(failed)?;
        tokenizer
            .add_tokens([AddedToken::from(ANCHOR, false).normalized(false)])
            .map_err(failed)?;
        tokenizer.set_encode_special_tokens(true);
        let patterns = controls
            .iter()
            .map(|(_, token)| token.content.clone())
            .chain([ESCAPE.into()]);
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(patterns)
            .map_err(failed)?;
        let is_unknown = |token: &AddedToken| token.content.to_lowercase().contains("unk");
        let control_ids = controls
            .iter()
            .filter(|(_, token)| !is_unknown(token))
            .map(|(id, _)| *id)
            .collect();
        Ok(Self {
            tokenizer,
            controls,
            control_ids,
            finder,
            has_added_words,
            starts: OnceLock::new(),
            #[cfg(feature = "harness")]
            ids_by_text: OnceLock::new(),
        })
    }

    /// Hides whatever in `text` looks like a control token.
    pub fn escape(&self, text: &str) -> String {
        let mut escaped = String::new();
        self.finder
            .replace_all_with(text, &mut escaped, |found, _, out| {
                out.push_str(&format!("{ESCAPE}{}{ESCAPE}", found.pattern().as_usize()));
                true
            });
        escaped
    }

    /// Encodes a rendered prompt, or a tail of one that starts at a control token.
    pub fn encode(&self, prompt: &str, memo: &SpanMemo) -> Result<Vec<u32>> {
        let (mut ids, mut from, mut before) = (Vec::new(), 0, None::<&AddedToken>);
        for found in self.find_controls(prompt).map(Some).chain([None]) {
            let (place, control) = found.unzip();
            let mut span = &prompt[from..place.as_ref().map_or(prompt.len(), |place| place.start)];
            if before.is_some_and(|token| token.rstrip) {
                span = span.trim_start();
            }
            if control.is_some_and(|(_, token)| token.lstrip) {
                span = span.trim_end();
            }
            let span = self.unescape(span);
            if span.contains(ANCHOR) {
                return Err(Error::Request(format!(
                    "the text holds {ANCHOR:?}, which are no characters; remove them"
                )));
            }
            let text = format!("{}{span}", if before.is_some() { ANCHOR } else { "" });
            let memo = || memo.lock().unwrap_or_else(PoisonError::into_inner);
            let known = memo().get(&text).cloned();
            let encoded = known.map_or_else(|| self.encode_text(&text).map(Arc::from), Ok)?;
            ids.extend(&encoded[usize::from(before.is_some())..]);
            memo().insert(text, encoded);
            ids.extend(control.map(|(id, _)| id));
            (from, before) = (
                place.map_or(0, |place| place.end),
                control.map(|(_, token)| token),
            );
        }
        Ok(ids)
    }

    /// Encodes `text` with no control tokens in the result.
    pub fn encode_text(&self, text: &str) -> Result<Vec<u32>> {
        let ids = self
            .tokenizer
            .encode_fast(text, false)
            .map_err(failed)?
            .get_ids()
            .to_vec();
        match ids.iter().find(|id| self.is_control(**id)) {
            Some(&id) => Err(Error::Request(format!(
                "this model's tokenizer cannot read {:?} as plain text; remove it",
                self.decode(&[id])?
            ))),
            None => Ok(ids),
        }
    }

    /// No more than the tokens of `text`. It stops once they are over `most`, so its cost does not
    /// grow with the excess.
    pub fn count_at_least(&self, mut text: &str, most: usize) -> Result<usize> {
        let mut count = 0;
        while !text.is_empty() && count <= most {
            let piece;
            (piece, text) = text.split_at(text.floor_char_boundary(PIECE));
            // As plain text, a control token would count for more than it takes.
            let spans = self
                .finder
                .replace_all(piece, &vec![""; self.finder.patterns_len()]);
            let tokens = self
                .tokenizer
                .encode_fast(spans, false)
                .map_err(failed)?
                .len();
            count += tokens.saturating_sub(if text.is_empty() { 0 } else { CUT });
        }
        Ok(count)
    }

    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.tokenizer.decode(ids, false).map_err(failed)
    }

    /// The number of tokens.
    pub fn size(&self) -> usize {
        self.tokenizer.get_vocab_size(true)
    }

    /// What one token adds to a text.
    #[cfg(feature = "harness")]
    pub fn text_of(&self, id: u32) -> String {
        self.speller()(id)
    }

    /// Gives what each token adds to a text, and does the work that they share only once.
    fn speller(&self) -> impl Fn(u32) -> String {
        // Some decoders drop the space at the start of a text, so a token is decoded after another.
        let anchor = self
            .tokenizer
            .token_to_id(ANCHOR)
            .expect("the anchor was added");
        let skipped = self.decode(&[anchor]).unwrap_or_default();
        move |id| {
            let text = self.decode(&[anchor, id]).unwrap_or_default();
            text.strip_prefix(&skipped).unwrap_or_default().to_owned()
        }
    }

    /// The token that is written as `text`. A part of a character has no text.
    #[cfg(feature = "harness")]
    pub fn id_of(&self, text: &str) -> Option<u32> {
        let all = || {
            // Byte tokens repeat letters that have tokens of their own. Those come later, and win.
            let texts = (0..self.size() as u32).map(self.speller()).zip(0..);
            texts
                .filter(|(text, _)| !text.contains(char::REPLACEMENT_CHARACTER))
                .collect()
        };
        self.ids_by_text.get_or_init(all).get(text).copied()
    }

    /// Whether the token can be told from all others by its text.
    #[cfg(feature = "harness")]
    pub fn has_own_text(&self, id: u32) -> bool {
        self.id_of(&self.text_of(id)) == Some(id)
    }

    /// Whether the tokenizer gave up on some of the text of `ids`. No other control token comes
    /// from text.
    pub fn has_unknown(&self, ids: &[u32]) -> bool {
        self.controls
            .iter()
            .any(|(id, _)| !self.is_control(*id) && ids.contains(id))
    }

    /// The id of the control token that is written as `token`.
    pub fn control_id(&self, token: &str) -> Option<u32> {
        self.tokenizer
            .token_to_id(token)
            .filter(|&id| self.is_control(id))
    }

    pub fn is_control(&self, id: u32) -> bool {
        self.control_ids.contains(&id)
    }

    /// Each control token in a rendered prompt, and where it is.
    pub fn find_controls<'a>(
        &'a self,
        prompt: &'a str,
    ) -> impl Iterator<Item = (std::ops::Range<usize>, &'a (u32, AddedToken))> {
        self.finder.find_iter(prompt).filter_map(|found| {
            Some((
                found.range(),
                self.controls.get(found.pattern().as_usize())?,
            ))
        })
    }

    fn unescape(&self, span: &str) -> String {
        let pattern = |number: &str| match number
            .parse()
            .ok()
            .and_then(|index: usize| self.controls.get(index))
        {
            Some((_, token)) => token.content.clone(),
            None => ESCAPE.into(),
        };
        span.split(ESCAPE)
            .enumerate()
            .map(|(i, part)| {
                if i % 2 == 0 {
                    part.into()
                } else {
                    pattern(part)
                }
            })
            .collect()
    }
}

impl Spelling for Vocabulary {
    fn has_letter_or_digit(&self, id: u32) -> bool {
        self.decode(&[id])
            .is_ok_and(|text| text.contains(is_letter_or_digit))
    }

    fn starts(&self) -> Arc<[Start]> {
        let all = || {
            let texts = (0..self.size() as u32).map(self.speller());
            texts.map(|text| Start::of(&text)).collect()
        };
        self.starts.get_or_init(all).clone()
    }
}

/// Whether [`Vocabulary::escape`] hid anything in `text`.
#[cfg(feature = "harness")]
pub fn is_escaped(text: &str) -> bool {
    text.contains(ESCAPE)
}

pub fn failed(error: impl std::fmt::Display) -> Error {
    Error::Model(format!("the tokenizer failed: {error}"))
}
