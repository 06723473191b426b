//! The metrics against scipy and numpy (`tools/metrics/vectors.py`), figures worked by hand, and
//! simulation.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::*;
use crate::decision::Distribution;

fn cases(name: &str) -> Vec<Value> {
    let vectors: Value = serde_json::from_str(include_str!("../../fixtures/metrics.json")).unwrap();
    let cases: Vec<Value> = field(&vectors, name);
    assert!(!cases.is_empty());
    cases
}

fn field<T: DeserializeOwned>(case: &Value, key: &str) -> T {
    T::deserialize(&case[key]).unwrap()
}

fn distribution(probabilities: &[f64]) -> Distribution {
    probabilities.to_vec().try_into().unwrap()
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "found {found}, expected {expected}"
    );
}

#[track_caller]
fn assert_estimate(found: Option<Estimate>, case: &Value) {
    let (found, [value, low, high]) = (found.unwrap(), field(case, "estimate"));
    assert_close(found.value, value, 1e-12);
    assert_close(found.interval.unwrap().low, low, 1e-9);
    assert_close(found.interval.unwrap().high, high, 1e-9);
}

fn reliability(decisions: &[(f64, bool)]) -> Reliability {
    let mut reliability = Reliability::default();
    decisions
        .iter()
        .for_each(|&(confidence, right)| reliability.push(confidence, right));
    reliability
}

#[test]
fn metrics_of_a_decision_equal_scipys() {
    for case in cases("pairs") {
        let (a, b, expected): (Distribution, Distribution, _) = (
            field(&case, "a"),
            field(&case, "b"),
            field(&case, "expected"),
        );
        assert_close(a.max_drift(&b), field(&case, "max_drift"), 1e-12);
        assert_close(js_bits(&a, &b), field(&case, "js_bits"), 1e-12);
        assert_close(a.margin(), field(&case, "margin"), 1e-12);
        assert_close(brier(&a, expected), field(&case, "brier"), 1e-12);
        assert_close(nll(&a, expected), field(&case, "nll"), 1e-12);
        assert_close(
            ordinal_error(&a, expected),
            field(&case, "ordinal_error"),
            1e-12,
        );
    }
}

#[test]
fn percentiles_equal_numpys() {
    for case in cases("percentiles") {
        let expected: Vec<f64> = field(&case, "percentiles");
        for (percent, expected) in field::<Vec<f64>>(&case, "percents")
            .into_iter()
            .zip(expected)
        {
            assert_close(
                percentile(field::<Vec<f64>>(&case, "values"), percent).unwrap(),
                expected,
                1e-12,
            );
        }
    }
}

#[test]
fn intervals_of_means_and_of_ece_equal_scipys() {
    for case in cases("means") {
        let states: Vec<Vec<f64>> = field(&case, "states");
        assert_estimate(
            mean_by_state(states.into_iter().map(Mean::from_iter)),
            &case,
        );
    }
    for case in cases("eces") {
        let state = |rows: Vec<(f64, f64)>| {
            reliability(&Vec::from_iter(
                rows.iter().map(|row| (row.0, row.1 == 1.0)),
            ))
        };
        let states: Vec<_> = field::<Vec<_>>(&case, "states")
            .into_iter()
            .map(state)
            .collect();
        assert_estimate(ece_by_state(&states), &case);
    }
}

#[test]
fn speedup_equals_numpys_and_its_interval_scipys_bootstrap() {
    for case in cases("speedups") {
        let states = field::<Vec<_>>(&case, "states").into_iter();
        let found = speedup(&Vec::from_iter(states.map(|(reference, candidate)| {
            Timings {
                state: 0,
                reference,
                candidate,
            }
        })));
        let (value, interval) = (found.unwrap().value, found.unwrap().interval.unwrap());
        assert_close(value, field(&case, "speedup"), 1e-12);
        // Two bootstraps differ by chance: a tenth is three standard errors of ours.
        let reach: f64 = field(&case, "log_reach");
        assert_close((interval.high / value).ln(), reach, reach / 10.0);
        assert_close((value / interval.low).ln(), reach, reach / 10.0);
    }
}

#[test]
fn a_near_tie_flips_with_a_tiny_drift_and_margin() {
    let (a, b) = (
        distribution(&[0.50001, 0.49999]),
        distribution(&[0.49999, 0.50001]),
    );
    assert_ne!(a.selected(), b.selected());
    assert_close(a.max_drift(&b), 0.00002, 1e-15);
    assert_close(a.margin(), 0.00002, 1e-15);
    assert_eq!(distribution(&[0.5, 0.5]).margin(), 0.0);
}

#[test]
fn full_confidence_falls_in_the_last_bin() {
    assert_close(
        reliability(&[(0.92, true), (1.0, false)]).ece().unwrap(),
        0.46,
        1e-12,
    );
}

#[test]
fn every_bin_holds_its_lower_edge() {
    for edge in [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9_f64] {
        assert_eq!(
            reliability(&[(edge, true), (edge + 0.05, false)])
                .bins()
                .count(),
            1,
            "{edge}"
        );
        assert_eq!(
            reliability(&[(edge, true), (edge.next_down(), false)])
                .bins()
                .count(),
            2,
            "{edge}"
        );
    }
    assert_eq!(reliability(&[(0.0, false)]).ece(), Some(0.0));
}

#[test]
fn jensen_shannon_is_the_divergence_in_bits() {
    assert_close(
        js_bits(&distribution(&[0.8, 0.2]), &distribution(&[0.2, 0.8])),
        0.278072,
        5e-7,
    );
    assert_eq!(
        js_bits(&distribution(&[1.0, 0.0]), &distribution(&[0.0, 1.0])),
        1.0
    );
}

#[test]
fn jensen_shannon_of_near_equal_or_subnormal_inputs_is_finite_and_not_negative() {
    let near = js_bits(
        &distribution(&[0.3, 0.7]),
        &distribution(&[0.3 + 1e-12, 0.7 - 1e-12]),
    );
    let softmax = |logit| Distribution::from_log_scores(&[0.0, logit], 1.0).unwrap();
    for bits in [near, js_bits(&softmax(-745.0), &softmax(-2000.0))] {
        assert!((0.0..=1e-15).contains(&bits), "{bits}");
    }
}

#[test]
fn an_empty_sample_has_no_value_and_one_state_no_resampled_interval() {
    assert_eq!(Reliability::default().ece(), None);
    assert_eq!(percentile([], 50.0), None);
    assert_eq!(Floors::of([]), None);
    let empty = [
        rate(&[]),
        rate_difference(&[]),
        mean_by_state([Mean::default()]),
        ece_by_state(&[]),
        speedup(&[]),
    ];
    assert_eq!(empty, [None; 5]);
    assert_eq!(
        mean_by_state([Mean::from_iter([1.0, 2.0])])
            .unwrap()
            .interval,
        None
    );
}

#[test]
fn floors_take_the_commonest_answer_of_each_option_list_and_pool_the_rare_lists() {
    let names = |names: &str| names.split(' ').map(String::from).collect::<Vec<_>>();
    let (noul, trees, fish) = (
        names("yes no"),
        names("oak elm ash fir"),
        names("cod eel gar ray"),
    );
    let nouls = (0..20).map(|i| (["a", "b"][i % 2], &noul[..], usize::from(i < 15)));
    let labels = nouls.chain([("c", &trees[..], 0), ("d", &fish[..], 3)]);
    let floors = Floors::of(labels).unwrap();
    assert_close(floors.chance, (10.0 + 0.5) / 22.0, 1e-15);
    assert_close(floors.majority, (15.0 + 1.0) / 22.0, 1e-15);
    assert!(floors.is_near(0.75) && !floors.is_near(0.8));
}

#[test]
fn a_question_with_20_labels_has_a_floor_of_its_own() {
    let noul = ["yes", "no"].map(String::from);
    let constant =
        |states| (0..states).flat_map(|_| [("always", &noul[..], 0), ("never", &noul[..], 1)]);
    assert_eq!(
        [19, 20].map(|states| Floors::of(constant(states)).unwrap().majority),
        [0.5, 1.0]
    );
}

/// The cases of `tools/metrics/bounds.py`.
fn bounds(name: &str) -> Vec<Value> {
    let cases: Vec<Value> = field(
        &serde_json::from_str(include_str!("../../fixtures/bounds.json")).unwrap(),
        name,
    );
    assert!(!cases.is_empty());
    cases
}

fn speedups(ratios: &[f64]) -> Speedups {
    let timings = |(state, &ratio): (usize, &f64)| Timings {
        state,
        reference: vec![ratio],
        candidate: vec![1.0],
    };
    Speedups::of(&Vec::from_iter(ratios.iter().enumerate().map(timings))).unwrap()
}

#[test]
fn the_bounds_of_every_limit_equal_confseqs() {
    for case in bounds("rates") {
        assert_estimate(rate(&field::<Vec<f64>>(&case, "states")), &case);
    }
    for case in bounds("differences") {
        assert_estimate(rate_difference(&field::<Vec<f64>>(&case, "states")), &case);
    }
    for case in bounds("eces") {
        let state = |rows: Vec<(f64, f64)>| {
            reliability(&Vec::from_iter(
                rows.iter().map(|row| (row.0, row.1 == 1.0)),
            ))
        };
        let states: Vec<_> = field::<Vec<_>>(&case, "states")
            .into_iter()
            .map(state)
            .collect();
        assert_estimate(Gaps::of(&states).map(|gaps| gaps.estimate()), &case);
    }
    for case in bounds("speedups") {
        assert_estimate(
            Some(speedups(&field::<Vec<f64>>(&case, "states")).estimate()),
            &case,
        );
    }
}

#[test]
fn a_bound_is_the_edge_of_what_is_shown() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for states in [5, 30, 200] {
        let values: Vec<f64> = (0..states).map(|_| random.random_range(0.2..0.6)).collect();
        let decisions = Vec::from_iter(
            values
                .iter()
                .map(|&value| reliability(&[(value + 0.3, value < 0.3)])),
        );
        let (sample, gaps) = (
            Sample::of_shares(&values).unwrap(),
            Gaps::of(&decisions).unwrap(),
        );
        for found in [&sample as &dyn Bounded, &gaps, &speedups(&values)] {
            let Interval { low, high } = found.estimate().interval.unwrap();
            assert!(
                found.shows(Tail::Below, high, ALPHA)
                    && !found.shows(Tail::Below, high - 1e-9, ALPHA)
            );
            assert!(
                (low == 0.0 || found.shows(Tail::Above, low, ALPHA))
                    && !found.shows(Tail::Above, low + 1e-9, ALPHA)
            );
        }
    }
}

#[test]
fn without_a_change_it_takes_68_states_to_show_5_percent_and_347_to_show_1() {
    for (budget, states) in [(0.05, 68), (0.01, 347)] {
        for sample in [Sample::of_shares, Sample::of_differences] {
            let unchanged = |states| sample(&vec![0.0; states]).unwrap();
            assert_eq!(
                unchanged(3).states_to_show(Tail::Below, budget, ALPHA),
                Some(states)
            );
            assert!(unchanged(states).shows(Tail::Below, budget, ALPHA));
            assert!(!unchanged(states - 1).shows(Tail::Below, budget, ALPHA));
            assert_eq!(unchanged(3).states_to_show(Tail::Below, 0.0, ALPHA), None);
        }
    }
}

#[test]
fn a_speedup_has_bounds_from_5_states_on() {
    assert_eq!(speedups(&[3.0; 4]).estimate().interval, None);
    assert_eq!(
        speedups(&[3.0, 2.0, 9.0, 4.0, 5.0]).estimate().interval,
        Some(Interval {
            low: 2.0,
            high: 9.0
        })
    );
}

#[test]
fn one_arm_beats_another_where_scipys_paired_t_test_says_so() {
    // scipy.stats.ttest_rel(log(fast), log(slow), alternative="greater").pvalue is 0.02289.
    let (fast, slow) = (
        speedups(&[6.1, 8.0, 7.2, 5.9]),
        speedups(&[5.8, 7.1, 7.0, 5.2]),
    );
    assert!(fast.beats(&slow, 0.0230) && !fast.beats(&slow, 0.0228));
    assert!(!slow.beats(&fast, 0.4) && !fast.beats(&fast, 0.4));
    assert!(!speedups(&[9.0]).beats(&speedups(&[1.0]), 0.4));
}

#[test]
fn timing_error_comes_from_each_states_own_repeats() {
    let state = |logs: &[f64]| Timings {
        state: 0,
        reference: logs.iter().map(|log| log.exp()).collect(),
        candidate: vec![1.0; logs.len()],
    };
    assert_eq!(timing_error(&[state(&[1.0]), state(&[2.0])]), None);
    // A pooled variance of 0.02 on 4 rounds. scipy.stats.t.ppf(0.95, 2) is 2.919986.
    assert_close(
        timing_error(&[state(&[0.9, 1.1]), state(&[1.9, 2.1])]).unwrap(),
        2.919986 * 0.005_f64.sqrt(),
        1e-6,
    );
}
