//! One feature of sixteen tokens, and the arithmetic on it. Nothing here mixes lanes.

use std::ops::{Add, Div, Mul, Sub};

use crate::engine::architecture::Activation;

pub const LANES: usize = 16;

/// Adding this leaves a small float's nearest integer in the low bits, with no conversion
/// instruction.
pub const ROUNDER: f32 = 12_582_912.0;

/// Ends a turn of a loop over [`Lanes`], at no cost. Without it the compiler may vectorise across
/// the turns instead of across the lanes, which is several times slower.
#[inline(always)]
pub fn end_turn() {
    std::hint::black_box(());
}

/// One cache line.
#[derive(Debug, Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> f32) -> Self {
        let mut lanes = [0.0; LANES];
        for (lane, out) in lanes.iter_mut().enumerate() {
            *out = value(lane);
        }
        Self(lanes)
    }

    #[inline(always)]
    pub fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn map(self, change: impl Fn(f32) -> f32) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| change(self.0[lane]),
        )
    }

    #[inline(always)]
    pub fn zip(self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| combine(self.0[lane], other.0[lane]),
        )
    }

    /// `self * factor + term`, rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self::from_fn(
            #[inline(always)]
            |lane| self.0[lane].mul_add(factor.0[lane], term.0[lane]),
        )
    }

    /// The larger of `self`, which is a magnitude already, and the magnitude of `other`.
    /// Magnitudes order as their bits do, and NaN above them all, so a NaN comes through.
    #[inline(always)]
    pub fn larger_magnitude(self, other: Self) -> Self {
        self.zip(other, |largest, value| {
            f32::from_bits(largest.to_bits().max(value.abs().to_bits()))
        })
    }

    #[inline(always)]
    pub fn largest_magnitude(values: &[Self]) -> Self {
        let mut largest = Self::default();
        for &value in values {
            largest = largest.larger_magnitude(value);
            end_turn();
        }
        largest
    }

    /// One over each step, or 0 where it is too small to have an inverse.
    #[inline(always)]
    pub fn inverse_or_zero(self) -> Self {
        let inverse = Self::splat(1.0) / self;
        self.zip(
            inverse,
            |step, inverse| if step > 1e-33 { inverse } else { 0.0 },
        )
    }

    /// `e` to each lane's power, within two units in the last place, and exactly 0 below -80. NaN
    /// stays NaN.
    #[inline(always)]
    pub fn exp(self) -> Self {
        // ln 2 in two parts, of which the first multiplies a small integer exactly.
        const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
        let x = self.map(|x| if x > 88.0 { 88.0 } else { x });
        let shifted = x * Self::splat(std::f32::consts::LOG2_E) + Self::splat(ROUNDER);
        let twos = shifted - Self::splat(ROUNDER);
        let rest = x - twos * Self::splat(LN_2[0]) - twos * Self::splat(LN_2[1]);
        let mut series = Self::splat(1.0 / 5040.0);
        for term in [
            1.0 / 720.0,
            1.0 / 120.0,
            1.0 / 24.0,
            1.0 / 6.0,
            0.5,
            1.0,
            1.0,
        ] {
            series = series * rest + Self::splat(term);
        }
        let power =
            shifted.map(|shifted| f32::from_bits(shifted.to_bits().wrapping_add(127) << 23));
        x.zip(
            series * power,
            |x, value| if x < -80.0 { 0.0 } else { value },
        )
    }

    /// 2 to each lane's power, which is under 127, within four parts in a million. It is exactly 0
    /// from -127 down, and NaN stays NaN.
    #[inline(always)]
    pub fn rough_power_of_two(self) -> Self {
        // The polynomial with the least relative error between -1/2 and 1/2.
        const TERMS: [f32; 5] = [0.009_582_853, 0.055_906_426, 0.240_240_99, 0.693_124_2, 1.0];
        let x = self.map(|x| if x < -127.0 { -127.0 } else { x });
        let shifted = x + Self::splat(ROUNDER + 127.0);
        let rest = x - (shifted - Self::splat(ROUNDER + 127.0));
        let mut series = Self::splat(TERMS[0]);
        for &term in &TERMS[1..] {
            series = series.mul_add(rest, Self::splat(term));
        }
        series * shifted.map(|shifted| f32::from_bits(shifted.to_bits() << 23))
    }

    #[inline(always)]
    pub fn activate(self, activation: Activation) -> Self {
        let (numerator, exponent) = self.as_sigmoid(activation);
        numerator / (Self::splat(1.0) + exponent.exp())
    }

    /// The same in half the time, for values that will be rounded to bytes.
    #[inline(always)]
    pub fn activate_roughly(self, activation: Activation) -> Self {
        let (numerator, exponent) = self.as_sigmoid(activation);
        let twos = exponent * Self::splat(std::f32::consts::LOG2_E);
        let twos = twos.map(|twos| if twos > 126.0 { 126.0 } else { twos });
        numerator / (Self::splat(1.0) + twos.rough_power_of_two())
    }

    /// Every activation is `numerator / (1 + exp(exponent))`. GELU is too, since `(1 + tanh(y)) / 2`
    /// is the sigmoid of `2y`.
    #[inline(always)]
    fn as_sigmoid(self, activation: Activation) -> (Self, Self) {
        let (linear, cubic) = (-1.595_769_2, -1.595_769_2 * 0.044_715);
        match activation {
            Activation::Sigmoid => (Self::splat(1.0), self * Self::splat(-1.0)),
            Activation::Silu => (self, self * Self::splat(-1.0)),
            Activation::GeluTanh => (
                self,
                self * (Self::splat(linear) + Self::splat(cubic) * self * self),
            ),
        }
    }
}

macro_rules! lane_by_lane {
    ($($trait:ident::$method:ident),+) => {
        $(impl $trait for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, f32::$method)
            }
        })+
    };
}
lane_by_lane!(Add::add, Sub::sub, Mul::mul, Div::div);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_matches_the_standard_library() {
        for x in (-7999..8800).map(|x| x as f32 / 100.0) {
            let error = f64::from(Lanes::splat(x).exp().0[0]) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 2.4e-7, "exp({x}) is off by {error}");
        }
        assert_eq!(Lanes::splat(f32::NEG_INFINITY).exp().0[0], 0.0);
        assert!(Lanes::splat(f32::NAN).exp().0[0].is_nan());
    }

    #[test]
    fn a_rough_power_of_two_matches_the_standard_library() {
        let power = |x: f32| Lanes::splat(x).rough_power_of_two().0[0];
        for x in (-12_500..=12_600).map(|x| x as f32 / 100.0) {
            let error = f64::from(power(x)) / f64::from(x).exp2() - 1.0;
            assert!(error.abs() < 4e-6, "2 to {x} is off by {error}");
        }
        assert_eq!(power(f32::NEG_INFINITY), 0.0);
        assert!(power(f32::NAN).is_nan());
    }

    #[test]
    fn each_activation_gives_its_published_values() {
        let cases = [
            (Activation::GeluTanh, [0.841_192, -0.158_808]),
            (Activation::Silu, [0.731_059, -0.268_941]),
            (Activation::Sigmoid, [0.731_059, 0.268_941]),
        ];
        for (activation, expected) in cases {
            for (x, expected) in [1.0, -1.0].into_iter().zip(expected) {
                assert!((Lanes::splat(x).activate(activation).0[0] - expected).abs() < 1e-6);
                assert!(
                    (Lanes::splat(x).activate_roughly(activation).0[0] - expected).abs() < 2e-6
                );
            }
        }
    }
}
