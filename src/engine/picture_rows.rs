//! The rows that stand in for one pass's placeholder tokens.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use super::decoder::Decoder;
use super::ops::Ops;
use super::pass::Pass;
use crate::{Error, Result};

/// By the row of the pass.
pub type PictureRows = HashMap<usize, Vec<f32>>;

/// Encodes each picture of `pass` once. Nothing is kept for a later pass, so independent prompts
/// each pay for their pictures.
pub fn of_pass<O: Ops>(decoder: &Decoder<O>, pass: &Pass) -> Result<PictureRows> {
    let (mut encoded, mut found) = (HashMap::new(), PictureRows::new());
    for (segment, rows) in pass.segments() {
        let Some(pictures) = segment.shown() else {
            continue;
        };
        let mut each = Vec::new();
        for picture in pictures.list() {
            let rows = match encoded.entry((picture.sha256(), pictures.size())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let encoder = decoder.encoder()?;
                    new.insert(Rc::new(encoder.encode(
                        decoder,
                        picture,
                        pictures.size(),
                    )?))
                }
            };
            each.push(Rc::clone(rows));
        }
        let mut vectors = each
            .iter()
            .flat_map(|rows| rows.iter())
            .skip(segment.picture_rows.start);
        let is_cut =
            pictures.is_bidirectional && segment.tokens.last() == Some(&pictures.placeholder);
        for row in rows.filter(|&row| pass.tokens[row] == pictures.placeholder) {
            let vector = vectors.next().filter(|_| !is_cut);
            let mismatch =
                || Error::Model("the prompt's placeholders do not match its pictures".into());
            found.insert(row, vector.ok_or_else(mismatch)?.clone());
        }
    }
    Ok(found)
}
