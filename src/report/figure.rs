//! Numbers as people read them. A figure is shown as 0 only if it is exactly that.

use crate::gate::{Finding, Limit, Metric};
use crate::metrics::Estimate;
use crate::results::{Drift, Noise, Summary};

/// Stands for a figure that was not measured.
pub const MISSING: &str = "–";

/// The cure for too few states where a cell stopped early.
pub const GO_ON: &str = "run the spec with --set stop=never";

/// How to get a cell more timed states.
pub fn time_more(summary: &Summary) -> String {
    if summary.stopped_early {
        format!("time more states, and {GO_ON}")
    } else {
        "time more states".to_owned()
    }
}

pub fn or_missing<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or_else(|| MISSING.to_owned(), show)
}

/// At least `digits` significant digits, in scientific notation when tiny.
fn significant(value: f64, digits: usize) -> String {
    if value == 0.0 {
        return "0".to_owned();
    }
    let places = digits - 1;
    // Rounded first, so that 9.99 counts as the 10 that it becomes.
    let scientific = format!("{value:.places$e}");
    match scientific
        .split_once('e')
        .and_then(|(_, exponent)| exponent.parse::<i32>().ok())
    {
        Some(exponent @ -4..) => format!("{value:.*}", (places as i32 - exponent).max(0) as usize),
        _ => scientific,
    }
}

/// A drift, a divergence or another small score.
pub fn number(value: f64) -> String {
    significant(value, 2)
}

pub fn percent(share: f64) -> String {
    match 100.0 * share {
        100.0 => "100%".to_owned(),
        large if large.abs() >= 1.0 => format!("{large:.1}%"),
        small => format!("{}%", number(small)),
    }
}

/// A difference of two shares, in percentage points.
pub fn points(difference: f64) -> String {
    if difference == 0.0 {
        "0".to_owned()
    } else {
        format!("{:+.1}", 100.0 * difference)
    }
}

pub fn factor(ratio: f64) -> String {
    format!("{}×", significant(ratio, 3))
}

pub fn duration(ms: f64) -> String {
    if ms >= 999.5 {
        format!("{} s", significant(ms / 1000.0, 3))
    } else {
        format!("{} ms", significant(ms, 3))
    }
}

pub fn bytes(bytes: f64) -> String {
    let (unit, size) = [("GB", 1e9), ("MB", 1e6)]
        .into_iter()
        .find(|unit| bytes >= unit.1)
        .unwrap_or(("kB", 1e3));
    format!("{} {unit}", significant(bytes / size, 3))
}

/// Such as `1 state` or `3 states`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `4.1% (1.2% to 9.0%)`.
pub fn estimate(estimate: Estimate, show: fn(f64) -> String) -> String {
    match estimate.interval.filter(|bounds| bounds.low != bounds.high) {
        Some(bounds) => {
            // A lower bound far under its figure is rounded down, which never narrows the interval.
            let low = if (0.0..estimate.value / 100.0).contains(&bounds.low) {
                0.0
            } else {
                bounds.low
            };
            format!(
                "{} ({} to {})",
                show(estimate.value),
                show(low),
                show(bounds.high)
            )
        }
        None => show(estimate.value),
    }
}

/// Such as `flip_rate ≤ 0.05`, with the number as the spec has it.
pub fn limit(limit: &Limit) -> String {
    format!(
        "{} {} {}",
        limit.subject(),
        if limit.is_minimum() { "≥" } else { "≤" },
        limit.value
    )
}

/// What a limit was judged on, in the limit's own unit.
pub fn observed(finding: &Finding) -> String {
    let sampled = || {
        or_missing(finding.observed, |observed| {
            estimate(observed, |value| significant(value, 3))
        })
    };
    finding.identical.map_or_else(sampled, identical)
}

pub fn flip_rate(drift: &Drift) -> String {
    drift
        .identical()
        .map_or_else(|| estimate(drift.flip_rate, percent), identical)
}

pub fn identical(decisions: usize) -> String {
    format!("identical, {decisions} of {decisions} to the bit")
}

/// What would settle an inconclusive finding.
pub fn advice(finding: &Finding) -> String {
    let outcome = if finding.is_promising() {
        "pass"
    } else {
        "fail"
    };
    let states = if finding.needs_timed_states {
        "timed state"
    } else {
        "state"
    };
    match (
        finding.observed,
        finding.states_needed,
        finding.limit.metric,
    ) {
        _ if finding.excuse == Some(Noise::Rounding) => "this device's rounding alone moves \
                                                         answers as far; use the precision f32, \
                                                         or raise the limit"
            .to_owned(),
        _ if finding.excuse == Some(Noise::Unlisted) => "the server left labels out of its list, \
                                                         and they could decide it; use fewer \
                                                         options, or an api that gives every label"
            .to_owned(),
        _ if finding.excuse == Some(Noise::Server) => "the server's own repeats differ too, and \
                                                       no leak is shown; raise the limit, or add \
                                                       states"
            .to_owned(),
        (Some(_), ..) if finding.stopped_early => format!("its cell stopped early; {GO_ON}"),
        (Some(_), Some(needed), _) => format!(
            "it would {outcome} with about {} like these",
            count(needed, states)
        ),
        (Some(_), None, _) if finding.limit.value == 0.0 => {
            "no sample can show 0; budget max_drift instead".to_owned()
        }
        (Some(_), None, Metric::Speedup) => {
            "the states' own speedups lie on both sides of it; add repeats".to_owned()
        }
        (Some(_), None, _) => {
            "it is too close to the limit for any number of states to settle".to_owned()
        }
        (None, ..) if finding.limit.question.is_some() => {
            "it needs a question with that id, and answers that bear on the limit".to_owned()
        }
        (None, _, Metric::Recall | Metric::MacroF1) => {
            "it needs expected answers, and Yes among them".to_owned()
        }
        (None, _, Metric::Precision) => {
            "it needs expected answers, and a model that sometimes says Yes".to_owned()
        }
        (None, _, Metric::RareFlipRate) => {
            "it needs a reference that gives some rare answer".to_owned()
        }
        (None, _, Metric::Ece | Metric::Accuracy) => "it needs expected answers".to_owned(),
        (None, _, Metric::AccuracyLoss) => "it needs expected answers and a reference".to_owned(),
        (None, _, Metric::Speedup) => "it needs states timed here and in a reference".to_owned(),
        (None, ..) => "it needs a reference to compare with".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_exact_zero_reads_as_zero() {
        assert_eq!(
            [0.0, 3e-7, 0.000_52, 0.0999].map(number),
            ["0", "3.0e-7", "0.00052", "0.10"]
        );
        assert_eq!(
            [0.0, 0.000_04, 0.256, 1.0].map(percent),
            ["0%", "0.0040%", "25.6%", "100%"]
        );
        assert_eq!(
            [0.5, 999.7, 12_345.0].map(duration),
            ["0.500 ms", "1.00 s", "12.3 s"]
        );
    }
}
