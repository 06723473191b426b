//! The orders in which options and questions can be listed.

use std::fmt;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::Seed;
use crate::error::unknown;

/// An order of listing. All but the original move something in every list of two or more, because a
/// list that stayed as it was would count as an answer that held.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(try_from = "String", into = "String")]
pub enum Order {
    /// As in the dataset.
    #[default]
    Original,
    /// Last first.
    Reversed,
    /// The first `n` moved to the end. A list too short for that goes through its own rotations
    /// again.
    Rotation(NonZeroUsize),
    /// The `n`th seeded shuffle.
    Shuffle(NonZeroUsize),
}

impl Order {
    /// Which of `count` items stands in each place.
    pub fn listing(self, count: usize, seed: Seed) -> Vec<usize> {
        let mut listing: Vec<usize> = (0..count).collect();
        match self {
            _ if count < 2 => {}
            Self::Original => {}
            Self::Reversed => listing.reverse(),
            Self::Rotation(n) => listing.rotate_left(1 + (n.get() - 1) % (count - 1)),
            Self::Shuffle(n) => {
                let mut seed = seed.of(&n.to_string());
                while listing.is_sorted() {
                    seed = seed.of("again");
                    seed.shuffle(&mut listing, usize::to_string);
                }
            }
        }
        listing
    }
}

impl TryFrom<String> for Order {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        match (
            word.as_str(),
            word.split_once('-').map(|(name, n)| (name, n.parse())),
        ) {
            ("original", _) => Ok(Self::Original),
            ("reversed", _) => Ok(Self::Reversed),
            (_, Some(("rotation", Ok(n)))) => Ok(Self::Rotation(n)),
            (_, Some(("shuffle", Ok(n)))) => Ok(Self::Shuffle(n)),
            _ => Err(unknown(
                "order",
                &word,
                ["original", "reversed", "rotations", "{shuffles: 3}"],
            )),
        }
    }
}

impl From<Order> for String {
    fn from(order: Order) -> Self {
        order.to_string()
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Original => f.pad("original"),
            Self::Reversed => f.pad("reversed"),
            Self::Rotation(n) => f.pad(&format!("rotation-{n}")),
            Self::Shuffle(n) => f.pad(&format!("shuffle-{n}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn listing(order: &str, count: usize) -> Vec<usize> {
        Order::try_from(order.to_owned())
            .unwrap()
            .listing(count, Seed::new(0))
    }

    #[test]
    fn rotations_move_the_first_to_the_end_and_never_come_back_to_the_original() {
        assert_eq!(listing("rotation-1", 3), [1, 2, 0]);
        assert_eq!(listing("rotation-2", 3), [2, 0, 1]);
        assert_eq!(listing("rotation-3", 3), [1, 2, 0]);
        assert_eq!(listing("rotation-2", 2), [1, 0]);
        assert_eq!(listing("rotation-2", 1), [0]);
    }

    #[test]
    fn shuffles_reach_every_order_but_the_original() {
        let seen: HashSet<_> = (1..=100)
            .map(|n| listing(&format!("shuffle-{n}"), 3))
            .collect();
        assert_eq!(
            seen,
            [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]
                .map(Vec::from)
                .into()
        );
    }
}
