//! The register tile of a product of codes with VNNI.
//!
//! The multipliers are the limit. A group of 32 columns needs eight products, and each further
//! multiplication that scales their sum costs a ninth of the speed. So there is only one:
//!
//! - Nested codes have whole scales, and sums that fit in 16 bits. Whole offsets take the other
//!   half of the same multiplication.
//! - Eight-bit codes look up their scale times the leading bits of the step. The step's power of two
//!   comes with the addition that turns the sum into a float.
//!
//! On AMD's cores, [`Codes::Signed5`] and [`Codes::Centred4`] also take the first six words of a group
//! in three products, as [attention's integers](crate::engine::cpu::kernels::pair_tile) do. Such a product is called
//! halved. That leaves room for the second multiplication, which `Signed5` keeps.
#![allow(
    clippy::needless_range_loop,
    reason = "constant index loops are what keeps the sums in registers"
)]

use std::arch::asm;
use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::Range;

use super::Vnni;
use super::totals::{Sheet, Totals};
use crate::engine::cpu::kernels::{
    CodeBlock, CodedProduct, Codes, HALVED_WORDS, LEADING_BITS, Note, RowSums, Scheme, TableRow,
    ZERO_POINTS, prefetch,
};
use crate::engine::cpu::lanes::{LANES, Lanes, end_turn};

/// With three vectors of rows, twelve sums and their twelve totals stay in AVX-512's registers.
const TOKENS: usize = 4;

/// A group's part of either table.
type Table = [Lanes; ZERO_POINTS.len()];
const _: () = assert!(ZERO_POINTS.len() == 1 << LEADING_BITS);

/// # Safety
/// The processor has the instructions. The product is in sums of fours, has at most a `K_BLOCK` of
/// columns and sixteen tokens, and has as many blocks as `out`, which hold a multiple of `N` vectors.
#[inline(always)]
pub unsafe fn multiply<V: Vnni, const N: usize, const HALVED: bool>(
    product: &CodedProduct,
    out: &mut [RowSums],
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        match product.scheme.codes {
            Codes::Signed8 => tiles::<V, N, { Codes::Signed8 as u8 }, false>(product, out),
            Codes::Signed5 => tiles::<V, N, { Codes::Signed5 as u8 }, HALVED>(product, out),
            Codes::Centred4 => tiles::<V, N, { Codes::Centred4 as u8 }, HALVED>(product, out),
            Codes::Nested6 => tiles::<V, N, { Codes::Nested6 as u8 }, false>(product, out),
            _ => unreachable!("other codes take the shared tile"),
        }
    }
}

#[inline(always)]
unsafe fn tiles<V: Vnni, const N: usize, const CODES: u8, const HALVED: bool>(
    product: &CodedProduct,
    out: &mut [RowSums],
) {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        V::apart(
            #[inline(always)]
            || Tile::<V, N, CODES, HALVED>::cover(product, out),
        );
    }
}

/// `N` vectors of rows, and the tokens at which `groups` and `out` point.
struct Tile<V, const N: usize, const CODES: u8, const HALVED: bool> {
    stretches: usize,
    weights: *const CodeBlock,
    groups: *const f32,
    out: *mut Lanes,
    accumulate: bool,
    /// The next line to prefetch, of the groups of the panel that follows.
    ahead: *const Lanes,
    later: Range<*const u8>,
    /// The pairs of lines of `later` that are fetched with each group.
    pace: usize,
    vector: PhantomData<V>,
}

impl<V: Vnni, const N: usize, const CODES: u8, const HALVED: bool> Tile<V, N, CODES, HALVED> {
    const BLOCKS: usize = N * V::WIDTH / LANES;
    const SCHEME: Scheme = Scheme::of_fours(CODES);
    const WORDS: usize = Self::SCHEME.group() / 4;
    const GROUPS: usize = Self::SCHEME.stretch() / Self::SCHEME.group();

    #[inline(always)]
    unsafe fn cover(product: &CodedProduct, out: &mut [RowSums]) {
        let mut later = product.later.as_ptr_range();
        let weights = product.weights.chunks_exact(Self::BLOCKS);
        let groups = product.groups.len() / Self::SCHEME.words(Self::SCHEME.group());
        let turns = weights.len() * product.live.div_ceil(TOKENS) * groups;
        let pace = product.later.len().div_ceil(2 * size_of::<Lanes>() * turns);
        for (weights, out) in weights.zip(out.chunks_exact_mut(Self::BLOCKS)) {
            let mut tile = Self {
                stretches: product.groups.len() / Self::SCHEME.words(Self::SCHEME.stretch()),
                weights: weights.as_ptr(),
                groups: product.groups.as_ptr().cast(),
                out: out.as_mut_ptr().cast(),
                accumulate: product.accumulate,
                ahead: product.next_groups.as_ptr(),
                later,
                pace,
                vector: PhantomData,
            };
            let mut left = product.live;
            while left > 0 {
                // SAFETY: each tile lies within the live tokens.
                unsafe {
                    let done = match left {
                        TOKENS.. => tile.run::<TOKENS>(),
                        _ => tile.run::<1>(),
                    };
                    tile.groups = tile.groups.add(done);
                    tile.out = tile.out.add(done);
                    left -= done;
                }
            }
            later = tile.later;
        }
        let left = later.end.addr().saturating_sub(later.start.addr());
        prefetch(&product.later[product.later.len() - left..]);
    }

    /// Adds to the sums of `T` tokens, and returns `T`.
    #[inline(always)]
    unsafe fn run<const T: usize>(&mut self) -> usize {
        // SAFETY: the caller bounds the tokens and the stretches.
        unsafe {
            if N > 1 {
                // The sums that come next follow these.
                for token in 0..T {
                    for block in Self::BLOCKS..2 * Self::BLOCKS {
                        let line = self.out.wrapping_add(block * LANES + token);
                        _mm_prefetch::<_MM_HINT_T0>(line.cast());
                    }
                }
            }
            match Self::SCHEME.is_nested() {
                true => self.run_nested::<T>(),
                false => self.run_with_zero_points::<T>(),
            }
        }
        T
    }

    #[inline(always)]
    unsafe fn run_with_zero_points<const T: usize>(&mut self) {
        // SAFETY: the caller bounds the tokens and the stretches, and a table's row lies within the block.
        unsafe {
            let stored = &mut self.load(self.accumulate);
            let mut results = Totals::<V, N, T, HALVED>::new(stored);
            for group in 0..self.stretches {
                let tables = opaque(self.weights.byte_add(group * size_of::<Table>()));
                let look_up = |table: usize, place: usize, token: usize, n: usize| {
                    let note = self.note(group, Note::TABLE_ROWS, token).cast::<u8>();
                    Self::rows_at(tables, n, table + usize::from(*note.add(place)), 0)
                };
                let start = |token, n| {
                    look_up(
                        offset_of!(CodeBlock, starts),
                        TableRow::ZERO_POINT,
                        token,
                        n,
                    )
                };
                let mut sums = self.starts::<T>(group);
                if !Self::SCHEME.can_be_halved() {
                    for token in 0..T {
                        for n in 0..N {
                            sums[token][n] = sums[token][n].add_i32(start(token, n));
                        }
                    }
                }
                self.add_products(group, &mut sums);
                for token in 0..T {
                    for n in 0..N {
                        let (sum, scale) = if Self::SCHEME.can_be_halved() {
                            let scale = self.rows(n, offset_of!(CodeBlock, scales), group);
                            let step = self.splat(group, Note::STEP, token);
                            (sums[token][n].sub_f32(start(token, n)), scale.mul(step))
                        } else {
                            let rounder = self.splat(group, Note::ROUNDER, token);
                            let scale =
                                look_up(offset_of!(CodeBlock, scaled), TableRow::STEP, token, n);
                            (sums[token][n].sub_f32(rounder), scale)
                        };
                        results.set(token, n, results.get(token, n).add_f32(sum, scale));
                    }
                }
                self.prefetch::<T>();
            }
            self.store(results.all());
        }
    }

    #[inline(always)]
    unsafe fn run_nested<const T: usize>(&mut self) {
        // SAFETY: the caller bounds the tokens and the stretches.
        unsafe {
            for stretch in 0..self.stretches {
                let first = stretch * Self::GROUPS;
                let mut totals = [[V::splat(0.0); N]; T];
                if Self::SCHEME.has_whole_offsets() {
                    for n in 0..N {
                        for token in 0..T {
                            totals[token][n] = self.correction(n, first, 1);
                        }
                    }
                }
                let mut totals = Totals::<V, N, T, HALVED>::new(&mut totals);
                // Unrolled, this loop would be reordered into more than the registers can hold.
                for group in first..first + std::hint::black_box(Self::GROUPS).max(1) {
                    let mut sums = self.starts::<T>(group);
                    if HALVED {
                        for token in 0..T {
                            for n in 0..N {
                                sums[token][n] =
                                    sums[token][n].add_i32(self.correction(n, group, 0));
                            }
                        }
                    }
                    self.add_products(group, &mut sums);
                    for n in 0..N {
                        let scale = self.rows(n, offset_of!(CodeBlock, scales), group);
                        for token in 0..T {
                            totals.set(
                                token,
                                n,
                                totals.get(token, n).add_products(sums[token][n], scale),
                            );
                        }
                    }
                    self.prefetch::<T>();
                }

                let mut results = self.load::<T>(self.accumulate || stretch > 0);
                for token in 0..T {
                    let step = self.splat(first, Note::STEP, token);
                    for n in 0..N {
                        let scale = self.rows(n, offset_of!(CodeBlock, step), 0).mul(step);
                        let total = totals.get(token, n).i32_to_f32();
                        results[token][n] = results[token][n].add_f32(total, scale);
                    }
                }
                self.store(results);
            }
        }
    }

    /// The `n`th vector's entry at a `place` among a group's starts.
    #[inline(always)]
    unsafe fn correction(&self, n: usize, group: usize, place: usize) -> V {
        let index = group * ZERO_POINTS.len() + place;
        // SAFETY: the caller bounds the group and the place.
        unsafe { self.rows(n, offset_of!(CodeBlock, starts), index) }
    }

    /// What each token's sums over a group start from.
    #[inline(always)]
    unsafe fn starts<const T: usize>(&self, group: usize) -> Sheet<V, N, T> {
        // SAFETY: the caller bounds the tokens and the group.
        unsafe {
            let mut sums = [[V::splat(0.0); N]; T];
            for token in 0..T {
                let note = if HALVED {
                    Note::HALVED_START
                } else {
                    Note::START
                };
                sums[token] = [self.splat(group, note, token); N];
            }
            sums
        }
    }

    #[inline(always)]
    unsafe fn add_products<const T: usize>(&self, group: usize, sums: &mut Sheet<V, N, T>) {
        // SAFETY: the caller bounds the tokens and the group.
        unsafe {
            // Written out, since the compiler does not always unroll a loop this long.
            macro_rules! each {
                ($add:ident: $($word:literal)+) => {{$(self.$add(group, $word, sums);)+}};
            }
            const { assert!(HALVED_WORDS == 6) };
            match (HALVED, Self::WORDS) {
                (true, _) => {
                    each!(add_two_words: 0 2 4);
                    each!(add_word: 6 7);
                }
                (false, 8) => each!(add_word: 0 1 2 3 4 5 6 7),
                (false, _) => each!(add_word: 0 1 2 3),
            }
        }
    }

    #[inline(always)]
    unsafe fn add_word<const T: usize>(
        &self,
        group: usize,
        word: usize,
        sums: &mut Sheet<V, N, T>,
    ) {
        // SAFETY: the caller bounds the tokens, the group and the word.
        unsafe {
            let codes = self.codes(group, word);
            for token in 0..T {
                let bytes = V::splat(*self.word(group, word, token));
                for n in 0..N {
                    sums[token][n] = sums[token][n].add_fours(codes[n], bytes);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn add_two_words<const T: usize>(
        &self,
        group: usize,
        word: usize,
        sums: &mut Sheet<V, N, T>,
    ) {
        // SAFETY: the caller bounds the tokens, the group and the words.
        unsafe {
            let (even_codes, odd_codes) = (self.codes(group, word), self.codes(group, word + 1));
            for token in 0..T {
                let even = V::splat(*self.word(group, word, token));
                let odd = V::splat(*self.word(group, word + 1, token));
                for n in 0..N {
                    let unsigned = even.add_bytes(odd_codes[n]);
                    let signed = odd.add_bytes(even_codes[n]);
                    sums[token][n] = sums[token][n].add_fours(unsigned, signed);
                }
            }
        }
    }

    /// Over a whole panel, these calls cover all that the next one reads.
    #[inline(always)]
    unsafe fn prefetch<const T: usize>(&mut self) {
        let words = Self::SCHEME.words(Self::SCHEME.group());
        let lines = match N > 1 && T == TOKENS {
            true => words.div_ceil(LANES / TOKENS),
            false => 0,
        };
        // SAFETY: the instruction reads nothing.
        unsafe {
            for _ in 0..lines {
                _mm_prefetch::<_MM_HINT_T0>(self.ahead.cast());
                self.ahead = self.ahead.wrapping_add(1);
            }
            if self.later.start < self.later.end {
                for _ in 0..self.pace {
                    for _ in 0..2 {
                        _mm_prefetch::<_MM_HINT_T1>(self.later.start.cast());
                        self.later.start = self.later.start.wrapping_add(size_of::<Lanes>());
                    }
                    end_turn();
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn load<const T: usize>(&self, has_begun: bool) -> Sheet<V, N, T> {
        // SAFETY: the caller bounds the tokens.
        unsafe {
            let mut results = [[V::splat(0.0); N]; T];
            if !has_begun {
                return results;
            }
            for token in 0..T {
                for n in 0..N {
                    results[token][n] = V::load(self.place(token, n));
                }
            }
            results
        }
    }

    #[inline(always)]
    unsafe fn store<const T: usize>(&self, results: Sheet<V, N, T>) {
        for token in 0..T {
            for n in 0..N {
                // SAFETY: the caller bounds the tokens.
                unsafe { results[token][n].store(self.place(token, n)) };
            }
        }
    }

    #[inline(always)]
    unsafe fn codes(&self, group: usize, word: usize) -> [V; N] {
        // SAFETY: the caller bounds the group and the word.
        unsafe {
            let mut codes = [V::splat(0.0); N];
            for n in 0..N {
                codes[n] = self.rows(n, offset_of!(CodeBlock, codes), group * Self::WORDS + word);
            }
            codes
        }
    }

    /// The `n`th vector's entry at `index`, in the field of its block that starts at a byte `offset`.
    #[inline(always)]
    unsafe fn rows(&self, n: usize, offset: usize, index: usize) -> V {
        // SAFETY: the caller bounds the index.
        unsafe { Self::rows_at(self.weights, n, offset, index) }
    }

    #[inline(always)]
    unsafe fn rows_at(weights: *const CodeBlock, n: usize, offset: usize, index: usize) -> V {
        let (block, lane) = (n * V::WIDTH / LANES, n * V::WIDTH % LANES);
        // SAFETY: the caller bounds the index.
        unsafe {
            let field = weights.add(block).byte_add(offset).cast::<f32>();
            V::load(field.add(index * LANES + lane))
        }
    }

    /// Where a token's sums of the `n`th vector lie.
    #[inline(always)]
    unsafe fn place(&self, token: usize, n: usize) -> *mut f32 {
        let (block, lane) = (n * V::WIDTH / LANES, n * V::WIDTH % LANES);
        // SAFETY: the caller bounds the token.
        unsafe { self.out.add(block * LANES + token).cast::<f32>().add(lane) }
    }

    #[inline(always)]
    unsafe fn word(&self, group: usize, word: usize, token: usize) -> *const f32 {
        let word = group * Self::SCHEME.words(Self::SCHEME.group()) + word;
        // SAFETY: the caller bounds the group, the word and the token.
        unsafe { self.groups.add(word * LANES + token) }
    }

    #[inline(always)]
    unsafe fn note(&self, group: usize, note: usize, token: usize) -> *const u32 {
        // SAFETY: the caller bounds the group, the note and the token.
        unsafe { self.word(group, Self::WORDS + note, token).cast() }
    }

    #[inline(always)]
    unsafe fn splat(&self, group: usize, note: usize, token: usize) -> V {
        // SAFETY: as for `note`.
        unsafe { V::splat(*self.word(group, Self::WORDS + note, token)) }
    }
}

/// Keeps a pointer whole in one register. The compiler would add its parts again for each look-up.
#[inline(always)]
fn opaque<T>(mut pointer: *const T) -> *const T {
    // SAFETY: there is no instruction.
    unsafe {
        asm!("/* {0} */", inout(reg) pointer, options(pure, readonly, nostack, preserves_flags))
    };
    pointer
}
