//! Keys and values, laid out for attention.

use std::ops::{Add, Mul, Range, Sub};

use super::activations::Activations;
use super::buffer::{Buffer, Pool};
use super::kernels::Kernels;
use super::lanes::{LANES, Lanes, end_turn};
use super::tasks::share;

pub struct Kv {
    pub keys: HeadMajor,
    pub values: HeadMajor,
}

/// Keys or values, head by head and within a head token by token.
pub struct HeadMajor {
    heads: usize,
    tokens: usize,
    head_size: usize,
    buffer: Buffer,
}

impl Kv {
    pub fn new(
        kernels: Kernels,
        keys: &Activations,
        values: &Activations,
        head_size: usize,
    ) -> Self {
        Self {
            keys: HeadMajor::transpose(kernels, keys, head_size),
            values: HeadMajor::transpose(kernels, values, head_size),
        }
    }

    /// See [`Ops::splice_kv`](crate::engine::ops::Ops::splice_kv).
    pub fn splice(
        kernels: Kernels,
        sources: &[&Self],
        rows: &[(usize, usize)],
        angles: Option<&Activations>,
    ) -> Self {
        let keys: Vec<_> = sources.iter().map(|source| &source.keys).collect();
        let values: Vec<_> = sources.iter().map(|source| &source.values).collect();
        let angles_by_row =
            angles.map(|angles| HeadMajor::transpose(kernels, angles, angles.width));
        Self {
            keys: HeadMajor::splice(kernels, &keys, rows, angles_by_row.as_ref()),
            values: HeadMajor::splice(kernels, &values, rows, None),
        }
    }

    pub fn copy(&self, tokens: Range<usize>) -> Self {
        Self {
            keys: self.keys.copy(&tokens),
            values: self.values.copy(&tokens),
        }
    }
}

impl HeadMajor {
    fn new(pool: &Pool, heads: usize, tokens: usize, head_size: usize) -> Self {
        Self {
            heads,
            tokens,
            head_size,
            buffer: pool.take((heads * tokens * head_size).div_ceil(LANES)),
        }
    }

    fn transpose(kernels: Kernels, rows: &Activations, head_size: usize) -> Self {
        let mut out = Self::new(rows.pool(), rows.width / head_size, rows.count, head_size);
        let by_head = out.values_mut().chunks_mut(rows.count * head_size);
        share(by_head.enumerate(), |(head, out)| {
            for (panel, out) in out.chunks_mut(LANES * head_size).enumerate() {
                let features = &rows.panels().panel(panel)[head * head_size..][..head_size];
                kernels.vectorised(
                    #[inline(always)]
                    || by_token(kernels, features, out),
                );
            }
        });
        out
    }

    fn splice(
        kernels: Kernels,
        sources: &[&Self],
        rows: &[(usize, usize)],
        angles: Option<&Self>,
    ) -> Self {
        let &Self {
            heads,
            head_size,
            ref buffer,
            ..
        } = sources[0];
        let mut out = Self::new(&buffer.pool, heads, rows.len(), head_size);
        let by_head = out.values_mut().chunks_mut(rows.len() * head_size);
        share(by_head.enumerate(), |(head, out)| {
            kernels.vectorised(
                #[inline(always)]
                || {
                    for (token, (out, &(source, row))) in
                        out.chunks_mut(head_size).zip(rows).enumerate()
                    {
                        out.copy_from_slice(sources[source].head(head, &(row..row + 1)));
                        if let Some(angles) = angles {
                            rotate_head(out, angles.head(0, &(token..token + 1)), || ());
                        }
                    }
                },
            );
        });
        out
    }

    /// The copy outlives the pass, so it takes nothing from the pass's pool.
    fn copy(&self, tokens: &Range<usize>) -> Self {
        let pool = Pool::for_one((self.heads * tokens.len() * self.head_size).div_ceil(LANES));
        let mut copy = Self::new(&pool, self.heads, tokens.len(), self.head_size);
        let by_head = copy.values_mut().chunks_mut(tokens.len() * self.head_size);
        share(by_head.enumerate(), |(head, out)| {
            out.copy_from_slice(self.head(head, tokens))
        });
        copy
    }

    #[inline(always)]
    pub fn head(&self, head: usize, tokens: &Range<usize>) -> &[f32] {
        let start = (head * self.tokens + tokens.start) * self.head_size;
        &bytemuck::cast_slice(&self.buffer)[start..start + tokens.len() * self.head_size]
    }

    fn values_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.buffer)[..self.heads * self.tokens * self.head_size]
    }
}

/// Writes a panel's `features` for as many tokens as `out` holds.
#[inline(always)]
fn by_token(kernels: Kernels, features: &[Lanes], out: &mut [f32]) {
    let (squares, rest) = features.as_chunks::<LANES>();
    for (index, square) in squares.iter().enumerate() {
        let tokens = kernels.transpose(square);
        for (out, token) in out.chunks_mut(features.len()).zip(&tokens) {
            out[index * LANES..][..LANES].copy_from_slice(&token.0);
            end_turn();
        }
    }
    for (token, out) in out.chunks_mut(features.len()).enumerate() {
        for (out, feature) in out[squares.len() * LANES..].iter_mut().zip(rest) {
            *out = feature.0[token];
        }
    }
}

/// Turns one token's head, or one panel's, by `angles`: its cosines and then its sines. A panel's
/// loop needs [`end_turn`], which would keep a token's from being vectorised.
#[inline(always)]
pub fn rotate_head<T>(head: &mut [T], angles: &[T], end_turn: impl Fn())
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    let (cosines, sines) = angles.split_at(angles.len() / 2);
    let (first, second) = head.split_at_mut(cosines.len());
    for ((x, y), (&cos, &sin)) in first.iter_mut().zip(second).zip(cosines.iter().zip(sines)) {
        (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
        end_turn();
    }
}
