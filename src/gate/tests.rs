//! The gate's error rates in seeded simulation, for a user who looks after every state and stops at
//! the first pass.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng as Random;

use super::{GateVerdict, Limit, Metric, Observations, rivals};
use crate::metrics::{ALPHA, Average, Bounded, Gaps, Reliability, Sample, Speedups, Tail, Timings};
use crate::spec::Budget;

const TRIALS: usize = 1000;
const STATES: usize = 200;
const QUESTIONS: usize = 8;

/// The share of trials in which `ever` holds. Each trial has a seed of its own.
fn share(name: &str, ever: impl Fn(&mut Random) -> bool) -> f64 {
    let trials = (0..TRIALS as u64).filter(|&seed| ever(&mut Random::seed_from_u64(seed)));
    let share = trials.count() as f64 / TRIALS as f64;
    println!("{name}: {:.1}%", 100.0 * share);
    share
}

/// Draws states until `shown` holds for those so far, or there are [`STATES`].
fn ever<T>(mut draw: impl FnMut() -> T, shown: impl Fn(&[T]) -> bool) -> bool {
    let mut states = Vec::new();
    (0..STATES).any(|_| {
        states.push(draw());
        shown(&states)
    })
}

/// Changes come only from fragile states, in which each question changes with the chance `within`.
fn changed(random: &mut Random, rate: f64, within: f64) -> f64 {
    let is_fragile = random.random_bool(rate / within);
    (0..QUESTIONS)
        .filter(|_| is_fragile && random.random_bool(within))
        .count() as f64
        / QUESTIONS as f64
}

/// The verdict of a limit on flips, divergence or accuracy.
fn verdict(metric: Metric, value: f64, states: &[f64], alpha: f64) -> GateVerdict {
    let sample = if metric == Metric::AccuracyLoss {
        Sample::of_differences(states)
    } else {
        Sample::of_shares(states)
    };
    let sample = sample.as_ref();
    Observations {
        flips: sample,
        js_bits: sample,
        losses: sample,
        ..Observations::default()
    }
    .verdict(
        &Limit {
            metric,
            value,
            question: None,
        },
        alpha,
    )
}

fn share_of(
    wanted: GateVerdict,
    metric: Metric,
    limit: f64,
    name: &str,
    draw: impl Fn(&mut Random) -> f64,
) -> f64 {
    let is_wanted = |states: &[f64]| verdict(metric, limit, states, ALPHA) == wanted;
    share(
        &format!("{metric} {limit}, {name}: {}", wanted.name()),
        |random| ever(|| draw(random), is_wanted),
    )
}

#[test]
fn clustered_flips_just_over_the_limit_pass_in_at_most_5_percent_of_trials() {
    for within in [1.0, 0.4, 0.051] {
        let name = format!("5.1% with {within} in a fragile state");
        assert!(
            share_of(GateVerdict::Pass, Metric::FlipRate, 0.05, &name, |random| {
                changed(random, 0.051, within)
            }) <= 0.05
        );
    }
}

#[test]
fn clustered_flips_just_under_the_limit_fail_in_at_most_5_percent_of_trials() {
    assert!(
        share_of(
            GateVerdict::Fail,
            Metric::FlipRate,
            0.05,
            "4.9%",
            |random| changed(random, 0.049, 1.0)
        ) <= 0.05
    );
}

#[test]
fn a_rate_of_1_percent_passes_a_limit_of_5_in_at_least_80_percent_of_trials() {
    assert!(
        share_of(GateVerdict::Pass, Metric::FlipRate, 0.05, "1%", |random| {
            changed(random, 0.01, 0.4)
        }) >= 0.8
    );
}

#[test]
fn rare_large_drift_passes_a_limit_on_divergence_in_at_most_5_percent_of_trials() {
    let rare = |random: &mut Random| if random.random_bool(0.05) { 1.0 } else { 0.001 };
    assert!(
        share_of(
            GateVerdict::Pass,
            Metric::JsBitsMean,
            0.05,
            "one state in 20 ruined",
            rare
        ) <= 0.05
    );
    let clustered = |random: &mut Random| 0.8 * changed(random, 0.064, 0.4);
    assert!(
        share_of(
            GateVerdict::Pass,
            Metric::JsBitsMean,
            0.05,
            "clustered",
            clustered
        ) <= 0.05
    );
}

#[test]
fn a_loss_just_over_the_limit_passes_in_at_most_5_percent_of_trials() {
    let rare = |random: &mut Random| changed(random, 0.051, 1.0);
    assert!(
        share_of(
            GateVerdict::Pass,
            Metric::AccuracyLoss,
            0.05,
            "whole states",
            rare
        ) <= 0.05
    );
    let both_ways = |random: &mut Random| changed(random, 0.101, 0.4) - changed(random, 0.05, 0.4);
    assert!(
        share_of(
            GateVerdict::Pass,
            Metric::AccuracyLoss,
            0.05,
            "clustered, with gains",
            both_ways
        ) <= 0.05
    );
}

#[test]
fn an_ece_just_over_the_limit_passes_in_at_most_5_percent_of_trials() {
    let passes = |states: &[Reliability]| {
        let gaps = Gaps::of(states);
        let evidence = Observations {
            gaps: gaps.as_ref(),
            ..Observations::default()
        };
        evidence.verdict(
            &Limit {
                metric: Metric::Ece,
                value: 0.05,
                question: None,
            },
            ALPHA,
        ) == GateVerdict::Pass
    };
    // The model is always sure, so its ECE is its error rate.
    let share_with = |errors: f64, within: f64| {
        let state = |random: &mut Random| {
            let (wrong, mut state) = (
                changed(random, errors, within) * QUESTIONS as f64,
                Reliability::default(),
            );
            (0..QUESTIONS).for_each(|question| state.push(1.0, question as f64 >= wrong));
            state
        };
        share(
            &format!("ece 0.05, {errors} with {within} in a fragile state: pass"),
            |random| ever(|| state(random), passes),
        )
    };
    assert!(share_with(0.051, 1.0) <= 0.05 && share_with(0.051, 0.4) <= 0.05);
    assert!(share_with(0.005, 0.4) >= 0.8);
}

#[test]
fn a_speedup_that_under_half_of_the_states_reach_passes_in_at_most_5_percent_of_trials() {
    let passes = |speedups: &[f64]| {
        let timings = |(state, &own): (usize, &f64)| Timings {
            state,
            reference: vec![own],
            candidate: vec![1.0],
        };
        let speedups = Speedups::of(&Vec::from_iter(speedups.iter().enumerate().map(timings)));
        let evidence = Observations {
            speedups: speedups.as_ref(),
            ..Observations::default()
        };
        evidence.verdict(
            &Limit {
                metric: Metric::Speedup,
                value: 2.0,
                question: None,
            },
            ALPHA,
        ) == GateVerdict::Pass
    };
    let state = |random: &mut Random| if random.random_bool(0.49) { 6.0 } else { 1.1 };
    assert!(
        share("speedup 2, 49% of states: pass", |random| ever(
            || state(random),
            passes
        )) <= 0.05
    );
}

#[test]
fn the_best_of_six_cells_over_the_limit_is_recommended_in_at_most_5_percent_of_trials() {
    const RIVALS: usize = 6;
    let alpha = rivals::alpha((0..RIVALS).map(|_| {
        (
            vec![Budget {
                flip_rate: Some(0.05),
                ..Budget::default()
            }],
            false,
        )
    }));
    let any_passes = |metric, within, alpha| {
        let passes = |states: &[f64]| verdict(metric, 0.05, states, alpha) == GateVerdict::Pass;
        let name = format!(
            "the best of {RIVALS} on {metric} at {alpha:.4}, {within} in a fragile state: pass"
        );
        share(&name, |random| {
            (0..RIVALS).any(|_| ever(|| changed(random, 0.051, within), passes))
        })
    };
    assert!(any_passes(Metric::FlipRate, 0.4, alpha) <= 0.05);
    assert!(any_passes(Metric::JsBitsMean, 1.0, alpha) <= 0.05);
    // Without the correction, luck would do it.
    assert!(any_passes(Metric::JsBitsMean, 1.0, ALPHA) > 0.05);
}

#[test]
fn a_mean_recall_just_under_the_limit_passes_in_at_most_5_percent_of_trials() {
    // One option is expected of a tenth of the states, which is about 20 of them.
    let passes_with = |recalls: [f64; 2]| {
        let state = |random: &mut Random| {
            let option = usize::from(random.random_bool(0.1));
            (option, f64::from(random.random_bool(recalls[option])))
        };
        let passes = |states: &[(usize, f64)]| {
            let hits = |option| {
                Vec::from_iter(
                    states
                        .iter()
                        .filter(|state| state.0 == option)
                        .map(|state| state.1),
                )
            };
            let parts = [0, 1].map(|option| (1.0, Sample::of_shares(&hits(option))));
            let mean = || Average::new(parts.to_vec(), |rate| rate, states.len()).unwrap();
            states.len().is_multiple_of(20) && mean().shows(Tail::Above, 0.7, ALPHA)
        };
        share(&format!("recall 0.7, {recalls:?}: pass"), |random| {
            ever(|| state(random), passes)
        })
    };
    assert!(passes_with([0.99, 0.4]) <= 0.05);
    // So few can show only a recall that is far over the limit.
    assert!(passes_with([0.98, 0.98]) >= 0.8);
}
