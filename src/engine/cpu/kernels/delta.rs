//! One token of the delta rule, on a strip of one head's memory.
//!
//! Here the lanes of a vector are features of a value. Each column of a memory changes apart from
//! the others, and every sum runs once from the first row to the last, so all instruction sets give
//! the same bits.

use super::Lanes;
use crate::engine::cpu::lanes::LANES;

/// The columns of a memory that advance together. With keys of 128 they take 32 KiB, and stay in
/// the first-level cache.
pub type Strip = [Lanes; STRIP_LANES];
pub const STRIP_LANES: usize = 4;

pub struct DeltaStep<'a> {
    /// These two have an entry for each row of the memory.
    pub query: &'a [f32],
    pub key: &'a [f32],
    pub value: &'a Strip,
    pub decay: f32,
    pub write: f32,
}

/// The definition that every fast kernel is held to. It returns what the query recalls.
pub fn plain(step: &DeltaStep, memory: &mut [Strip]) -> Strip {
    let mut out = Strip::default();
    for (part, lane) in (0..STRIP_LANES).flat_map(|part| (0..LANES).map(move |lane| (part, lane))) {
        let predicted = memory
            .iter()
            .zip(step.key)
            .fold(0.0, |sum, (row, &key)| row[part].0[lane].mul_add(key, sum));
        let change = predicted.mul_add(-step.decay, step.value[part].0[lane]) * step.write;
        for ((row, &key), &query) in memory.iter_mut().zip(step.key).zip(step.query) {
            let entry = &mut row[part].0[lane];
            *entry = change.mul_add(key, *entry * step.decay);
            out[part].0[lane] = entry.mul_add(query, out[part].0[lane]);
        }
    }
    out
}

/// The same with `N` vectors of each row at a time, whose sums stay in registers.
///
/// # Safety
/// The processor has `V`'s instructions.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
#[allow(
    clippy::needless_range_loop,
    reason = "constant index loops are what keeps the sums in registers"
)]
pub unsafe fn tuned<V: super::tile::Vector, const N: usize>(
    step: &DeltaStep,
    memory: &mut [Strip],
) -> Strip {
    const COLUMNS: usize = STRIP_LANES * LANES;
    const { assert!(COLUMNS.is_multiple_of(N * V::WIDTH)) };
    let mut out = Strip::default();
    for first in (0..COLUMNS).step_by(N * V::WIDTH) {
        // SAFETY: the caller has the instructions, and by the assertion each of the `N` vectors
        // lies inside a strip.
        unsafe {
            let read =
                |strip: &Strip, n: usize| strip.as_ptr().cast::<f32>().add(first + n * V::WIDTH);
            let written = |strip: &mut Strip, n: usize| {
                strip.as_mut_ptr().cast::<f32>().add(first + n * V::WIDTH)
            };

            let mut predicted = [V::splat(0.0); N];
            for (row, &key) in memory.iter().zip(step.key) {
                for n in 0..N {
                    predicted[n] = predicted[n].add_f32(V::load(read(row, n)), V::splat(key));
                }
            }
            let mut change = predicted;
            for n in 0..N {
                let surprise =
                    V::load(read(step.value, n)).add_f32(predicted[n], V::splat(-step.decay));
                change[n] = surprise.mul(V::splat(step.write));
            }

            let decay = V::splat(step.decay);
            let mut recalled = [V::splat(0.0); N];
            for ((row, &key), &query) in memory.iter_mut().zip(step.key).zip(step.query) {
                for n in 0..N {
                    let entry = V::load(read(row, n))
                        .mul(decay)
                        .add_f32(change[n], V::splat(key));
                    entry.store(written(row, n));
                    recalled[n] = recalled[n].add_f32(entry, V::splat(query));
                }
            }
            for n in 0..N {
                recalled[n].store(written(&mut out, n));
            }
        }
    }
    out
}
