//! The sums of a tile that last through several groups.

use super::Vnni;

/// A vector for each token and each vector of rows.
pub type Sheet<V, const N: usize, const T: usize> = [[V; N]; T];

/// A sheet of which the first tokens' part is in registers. The rest is kept in memory, since the
/// compiler would spill what is needed more often.
pub struct Totals<'a, V, const N: usize, const T: usize, const HALVED: bool> {
    held: Sheet<V, N, T>,
    stored: &'a mut Sheet<V, N, T>,
}

impl<'a, V: Vnni, const N: usize, const T: usize, const HALVED: bool> Totals<'a, V, N, T, HALVED> {
    /// A group's own sums, its codes and a token's bytes come first.
    const HELD_TOKENS: usize = {
        let operands = if HALVED { 2 * N + 4 } else { N + 1 };
        (V::REGISTERS - N * T - operands) / N
    };

    /// `stored` holds what the totals start from.
    #[inline(always)]
    pub fn new(stored: &'a mut Sheet<V, N, T>) -> Self {
        Self {
            held: *stored,
            stored,
        }
    }

    #[inline(always)]
    pub fn get(&self, token: usize, n: usize) -> V {
        match token < Self::HELD_TOKENS {
            true => self.held[token][n],
            // SAFETY: a reference is good to read.
            false => unsafe { std::ptr::read_volatile(&self.stored[token][n]) },
        }
    }

    #[inline(always)]
    pub fn set(&mut self, token: usize, n: usize, total: V) {
        match token < Self::HELD_TOKENS {
            true => self.held[token][n] = total,
            // SAFETY: a mutable reference is good to write.
            false => unsafe { std::ptr::write_volatile(&mut self.stored[token][n], total) },
        }
    }

    #[inline(always)]
    pub fn all(mut self) -> Sheet<V, N, T> {
        for token in Self::HELD_TOKENS..T {
            for n in 0..N {
                self.held[token][n] = self.get(token, n);
            }
        }
        self.held
    }
}
