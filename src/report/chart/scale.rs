//! Axes with round ticks, among them a logarithmic one that has a place for exact zeros.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

/// Where the logarithmic part starts, as a share of an axis that also shows zero.
const AFTER_ZERO: f64 = 0.28;
/// Where zero is on such an axis.
const ZERO: f64 = 0.13;
/// Keeps markers off the plot's edges.
const PADDING: f64 = 0.04;

/// How an axis writes its ticks.
#[derive(Debug, Clone, Copy)]
pub enum Measure {
    Plain,
    Percent,
    Milliseconds,
}

#[derive(Clone)]
pub struct Scale {
    low: f64,
    high: f64,
    is_log: bool,
    has_zero: bool,
    pub ticks: Vec<f64>,
    unit: Measure,
}

impl Scale {
    /// A linear axis that holds 0 and all of `values`.
    pub fn linear(values: impl IntoIterator<Item = f64>, unit: Measure) -> Self {
        let (low, high) = values.into_iter().fold((0.0, 0.0), |(low, high), value| {
            (value.min(low), value.max(high))
        });
        let high = if low == high { 1.0 } else { high };
        let decade = 10f64.powf(((high - low) / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|digit| digit * decade)
            .into_iter()
            .find(|step| 5.0 * step >= high - low);
        let step = step.unwrap_or(10.0 * decade);
        let (first, last) = (
            (low / step + 1e-9).floor() as i32,
            (high / step - 1e-9).ceil() as i32,
        );
        let ticks = (first..=last).map(|tick| f64::from(tick) * step).collect();
        Self {
            low: f64::from(first) * step,
            high: f64::from(last) * step,
            is_log: false,
            has_zero: false,
            ticks,
            unit,
        }
    }

    /// A logarithmic axis that holds the positive ones of `values`, or else `fallback`.
    pub fn log(values: impl IntoIterator<Item = f64>, fallback: [f64; 2], unit: Measure) -> Self {
        let positive = values
            .into_iter()
            .filter(|&value| value > 0.0)
            .map(|value| [value, value]);
        let [least, most] = positive
            .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
            .unwrap_or(fallback);
        let digits: &[f64] = if most / least < 20.0 {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        let decades = least.log10().floor() as i32 - 1..=most.log10().ceil() as i32 + 1;
        let round: Vec<f64> = decades
            .flat_map(|power| digits.iter().map(move |d| d * 10f64.powi(power)))
            .collect();
        let first = round.iter().rposition(|&tick| tick <= least).unwrap_or(0);
        let last = round
            .iter()
            .position(|&tick| tick >= most)
            .unwrap_or(round.len() - 1)
            .max(first + 1);
        let ticks = round[first..=last]
            .iter()
            .rev()
            .step_by((last - first).div_ceil(5))
            .copied()
            .collect();
        Self {
            low: round[first],
            high: round[last],
            is_log: true,
            has_zero: false,
            ticks,
            unit,
        }
    }

    /// A logarithmic axis of counts, with ticks on the `values` themselves where they have room.
    pub fn counts(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let (low, high) = (
            values.first().copied().unwrap_or(1.0),
            values.last().copied().unwrap_or(1.0),
        );
        let room = if low == high { 2.0 } else { 1.0 };
        let (low, high) = (low / room, high * room);
        let scale = Self {
            low,
            high,
            is_log: true,
            has_zero: false,
            ticks: Vec::new(),
            unit: Measure::Plain,
        };
        values.dedup_by(|next, kept| scale.position(*next) - scale.position(*kept) < 0.08);
        Self {
            ticks: values,
            ..scale
        }
    }

    /// A linear axis of the places from 1 to `last`.
    pub fn places(last: usize) -> Self {
        let ticks = (1..=last)
            .step_by(last.div_ceil(8).max(1))
            .map(|place| place as f64)
            .collect();
        Self {
            low: 0.75,
            high: last as f64 + 0.25,
            is_log: false,
            has_zero: false,
            ticks,
            unit: Measure::Plain,
        }
    }

    /// Sets the start of a logarithmic axis aside for exact zeros.
    pub fn with_zero(mut self) -> Self {
        self.ticks.push(0.0);
        Self {
            has_zero: true,
            ..self
        }
    }

    /// How far along the axis `value` lies, from 0 to 1. What is beyond an end lies on that end.
    pub fn position(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.is_log { value.ln() } else { value };
        let share = (warp(value.clamp(self.low, self.high)) - warp(self.low))
            / (warp(self.high) - warp(self.low));
        let start = if self.has_zero { AFTER_ZERO } else { PADDING };
        if self.has_zero && value <= 0.0 {
            ZERO
        } else {
            start + share * (1.0 - PADDING - start)
        }
    }

    /// The two ends.
    pub fn ends(&self) -> [f64; 2] {
        [self.low, self.high]
    }

    pub fn label(&self, tick: f64) -> String {
        // Through f32, which drops the last digits of a product such as 3 × 0.1.
        let short = |value: f64| match value as f32 {
            tiny if tiny != 0.0 && tiny.abs() < 1e-3 => format!("{tiny:e}"),
            large if large.abs() >= 1.0 => ((large * 100.0).round() / 100.0).to_string(),
            value => value.to_string(),
        };
        match self.unit {
            Measure::Plain => short(tick),
            Measure::Percent => format!("{}%", short(100.0 * tick)),
            Measure::Milliseconds if tick >= 1000.0 => format!("{} s", short(tick / 1000.0)),
            Measure::Milliseconds => format!("{} ms", short(tick)),
        }
    }
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        from + (self.position(*value) * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            Vec::new()
        } else {
            self.ticks.clone()
        }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_zero_has_a_tick_of_its_own_well_apart_from_the_tiniest_drift() {
        let scale = Scale::log([0.0, 1e-12, 0.3], [0.01, 1.0], Measure::Plain).with_zero();
        assert!(scale.ticks.contains(&0.0));
        assert!(scale.position(1e-12) - scale.position(0.0) > 0.1);
        assert!(scale.position(1e-12) < scale.position(1e-11) && scale.position(0.3) < 1.0);
    }
}
