//! Against `fixtures/calibration/vectors.json`, and arithmetic by hand.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::*;
use crate::calibration::isotonic::RisingMap;
use crate::calibration::probe::LinearHead;

fn cases(name: &str) -> Vec<Value> {
    let vectors =
        serde_json::from_str(include_str!("../../../fixtures/calibration/vectors.json")).unwrap();
    let cases: Vec<Value> = get(&vectors, name);
    assert!(!cases.is_empty());
    cases
}

fn get<T: DeserializeOwned>(case: &Value, key: &str) -> T {
    T::deserialize(&case[key]).unwrap()
}

#[test]
fn temperature_and_vector_equal_scipys() {
    for case in cases("scalings") {
        let rows = Vec::from_iter(
            get::<Vec<Vec<f64>>>(&case, "logs")
                .into_iter()
                .zip(get::<Vec<_>>(&case, "labels")),
        );
        assert_close(
            &[scaling::temperature(&rows)],
            &[get(&case, "temperature")],
            1e-6,
        );
        let (scales, shifts) = scaling::vector(&rows);
        assert_close(&scales, &get::<Vec<_>>(&case, "scales"), 1e-6);
        assert_close(&shifts, &get::<Vec<_>>(&case, "shifts"), 1e-6);
    }
}

#[test]
fn the_isotonic_curve_equals_scikit_learns() {
    for case in cases("isotonics") {
        let curve = RisingMap::through(get(&case, "points"));
        let values: Vec<f64> = get::<Vec<f64>>(&case, "at")
            .into_iter()
            .map(|x| curve.at(x))
            .collect();
        assert_close(&values, &get::<Vec<_>>(&case, "values"), 1e-12);
    }
}

#[test]
fn ridge_and_lda_equal_scikit_learns_with_more_and_with_fewer_rows_than_features() {
    for (case, probe) in cases("heads")
        .iter()
        .flat_map(|case| [(case, Probe::Ridge), (case, Probe::Lda)])
    {
        let (hidden, fresh): (Vec<Vec<f32>>, Vec<Vec<f32>>) =
            (get(case, "rows"), get(case, "fresh"));
        let rows = Vec::from_iter(
            hidden
                .iter()
                .map(Vec::as_slice)
                .zip(get::<Vec<_>>(case, "labels")),
        );
        let head = LinearHead::fit(probe, &rows, 3, &[get(case, "strength")]).remove(0);
        let scores: Vec<f64> = fresh.iter().flat_map(|row| head.scores(row)).collect();
        assert_close(
            &scores,
            &get::<Vec<Vec<f64>>>(case, probe.name()).concat(),
            1e-9,
        );
    }
}

#[test]
fn a_threshold_allows_exactly_the_errors_of_scipys_binomial_test() {
    for case in cases("thresholds") {
        let (count, target, most): (usize, f64, usize) = (
            get(&case, "answers"),
            get(&case, "target"),
            get(&case, "errors"),
        );
        let proven = |errors: usize| {
            let answer = |unit| Judged {
                confidence: 1.001 - target,
                right: unit >= errors,
                unit,
            };
            threshold(&Vec::from_iter((0..count).map(answer)), target)
        };
        let point = proven(most).unwrap();
        assert_close(
            &[point.threshold, point.coverage, point.risk],
            &[1.0 - target, 1.0, most as f64 / count as f64],
            1e-12,
        );
        assert_eq!(proven(most + 1), None);
    }
    // 0.95^71 is the first power under 0.02625.
    assert_eq!(units_to_guarantee(0.05), 71);
    let sure = |count| {
        Vec::from_iter((0..count).map(|unit| Judged {
            confidence: 1.0,
            right: true,
            unit,
        }))
    };
    assert!(threshold(&sure(71), 0.05).is_some());
    assert_eq!(
        [
            threshold(&sure(70), 0.05),
            threshold_among(&sure(71), 0.05, 2),
            threshold(&[], 0.05)
        ],
        [None; 3]
    );
}

#[test]
fn the_ece_floor_is_the_binomials_99th_percentile() {
    for case in cases("floors") {
        let floor = ece_floor(&vec![get(&case, "confidence"); get(&case, "count")], 0).unwrap();
        assert!(
            (get::<f64>(&case, "low") - 1e-9..=get::<f64>(&case, "high") + 1e-9).contains(&floor),
            "{floor}"
        );
    }
    assert_eq!(ece_floor(&[], 0), None);
}

#[test]
fn the_risk_coverage_curve_keeps_ties_together() {
    let answers = [(0.6, false), (0.9, true), (0.8, false), (0.8, true)];
    let curve = risk_coverage(&answers.map(|(confidence, right)| Judged {
        confidence,
        right,
        unit: 0,
    }));
    let curve: Vec<_> = curve
        .iter()
        .map(|point| (point.threshold, point.coverage, point.risk))
        .collect();
    assert_eq!(
        curve,
        [(0.9, 0.25, 0.0), (0.8, 0.75, 1.0 / 3.0), (0.6, 1.0, 0.5)]
    );
}

#[test]
fn folds_are_balanced_and_seeded() {
    let split = folds(23, 5, 0);
    assert_eq!(
        [0, 1, 2, 3, 4].map(|fold| split.iter().filter(|&&found| found == fold).count()),
        [5, 5, 5, 4, 4]
    );
    assert_ne!(split, folds(23, 5, 1));
}
