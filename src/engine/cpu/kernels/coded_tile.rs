//! The register tile of a product of codes, which all instruction sets share. VNNI has
//! [its own](super::vnni) for the commonest codes.

use std::array::from_fn;
use std::mem::{MaybeUninit, offset_of};

use super::coded::nibble_place;
use super::prefetch::{AHEAD, prefetch, prefetch_line};
use super::tile::Vector;
use super::{
    CodeBlock, CodedProduct, Codes, FETCHED_EARLY, LIFT, NIBBLES_START, NibbleBlock, Note, RowSums,
    Scheme, Sums,
};
use crate::engine::cpu::lanes::{LANES, Lanes};
use crate::engine::cpu::matrix::K_BLOCK;

/// One instruction set's way with bytes.
pub trait Bytes: Sized {
    type Vector: Vector;
    const SUMS: Sums;

    /// `sums` plus the products of `codes` and `bytes`, as `SUMS` says.
    ///
    /// # Safety
    /// The processor has the set.
    unsafe fn add(sums: Self::Vector, codes: Self::Vector, bytes: Self::Vector) -> Self::Vector;

    /// The same for each vector of `codes`, and each token of those whose words start at `words`.
    ///
    /// # Safety
    /// The processor has the set, and there is a word for each token.
    #[inline(always)]
    unsafe fn add_tokens<const N: usize, const TOKENS: usize>(
        sums: &mut [[Self::Vector; N]; TOKENS],
        codes: [Self::Vector; N],
        words: *const f32,
    ) {
        // SAFETY: the caller's promises are passed on.
        unsafe { add_each_token::<Self, N, TOKENS>(sums, codes, words) }
    }

    /// `totals` plus `sums` times their `factors`. Signed fours have none.
    ///
    /// # Safety
    /// The processor has the set.
    unsafe fn widen(
        _totals: Self::Vector,
        _sums: Self::Vector,
        _factors: Self::Vector,
    ) -> Self::Vector {
        unreachable!("these sums have no factors")
    }
}

/// # Safety
/// As for [`Bytes::add_tokens`].
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "constant index loops are what keeps the sums in registers"
)]
pub unsafe fn add_each_token<B: Bytes, const N: usize, const TOKENS: usize>(
    sums: &mut [[B::Vector; N]; TOKENS],
    codes: [B::Vector; N],
    words: *const f32,
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        for token in 0..TOKENS {
            let bytes = B::Vector::splat(*words.add(token));
            for n in 0..N {
                sums[token][n] = B::add(sums[token][n], codes[n], bytes);
            }
        }
    }
}

/// Runs `product` in tiles of `N` vectors of rows by `TOKENS` tokens, and then smaller ones.
///
/// # Safety
/// The processor has `B`'s instructions. The product is in `B`'s sums, has at most a `K_BLOCK` of
/// columns and sixteen tokens, and has as many blocks as `out`, which hold a multiple of `N` vectors.
#[inline(always)]
pub unsafe fn multiply<B: Bytes, const N: usize, const TOKENS: usize>(
    product: &CodedProduct,
    out: &mut [RowSums],
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        // With the codes spelled out in each call, every inner loop has a constant length.
        macro_rules! tiles {
            ($codes:ident, $nibbles:expr) => {
                tiles::<B, N, TOKENS>(Codes::$codes, $nibbles, product, out)
            };
        }
        match (product.scheme.codes, B::SUMS, product.nibbles) {
            (Codes::Signed8, Sums::Pairs | Sums::SignedFours, None) => tiles!(Signed8, None),
            (Codes::Signed5, Sums::Pairs | Sums::SignedFours, None) => tiles!(Signed5, None),
            (Codes::Offset5, _, None) => tiles!(Offset5, None),
            (Codes::Offset6, _, None) => tiles!(Offset6, None),
            (Codes::Nested4, Sums::Pairs, None) => tiles!(Nested4, None),
            (Codes::Nested6, Sums::Pairs, None) => tiles!(Nested6, None),
            (Codes::Nested4, Sums::Pairs, Some(stored)) => tiles!(Nested4, Some(stored)),
            (Codes::Centred4, Sums::Fours, Some(stored)) => tiles!(Centred4, Some(stored)),
            (Codes::Offset5, Sums::SignedFours, Some(stored)) => {
                tiles!(Offset5, Some(stored))
            }
            _ => unreachable!("this tile takes no such scheme"),
        }
    }
}

#[inline(always)]
unsafe fn tiles<B: Bytes, const N: usize, const TOKENS: usize>(
    codes: Codes,
    nibbles: Option<&[NibbleBlock]>,
    product: &CodedProduct,
    out: &mut [RowSums],
) {
    let scheme = Scheme {
        codes,
        sums: B::SUMS,
    };
    // Each tile hides the fetching of a part of the later memory.
    let tiles = out.len() * LANES / (N * B::Vector::WIDTH) * product.live.div_ceil(TOKENS);
    let part = product
        .later
        .len()
        .div_ceil(tiles)
        .next_multiple_of(size_of::<Lanes>());
    let mut later = product.later.chunks(part.max(1));
    let stretches = product.groups.len() / scheme.words(scheme.stretch());
    for first in (0..out.len() * LANES).step_by(N * B::Vector::WIDTH) {
        // A vector's rows lie in one block, and a tile's vectors run on through the blocks.
        let row = |n: usize| first + n * B::Vector::WIDTH;
        let (weights, out) = (product.weights.as_ptr(), out.as_mut_ptr());
        // SAFETY: each vector lies within the blocks, and each tile within the live tokens.
        unsafe {
            let mut tile = Tile::<N> {
                scheme,
                stretches,
                weights: from_fn(|n| {
                    weights
                        .add(row(n) / LANES)
                        .cast::<f32>()
                        .add(row(n) % LANES)
                }),
                out: from_fn(|n| out.add(row(n) / LANES).cast::<f32>().add(row(n) % LANES)),
                nibbles: nibbles.map(|stored| {
                    from_fn(|n| {
                        let block = stored.as_ptr().add(row(n) / LANES).cast::<f32>();
                        block.byte_add(NIBBLES_START).add(row(n) % LANES)
                    })
                }),
                groups: product.groups.as_ptr().cast(),
                accumulate: product.accumulate,
                token: 0,
            };
            while tile.token < product.live {
                prefetch(later.next().unwrap_or_default());
                tile.token += match product.live - tile.token {
                    left if left >= TOKENS => tile.run::<B, TOKENS>(),
                    2.. => tile.run::<B, 2>(),
                    _ => tile.run::<B, 1>(),
                };
            }
        }
    }
}

/// `N` vectors of rows, and the tokens from `token` on.
struct Tile<const N: usize> {
    scheme: Scheme,
    stretches: usize,
    /// Where each vector's first lane lies in its [`CodeBlock`]'s first word, and in its [`RowSums`].
    weights: [*const f32; N],
    out: [*mut f32; N],
    /// The same in the stored codes.
    nibbles: Option<[*const f32; N]>,
    groups: *const f32,
    accumulate: bool,
    token: usize,
}

#[allow(
    clippy::needless_range_loop,
    reason = "constant index loops are what keeps the sums in registers"
)]
impl<const N: usize> Tile<N> {
    /// Adds to the sums of `TOKENS` tokens, and returns `TOKENS`.
    ///
    /// All the integers come first and all the floats after, so that each has every register.
    #[inline(always)]
    unsafe fn run<B: Bytes, const TOKENS: usize>(&self) -> usize {
        let (scheme, words) = (self.scheme, self.scheme.group() / 4);
        let groups = scheme.stretch() / scheme.group();
        let mut totals = [MaybeUninit::<[[B::Vector; N]; TOKENS]>::uninit(); K_BLOCK / 16];
        // SAFETY: the caller bounds the rows, the tokens and the stretches, of which each is
        // written before it is read.
        unsafe {
            let zeros = [[B::Vector::splat(0.0); N]; TOKENS];
            for stretch in 0..self.stretches {
                let totals = totals.get_unchecked_mut(stretch).as_mut_ptr().cast();
                self.add_group::<B, TOKENS>(stretch * groups, totals, true);
                if self.nibbles.is_some() && groups == 4 && B::SUMS != Sums::Pairs {
                    // Written out, so that the place of each group's nibbles is a constant.
                    // With AVX2's sixteen registers, that would only spill them.
                    self.add_group::<B, TOKENS>(stretch * groups + 1, totals, false);
                    self.add_group::<B, TOKENS>(stretch * groups + 2, totals, false);
                    self.add_group::<B, TOKENS>(stretch * groups + 3, totals, false);
                    continue;
                }
                for group in 1..groups {
                    self.add_group::<B, TOKENS>(stretch * groups + group, totals, false);
                }
            }

            let place = |token: usize, n: usize| self.out[n].add((self.token + token) * LANES);
            let mut results = zeros;
            if self.accumulate {
                for token in 0..TOKENS {
                    for n in 0..N {
                        results[token][n] = B::Vector::load(place(token, n));
                    }
                }
            }
            for stretch in 0..self.stretches {
                let totals = totals.get_unchecked(stretch).assume_init_ref();
                for token in 0..TOKENS {
                    for n in 0..N {
                        let mut scale: B::Vector = match scheme.is_nested() {
                            true => self.rows(n, offset_of!(CodeBlock, step), 0),
                            false => self.rows(n, offset_of!(CodeBlock, scales), stretch),
                        };
                        if !scheme.has_factors() {
                            scale =
                                scale.mul(self.word(stretch * groups, words + Note::STEP, token));
                        }
                        let total = totals[token][n].i32_to_f32();
                        results[token][n] = results[token][n].add_f32(total, scale);
                    }
                }
            }
            if scheme.has_offsets() {
                for group in 0..self.stretches * groups {
                    for token in 0..TOKENS {
                        let total = self.word(group, words + Note::TOTAL, token);
                        for n in 0..N {
                            let offset = self.rows(n, offset_of!(CodeBlock, offsets), group);
                            results[token][n] = results[token][n].add_f32(offset, total);
                        }
                    }
                }
            }
            for token in 0..TOKENS {
                for n in 0..N {
                    results[token][n].store(place(token, n));
                }
            }
        }
        TOKENS
    }

    /// Adds the products of one group of each token to `totals`, which the first group of a stretch
    /// begins. With several tokens they are volatile, to keep them out of the registers.
    #[inline(always)]
    unsafe fn add_group<B: Bytes, const TOKENS: usize>(
        &self,
        group: usize,
        totals: *mut B::Vector,
        is_first: bool,
    ) {
        let (scheme, words) = (self.scheme, self.scheme.group() / 4);
        // SAFETY: the caller bounds the rows, the tokens and the group.
        unsafe {
            let zeros = [B::Vector::splat(0.0); N];
            let mut sums = [zeros; TOKENS];
            if scheme.bias() != 0 {
                for token in 0..TOKENS {
                    sums[token] = [self.word(group, words + Note::START, token); N];
                }
            }
            // Written out, since the compiler does not always unroll a loop this long.
            macro_rules! add_words {
                ($($index:literal)+) => {$(self.add_word::<B, TOKENS>(group, $index, &mut sums);)+};
            }
            add_words!(0 1 2 3);
            if words == 8 {
                add_words!(4 5 6 7);
            }
            for token in 0..TOKENS {
                for n in 0..N {
                    let factors = match scheme.is_nested() {
                        true => self.rows(n, offset_of!(CodeBlock, scales), group),
                        false => self.word(group, words + Note::STEP, token),
                    };
                    let total = totals.add(token * N + n);
                    let mut before = match (is_first, TOKENS) {
                        (true, _) => zeros[n],
                        (false, 1) => total.read(),
                        (false, _) => total.read_volatile(),
                    };
                    if scheme.has_whole_offsets() {
                        let lowering = B::Vector::splat(bytemuck::cast(-LIFT & 0xffff));
                        before = B::widen(before, lowering, factors);
                    }
                    let after = match scheme.is_nested() || scheme.has_factors() {
                        true => B::widen(before, sums[token][n], factors),
                        false => sums[token][n],
                    };
                    match TOKENS {
                        1 => total.write(after),
                        _ => total.write_volatile(after),
                    }
                }
            }
        }
    }

    /// Adds the products of four columns to `sums`.
    #[inline(always)]
    unsafe fn add_word<B: Bytes, const TOKENS: usize>(
        &self,
        group: usize,
        index: usize,
        sums: &mut [[B::Vector; N]; TOKENS],
    ) {
        let word = group * (self.scheme.group() / 4) + index;
        // SAFETY: the caller bounds the rows, the tokens and the word.
        unsafe {
            let mut codes = [B::Vector::splat(0.0); N];
            for n in 0..N {
                codes[n] = match self.nibbles {
                    None => self.rows(n, offset_of!(CodeBlock, codes), word),
                    Some(nibbles) => {
                        let (first, bit) = nibble_place(group);
                        let stored = nibbles[n].add(first * LANES).add(index * LANES);
                        let starts_line = (n * B::Vector::WIDTH).is_multiple_of(LANES);
                        if starts_line && B::SUMS == Sums::Pairs {
                            if bit == 0 {
                                prefetch_line(stored.wrapping_byte_add(AHEAD).cast());
                            }
                        } else if starts_line && index.is_multiple_of(2) {
                            let pace = (size_of::<NibbleBlock>() - FETCHED_EARLY) / (K_BLOCK / 4);
                            let ahead = AHEAD + FETCHED_EARLY - NIBBLES_START + word * pace;
                            prefetch_line(nibbles[n].wrapping_byte_add(ahead).cast());
                        }
                        B::Vector::load(stored).nibbles(bit)
                    }
                };
            }
            B::add_tokens(sums, codes, self.words(group, index));
        }
    }

    /// The `n`th vector's entry at `index`, in the field of its block that starts at a byte `offset`.
    #[inline(always)]
    unsafe fn rows<V: Vector>(&self, n: usize, offset: usize, index: usize) -> V {
        // SAFETY: the caller bounds the index.
        unsafe { V::load(self.weights[n].byte_add(offset).add(index * LANES)) }
    }

    /// A word of a token's group, in every lane.
    #[inline(always)]
    unsafe fn word<V: Vector>(&self, group: usize, index: usize, token: usize) -> V {
        // SAFETY: the caller bounds the group and the token.
        unsafe { V::splat(*self.words(group, index).add(token)) }
    }

    /// Where that word lies for the tile's first token. The other tokens' follow it.
    #[inline(always)]
    unsafe fn words(&self, group: usize, index: usize) -> *const f32 {
        let word = group * self.scheme.words(self.scheme.group()) + index;
        // SAFETY: the caller bounds the group.
        unsafe { self.groups.add(word * LANES + self.token) }
    }
}
