//! Sixteen 32-bit integers, and the arithmetic on them. Nothing here mixes lanes.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Shl, Shr, Sub};

use super::lanes::{LANES, Lanes, ROUNDER};

/// Its arithmetic wraps, and a shift brings in zeros.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Words(pub [i32; LANES]);

impl Words {
    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> i32) -> Self {
        let mut words = [0; LANES];
        for (lane, out) in words.iter_mut().enumerate() {
            *out = value(lane);
        }
        Self(words)
    }

    #[inline(always)]
    pub fn splat(value: i32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn zip(self, other: Self, combine: impl Fn(i32, i32) -> i32) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| combine(self.0[lane], other.0[lane]),
        )
    }

    /// The nearest integers to values that are under 2^22 in size.
    #[inline(always)]
    pub fn nearest(values: Lanes) -> Self {
        Self::of_bits(values + Lanes::splat(ROUNDER)) - ROUNDER.to_bits().cast_signed()
    }

    #[inline(always)]
    pub fn of_bits(values: Lanes) -> Self {
        bytemuck::cast(values)
    }

    /// The same bits, in the type that every buffer has.
    #[inline(always)]
    pub fn bits(self) -> Lanes {
        bytemuck::cast(self)
    }

    /// The same numbers.
    #[inline(always)]
    pub fn to_f32(self) -> Lanes {
        Lanes::from_fn(
            #[inline(always)]
            |lane| self.0[lane] as f32,
        )
    }

    /// Two i16 in each word.
    #[inline(always)]
    pub fn pair(low: Self, high: Self) -> Self {
        low & 0xffff | high << 16
    }

    /// The `width` bits from bit `from` on.
    #[inline(always)]
    pub fn field(self, from: usize, width: usize) -> Self {
        self >> from as i32 & ((1 << width) - 1)
    }

    /// The same in each of a word's four bytes.
    #[inline(always)]
    pub fn fields(self, from: usize, width: usize) -> Self {
        self >> from as i32 & (((1 << width) - 1) * 0x0101_0101)
    }

    /// The f16 in the low half of each word.
    #[inline(always)]
    pub fn low_f16(self) -> Lanes {
        Lanes::from_fn(
            #[inline(always)]
            |lane| {
                let (sign, size) = (self.0[lane] & 0x8000, self.0[lane] & 0x7fff);
                let subnormal = (size as f32 / 16_777_216.0).to_bits().cast_signed();
                let normal = (size << 13) + (112 << 23);
                let finite = if size < 0x400 { subnormal } else { normal };
                let exponent = if size < 0x7c00 { 0 } else { 0xff << 23 };
                f32::from_bits((finite | exponent | sign << 16).cast_unsigned())
            },
        )
    }
}

macro_rules! lane_by_lane {
    ($($trait:ident::$method:ident = $operation:expr;)+) => {
        $(impl $trait for Words {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(#[inline(always)] |lane| ($operation)(self.0[lane], other.0[lane]))
            }
        }

        impl $trait<i32> for Words {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: i32) -> Self {
                Self::from_fn(#[inline(always)] |lane| ($operation)(self.0[lane], other))
            }
        })+
    };
}
lane_by_lane! {
    Add::add = i32::wrapping_add;
    Sub::sub = i32::wrapping_sub;
    Mul::mul = i32::wrapping_mul;
    BitAnd::bitand = i32::bitand;
    BitOr::bitor = i32::bitor;
    BitXor::bitxor = i32::bitxor;
    Shl::shl = i32::shl;
    Shr::shr = |word: i32, by: i32| (word.cast_unsigned() >> by).cast_signed();
}

#[test]
fn every_f16_is_widened_as_the_half_crate_does() {
    for bits in 0..=u16::MAX {
        let ours = Words([i32::from(bits) | 0x1234_0000; LANES]).low_f16().0[0];
        let theirs = half::f16::from_bits(bits).to_f32();
        assert!(ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan());
    }
}
