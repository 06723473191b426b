//! Readies a block of unpacked codes for [VNNI's tile](super::tile).

use super::Vnni;
use crate::engine::cpu::kernels::{
    CodeBlock, Codes, HALVED_WORDS, LEADING_BITS, LIFT, Scheme, ZERO_POINTS,
};
use crate::engine::cpu::lanes::{LANES, Lanes, ROUNDER};

/// Fills the tables of each block's first `columns`. For a `halved` product, it also centres the
/// codes that are added to bytes, and takes the sign from those in odd words.
///
/// # Safety
/// The processor has `V`'s instructions.
#[inline(always)]
pub unsafe fn prepare<V: Vnni>(
    codes: Codes,
    halved: bool,
    columns: usize,
    blocks: &mut [CodeBlock],
) {
    // With the codes spelled out in each call, every size is a constant.
    macro_rules! fill {
        ($codes:ident, $halved:literal) => {
            for block in blocks {
                for lane in (0..LANES).step_by(V::WIDTH) {
                    // SAFETY: the caller has the instructions, and the vector lies within the lanes.
                    unsafe { fill::<V, { Codes::$codes as u8 }, $halved>(columns, lane, block) }
                }
            }
        };
    }
    match (codes, halved) {
        (Codes::Signed8, _) => fill!(Signed8, false),
        (Codes::Signed5, true) => fill!(Signed5, true),
        (Codes::Signed5, _) => fill!(Signed5, false),
        (Codes::Centred4, true) => fill!(Centred4, true),
        (Codes::Centred4, _) => fill!(Centred4, false),
        _ => {}
    }
}

/// Does so for one vector of rows, from `lane` on.
#[inline(always)]
unsafe fn fill<V: Vnni, const CODES: u8, const HALVED: bool>(
    columns: usize,
    lane: usize,
    block: &mut CodeBlock,
) {
    let scheme = const { Scheme::of_fours(CODES) };
    // SAFETY: the caller has the instructions, and bounds the lane.
    unsafe {
        let zero = V::splat(0.0);
        let groups = block.codes.as_chunks_mut::<8>().0.iter_mut();
        let mut lowering = zero;
        for (group, codes) in groups.take(columns / 32).enumerate() {
            let mut row_sums = integer::<V>(-32 * scheme.bias());
            if scheme.has_zero_points() {
                for codes in &*codes {
                    row_sums = row_sums.add_fours(load(codes, lane), bytes(1));
                }
            }
            // What the halved product adds to each row's sum.
            let mut excess = zero;
            if HALVED {
                let centring = -scheme.bias() as i8;
                for [even, odd] in codes[..HALVED_WORDS].as_chunks_mut().0 {
                    let signed = load::<V>(even, lane).add_bytes(bytes(centring));
                    let unsigned = load::<V>(odd, lane).add_bytes(bytes(centring ^ i8::MIN));
                    store(signed, even, lane);
                    store(unsigned, odd, lane);
                    excess = excess.add_fours(unsigned, signed);
                }
            }

            let scale: V = load(&block.scales[group], lane);
            if scheme.has_whole_offsets() {
                store(excess.negate_i32(), &mut block.starts[group][0], lane);
                lowering = lowering.add_products(scale, integer(-LIFT & 0xffff));
                let groups = scheme.stretch() / 32;
                if (group + 1).is_multiple_of(groups) {
                    store(lowering, &mut block.starts[group + 1 - groups][1], lane);
                    lowering = zero;
                }
                continue;
            }
            for (start, zero_point) in block.starts[group].iter_mut().zip(ZERO_POINTS) {
                // A row's sum fits in the low half of its word.
                let correction = match scheme.can_be_halved() {
                    // This one is taken from the sum, as a float.
                    true => V::splat(ROUNDER)
                        .add_i32(excess)
                        .add_products(row_sums, integer(-zero_point & 0xffff)),
                    false => zero.add_products(row_sums, integer(zero_point)),
                };
                store(correction, start, lane);
            }
            if !scheme.can_be_halved() {
                for (leading, scaled) in block.scaled[group].iter_mut().enumerate() {
                    let step = 1.0 + leading as f32 / (1 << LEADING_BITS) as f32;
                    store(scale.mul(V::splat(step)), scaled, lane);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn integer<V: Vnni>(value: i32) -> V {
    // SAFETY: the caller has the instructions.
    unsafe { V::splat(bytemuck::cast(value)) }
}

#[inline(always)]
unsafe fn bytes<V: Vnni>(value: i8) -> V {
    // SAFETY: the caller has the instructions.
    unsafe { V::splat(bytemuck::cast([value; 4])) }
}

#[inline(always)]
unsafe fn load<V: Vnni>(from: &Lanes, lane: usize) -> V {
    // SAFETY: the caller has the instructions, and bounds the lane.
    unsafe { V::load(from.0.as_ptr().add(lane)) }
}

#[inline(always)]
unsafe fn store<V: Vnni>(vector: V, to: &mut Lanes, lane: usize) {
    // SAFETY: the caller has the instructions, and bounds the lane.
    unsafe { vector.store(to.0.as_mut_ptr().add(lane)) }
}
