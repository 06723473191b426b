//! The prompts of `tree`, in which most of a question's tokens are not computed: their means over a
//! few other states stand in for them. A question that was not prepared is laid out as in `tree`.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Definition, Fidelity};
use crate::engine::Freezer;

pub(super) const DEFINITION: Definition = Definition {
    name: "frozen",
    fidelity: Fidelity::Inexact,
    mixes_questions: false,
    parameters: &["window", "share"],
    ..super::tree::DEFINITION
};

/// The tokens just before the read, which open the assistant's turn. Their values vary little, and
/// yet they carry the answer through the later layers.
const CLOSING_TOKENS: usize = 3;

/// The parameters of `frozen`. What is left out is picked on the preparation states.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Freezing {
    /// The layers in which live tokens are computed.
    pub window: Option<Window>,
    /// The share of a question's tokens that are live, from 0 to 1.
    pub share: Option<f64>,
}

/// Some layers, counted from 1, with both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The first layer.
    pub first: usize,
    /// The last layer.
    pub last: usize,
}

/// What is computed afresh of a question.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Live {
    /// The layers.
    pub window: Window,
    /// The share of its tokens, from 0 to 1.
    pub share: f64,
    /// Whether the less important tokens get less of the window.
    pub tapers: bool,
}

impl Window {
    /// The layers between two fractions of `depth`. It has at least one.
    pub(crate) fn between(from: f64, until: f64, depth: usize) -> Self {
        let first = ((from * depth as f64).round() as usize + 1).min(depth);
        Self {
            first,
            last: ((until * depth as f64).round() as usize).max(first),
        }
    }

    /// Its layers between two fractions of its length, counted from 0.
    fn part(self, from: f64, until: f64) -> Range<usize> {
        let start = self.first.saturating_sub(1);
        let at = |fraction: f64| {
            start + (fraction * self.last.saturating_sub(start) as f64).round() as usize
        };
        at(from)..at(until)
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

impl Live {
    /// The layers in which each token of a question is computed, counted from 0. `ranked` lists the
    /// tokens before its first read, the most important first. Any after those are always computed.
    pub(crate) fn layers(&self, ranked: &[usize]) -> impl Fn(usize) -> Range<usize> + use<> {
        let count = (self.share * ranked.len() as f64).ceil() as usize;
        let mut layers = vec![0..0; ranked.len()];
        for (rank, &token) in ranked.iter().enumerate().take(count) {
            layers[token] = match rank.checked_sub(CLOSING_TOKENS) {
                _ if !self.tapers => self.window.part(0.0, 1.0),
                None => self.window.part(0.53, 1.06),
                // The last live token gets the layers in which questions read the state most.
                Some(rank) => {
                    let narrowing = rank as f64 / (count - CLOSING_TOKENS - 1).max(1) as f64;
                    self.window.part(0.47 * narrowing, 1.0 - 0.24 * narrowing)
                }
            };
        }
        move |token| layers.get(token).cloned().unwrap_or(0..usize::MAX)
    }
}

/// The places of the tokens before the last of `question`, the most important first: the closing
/// tokens, then those that are `labels`, then the rest by how much their values vary between states.
pub(crate) fn rank_tokens(
    question: &[u32],
    labels: &[u32],
    means: &Freezer,
    depth: usize,
) -> Vec<usize> {
    let before_read = question.len() - 1;
    let mut variation = vec![0.0; before_read];
    for layer in depth * 3 / 8..=depth * 3 / 4 {
        // Values grow from layer to layer, so each layer counts by its shares.
        let total: f32 = means.variances(layer).iter().sum();
        for (sum, variance) in variation.iter_mut().zip(means.variances(layer)) {
            *sum += variance / total.max(f32::MIN_POSITIVE);
        }
    }
    let closing = before_read.saturating_sub(CLOSING_TOKENS);
    let is_label = |token: usize| labels.contains(&question[token]);
    let mut others: Vec<usize> = (0..closing).collect();
    others.sort_by(|&a, &b| {
        is_label(b)
            .cmp(&is_label(a))
            .then(variation[b].total_cmp(&variation[a]))
    });
    (closing..before_read).rev().chain(others).collect()
}

#[test]
fn a_window_is_the_same_for_every_live_token_unless_it_tapers() {
    let (window, ranked) = (
        Window { first: 6, last: 22 },
        [9, 8, 7, 0, 1, 2, 3, 4, 5, 6],
    );
    let layers = |tapers| {
        Vec::from_iter(
            (0..11).map(
                Live {
                    window,
                    share: 0.6,
                    tapers,
                }
                .layers(&ranked),
            ),
        )
    };
    let (all, none) = (0..usize::MAX, 0..0);
    let flat = [
        vec![5..22; 3],
        vec![none.clone(); 4],
        vec![5..22; 3],
        vec![all.clone()],
    ];
    assert_eq!(layers(false), flat.concat());
    let tapered = [
        vec![5..22, 9..20, 13..18],
        vec![none; 4],
        vec![14..23; 3],
        vec![all],
    ];
    assert_eq!(layers(true), tapered.concat());
}
