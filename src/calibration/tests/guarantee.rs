//! The threshold's promise, in worlds whose true error is known.

use super::*;

const TARGET: f64 = 0.05;
const TRIALS: usize = 200;

/// An answer's confidence and its chance of being wrong, from its rank in [0, 1], the surest first.
type World = fn(f64) -> (f64, f64);

fn calibrated(rank: f64) -> (f64, f64) {
    let error = 0.6 * rank.powi(3);
    (1.0 - error, error)
}

fn overconfident(rank: f64) -> (f64, f64) {
    let error = calibrated(rank).1;
    (1.0 - error.powi(3), error)
}

fn underconfident(rank: f64) -> (f64, f64) {
    (0.9 - 0.6 * rank, calibrated(rank).1)
}

/// Only the surest fifth is within the target, and only just.
fn marginal(rank: f64) -> (f64, f64) {
    (1.0 - rank / 2.0, rank / 2.0)
}

/// Every threshold is just over the target, so any that is offered breaks the promise.
fn hopeless(rank: f64) -> (f64, f64) {
    (1.0 - rank / 10.0, TARGET + 0.001)
}

/// Each true point of a world, by rising coverage.
fn truth(world: World) -> Vec<OperatingPoint> {
    let mut errors = 0.0;
    let point = |count: u32| {
        let (threshold, error) = world((f64::from(count) - 0.5) / 2000.0);
        errors += error;
        OperatingPoint {
            threshold,
            coverage: f64::from(count) / 2000.0,
            risk: errors / f64::from(count),
        }
    };
    (1..=2000).map(point).collect()
}

/// How often the promise breaks, and the mean true coverage. All `size` answers of a unit are right
/// or wrong together.
fn simulate(world: World, units: usize, size: usize) -> (f64, f64) {
    let (truth, mut dice, mut broken, mut coverage) = (truth(world), Dice::new(0), 0.0, 0.0);
    for _ in 0..TRIALS {
        let unit = |unit| {
            let (confidence, error) = world(dice.uniform());
            vec![
                Judged {
                    confidence,
                    right: dice.uniform() >= error,
                    unit
                };
                size
            ]
        };
        let Some(found) = threshold(&Vec::from_iter((0..units).flat_map(unit)), TARGET) else {
            continue;
        };
        let point = truth
            .iter()
            .rfind(|point| point.threshold >= found.threshold)
            .unwrap();
        broken += f64::from(point.risk > TARGET) / TRIALS as f64;
        coverage += point.coverage / TRIALS as f64;
    }
    (broken, coverage)
}

#[test]
fn with_2000_labels_the_promise_holds_and_covers_over_half_of_what_is_possible() {
    for world in [calibrated, overconfident, underconfident] {
        let best = truth(world)
            .iter()
            .rfind(|point| point.risk <= TARGET)
            .unwrap()
            .coverage;
        let (broken, coverage) = simulate(world, 2000, 1);
        println!("broken in {broken:.3}, coverage {coverage:.3} of {best:.3}");
        assert!(broken <= 0.05 && coverage >= best / 2.0);
    }
}

#[test]
fn the_promise_holds_with_few_labels_with_no_good_threshold_and_with_errors_that_come_together() {
    let worlds = [
        (calibrated as World, 200, 1),
        (marginal, 2000, 1),
        (hopeless, 1000, 1),
        (hopeless, 150, 8),
    ];
    for (world, units, size) in worlds {
        let (broken, coverage) = simulate(world, units, size);
        println!("broken in {broken:.3}, coverage {coverage:.3}");
        assert!(broken <= 0.05);
    }
    let (broken, coverage) = simulate(calibrated, 500, 4);
    println!("broken in {broken:.3}, coverage {coverage:.3}");
    assert!(
        broken <= 0.05 && coverage > 0.0,
        "clustered answers can prove a threshold too"
    );
}

#[test]
fn a_threshold_from_held_out_answers_holds_for_the_fit_on_all_of_them() {
    let (mut dice, method) = (
        Dice::new(0),
        Method::new(Debias::None, Calibration::Temperature, Probe::None),
    );
    let (mut offered, mut broken) = (0, 0);
    for _ in 0..20 {
        let overconfident = |unit| {
            let (scores, expected) = dice.decision(2, 4.0);
            example(
                "q",
                scores.iter().map(|score| 3.0 * score).collect(),
                expected,
                unit,
            )
        };
        let examples = Vec::from_iter((0..2300).map(overconfident));
        let (labelled, fresh) = examples.split_at(300);
        let answers = out_of_fold(labelled, method, 3, 0).unwrap();
        let judged = labelled
            .iter()
            .zip(&answers)
            .filter_map(|(example, answer)| example.judge(answer));
        let Some(found) = threshold(&Vec::from_iter(judged), TARGET) else {
            continue;
        };
        let fit = Fit::new(&Vec::from_iter(labelled), method).unwrap();
        let acted = fresh
            .iter()
            .filter(|example| fit.apply(example).top() >= found.threshold);
        let right = |example: &Example| {
            Distribution::from_log_scores(&example.readings[0].log_scores, 3.0)
                .unwrap()
                .top()
        };
        offered += 1;
        broken += usize::from(
            acted
                .map(|example| 1.0 - right(example) - TARGET)
                .sum::<f64>()
                > 0.0,
        );
    }
    assert!(offered >= 10 && broken <= 1, "{broken} of {offered}");
}
