//! How many order flips debiasing saves, on orders that it did not itself use.

use super::{Against, Pair, Run, units};
use crate::metrics::{self, Estimate, Mean};
use crate::record::CellId;
use crate::spec::{Cell, Debias};

/// Order flips with and without debiasing, on the same decisions.
#[derive(Debug, Clone)]
pub struct Unseen {
    pub decisions: usize,
    pub without: Estimate,
    pub with: Estimate,
    /// The first less the second.
    pub saved: Estimate,
}

impl Unseen {
    /// None unless the cell debiases reordered options, and the original order and `debias: none`
    /// are swept too.
    pub(super) fn of(run: &Run, id: CellId) -> Option<Self> {
        let plain = run
            .find(&Cell {
                debias: Debias::None,
                ..run.cell(id).clone()
            })
            .filter(|&plain| plain != id)?;
        let (pairing, responses) = (
            run.pairing(plain, Against::OptionOrder)?,
            &run.rows(plain).responses,
        );
        let both = |pair: Pair| {
            let state = pair.state.state;
            let plain = pairing.pair(state, responses.get(&state)?.on(pair.decided.question)?)?;
            Some((
                pair.state.unit,
                [plain, pair].map(|pair| f64::from(pair.is_flip())),
            ))
        };
        let unseen = run
            .pairing(id, Against::OptionOrder)?
            .pairs()
            .filter(|pair| !is_rotation(pair.decided.listing.as_deref()));
        let flips: Vec<_> = unseen.filter_map(both).collect();
        let by_state = |value: fn([f64; 2]) -> f64| {
            let states = units::split(&flips, |flip| flip.0).into_iter();
            Vec::from_iter(states.filter_map(|state| {
                state
                    .iter()
                    .map(|flip| value(flip.1))
                    .collect::<Mean>()
                    .value()
            }))
        };
        Some(Self {
            decisions: flips.len(),
            without: metrics::rate(&by_state(|[without, _]| without))?,
            with: metrics::rate(&by_state(|[_, with]| with))?,
            saved: metrics::rate_difference(&by_state(|[without, with]| without - with))?,
        })
    }
}

/// Averaging over rotations cannot tell one of them from another. None is the original order.
fn is_rotation(listing: Option<&[usize]>) -> bool {
    listing.is_none_or(|listing| {
        listing
            .windows(2)
            .all(|next| next[1] == (next[0] + 1) % listing.len())
    })
}
