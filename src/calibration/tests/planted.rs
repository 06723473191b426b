//! Faults that are planted must be found, and a signal that is absent must not.

use super::*;
use crate::decision::Scope;

/// Decisions on `question` whose calibrated scores went through `distort`.
fn distorted(question: &str, count: usize, distort: impl Fn(usize, f64) -> f64) -> Vec<Example> {
    let mut dice = Dice::new(count as u64);
    let one = |unit| {
        let (scores, expected) = dice.decision(4, 1.5);
        example(
            question,
            scores
                .iter()
                .enumerate()
                .map(|(k, &score)| distort(k, score))
                .collect(),
            expected,
            unit,
        )
    };
    (0..count).map(one).collect()
}

/// The fitted log-odds of each option against the first.
fn log_odds(fit: &Fit, example: &Example) -> Vec<f64> {
    let answer = fit.apply(example);
    answer
        .probabilities()
        .iter()
        .map(|p| (p / answer.probabilities()[0]).ln())
        .collect()
}

#[test]
fn each_question_gets_its_planted_temperature_back() {
    let examples = [
        distorted("hot", 3000, |_, score| 3.0 * score),
        distorted("cold", 3001, |_, score| score / 2.0),
    ];
    let fit = calibrate(&examples.concat(), Calibration::Temperature).unwrap();
    for (question, planted) in [("hot", 3.0), ("cold", 0.5)] {
        let found = 1.0 / log_odds(&fit, &example(question, vec![0.0, 1.0, 0.0, 0.0], 0, 0))[1];
        // The standard error is 3%.
        assert_close(&[found / planted], &[1.0], 0.08);
    }
}

const BIAS: [f64; 4] = [0.0, 2.0, -1.0, 0.5];

#[test]
fn a_vector_takes_out_a_planted_position_bias() {
    let fit = calibrate(
        &distorted("q", 4000, |place, score| 2.0 * score + BIAS[place]),
        Calibration::Vector,
    )
    .unwrap();
    assert_close(
        &log_odds(&fit, &example("q", BIAS.into(), 0, 0)),
        &[0.0; 4],
        0.2,
    );
}

#[test]
fn the_prior_finds_a_planted_position_bias_without_labels_and_follows_the_letters() {
    let mut examples = distorted("q", 1000, |place, score| score / 10.0 + BIAS[place]);
    examples
        .iter_mut()
        .for_each(|example| example.expected = None);
    let fit = fit(&examples, Debias::Prior, Calibration::None, Probe::None).unwrap();
    let reversed = Example {
        listing: Some(vec![3, 2, 1, 0]),
        ..example("q", vec![0.5, -1.0, 2.0, 0.0], 0, 0)
    };
    for biased in [
        example("q", BIAS.into(), 0, 0),
        example("unseen", BIAS.into(), 0, 0),
        reversed,
    ] {
        assert_close(&log_odds(&fit, &biased), &[0.0; 4], 0.03);
    }
}

#[test]
fn isotonic_calibration_straightens_overconfidence_and_changes_no_answer() {
    let examples = distorted("q", 4000, |_, score| 3.0 * score);
    let fit = calibrate(&examples[..2000], Calibration::Isotonic).unwrap();
    let (mut before, mut after) =
        <(crate::metrics::Reliability, crate::metrics::Reliability)>::default();
    for example in &examples[2000..] {
        let (raw, fitted) = (Fit::default().apply(example), fit.apply(example));
        assert_eq!(raw.selected(), fitted.selected());
        before.push(raw.top(), example.expected == Some(raw.selected()));
        after.push(fitted.top(), example.expected == Some(raw.selected()));
    }
    assert!(
        before.ece() > Some(0.2) && after.ece() < Some(0.05),
        "{:?} to {:?}",
        before.ece(),
        after.ece()
    );
}

#[test]
fn a_sample_with_no_error_or_with_a_served_zero_is_never_made_certain() {
    let mut examples = Vec::from_iter((0..100).map(|unit| example("q", vec![1.0, 0.0], 0, unit)));
    examples[1] = example("q", vec![0.0, 1.0], 1, 1);
    let top = calibrate(&examples, Calibration::Temperature)
        .unwrap()
        .apply(&examples[0])
        .top();
    assert_close(&[top], &[0.5_f64.powf(0.01)], 1e-9);
    examples.push(example("q", vec![0.0, f64::NEG_INFINITY], 1, 100));
    for &calibration in &Calibration::ALL[1..] {
        let fit = calibrate(&examples, calibration).unwrap();
        assert!(fit.apply(&examples[100]).top() < 0.999, "{calibration}");
    }
}

#[test]
fn a_question_takes_the_narrowest_fit_with_labels_enough() {
    let examples = [
        distorted("common", 100, |_, score| score),
        distorted("rare", 5, |_, score| score),
    ]
    .concat();
    let noul = Example {
        kind: Kind::Noul,
        ..example("other", vec![0.0, 1.0], 0, 0)
    };
    let asked = [
        &examples[0],
        &examples[100],
        &example("unseen", vec![0.0; 7], 0, 0),
        &noul,
    ];
    for &calibration in &Calibration::ALL[1..] {
        let fit = calibrate(&examples, calibration).unwrap();
        assert_eq!(
            asked.map(|example| fit.scope(example)),
            [Scope::Question, Scope::Type, Scope::Type, Scope::All]
        );
        assert_eq!(
            asked.map(|example| fit.apply(example).probabilities().len()),
            [4, 4, 7, 2]
        );
    }
    assert_eq!(
        calibrate(&examples, Calibration::None)
            .unwrap()
            .scope(&noul),
        Scope::None
    );
}

#[test]
fn too_few_labels_say_how_many_are_needed() {
    let examples = probed(29, 4, 0.0);
    let refusal = |debias, calibration, probe, count| {
        fit(&examples[..count], debias, calibration, probe).unwrap_err()
    };
    assert_eq!(
        refusal(Debias::None, Calibration::Temperature, Probe::None, 29)
            .out_of(5)
            .to_string(),
        "temperature calibration needs 30 labelled decisions to fit on, and has 29 with one fold \
         of 5 held out; give the run 38 or more"
    );
    for (found, expected) in [
        (
            refusal(Debias::None, Calibration::Vector, Probe::None, 0),
            "needs 30 labelled decisions with the same",
        ),
        (
            refusal(Debias::None, Calibration::Isotonic, Probe::None, 29),
            "needs 100 labelled decisions",
        ),
        (
            refusal(Debias::None, Calibration::None, Probe::Lda, 29),
            "needs 30 labelled states of one question",
        ),
        (
            refusal(Debias::Prior, Calibration::None, Probe::None, 7),
            "needs 8 decisions",
        ),
    ] {
        assert!(found.to_string().contains(expected), "{found}");
    }
}

/// Three balanced classes, read at layers 3, 6 and 9. Only layer 6 tells them apart, by `signal`.
fn probed(count: usize, width: usize, signal: f64) -> Vec<Example> {
    let mut dice = Dice::new(7);
    let one = |unit: usize| {
        let reading = |layer| {
            let mean = |feature| {
                if layer == 6 && feature % 3 == unit % 3 {
                    signal
                } else {
                    0.0
                }
            };
            let hidden = (0..width)
                .map(|feature| (mean(feature) + dice.normal()) as f32)
                .collect();
            Reading {
                layer,
                log_scores: vec![0.0; 3],
                hidden: Some(hidden),
            }
        };
        Example {
            readings: [3, 6, 9].map(reading).into(),
            ..example("q", vec![0.0; 3], unit % 3, unit)
        }
    };
    (0..count).map(one).collect()
}

/// The accuracy and the mean confidence out of three folds.
fn held_out(examples: &[Example], probe: Probe, calibration: Calibration) -> (f64, f64) {
    let answers = out_of_fold(
        examples,
        Method::new(Debias::None, calibration, probe),
        3,
        0,
    )
    .unwrap();
    let right = examples
        .iter()
        .zip(&answers)
        .filter(|(example, answer)| example.expected == Some(answer.selected()));
    (
        right.count() as f64 / answers.len() as f64,
        answers.iter().map(Distribution::top).sum::<f64>() / answers.len() as f64,
    )
}

#[test]
fn a_probe_finds_the_layer_that_holds_the_answer() {
    let examples = probed(90, 24, 1.5);
    for (probe, calibration) in [
        (Probe::Ridge, Calibration::None),
        (Probe::Lda, Calibration::Vector),
    ] {
        assert_eq!(
            fit(&examples, Debias::None, calibration, probe)
                .unwrap()
                .layer(),
            Some(6)
        );
        let (accuracy, confidence) = held_out(&examples, probe, calibration);
        assert!(
            accuracy > 0.9 && confidence > 0.9,
            "{probe}: {accuracy} at {confidence}"
        );
    }
}

#[test]
fn with_shuffled_labels_a_probe_scores_at_the_floor_and_knows_it() {
    // Each state is there twice, so a unit that was split between folds would be looked up, inside
    // a fit or outside.
    let mut examples = probed(75, 64, 1.5);
    examples
        .iter_mut()
        .zip(folds(75, 3, 1))
        .for_each(|(example, label)| example.expected = Some(label));
    let examples = [examples.clone(), examples].concat();
    for probe in [Probe::Ridge, Probe::Lda] {
        let (accuracy, confidence) = held_out(&examples, probe, Calibration::None);
        // Chance is 1/3, with a standard error of 0.054.
        assert!(
            accuracy < 0.45 && confidence < 0.5,
            "{probe}: {accuracy} at {confidence}"
        );
    }
}

#[test]
fn an_answer_that_was_never_right_is_not_ruled_out_for_that() {
    // The model leans to option 1 on every state of "rare", and is always right. Option 0 never
    // comes up.
    let rare = Vec::from_iter(
        (0..120).map(|unit| example("rare", vec![-0.2 - unit as f64 / 200.0, 0.0], 1, unit)),
    );
    let common = Vec::from_iter((0..120).map(|unit| {
        let lean = if unit % 2 == 0 { 2.0 } else { -2.0 };
        example(
            "common",
            vec![lean, 0.0],
            usize::from((unit % 2 == 1) != (unit % 10 < 2)),
            unit,
        )
    }));
    let obvious = example("rare", vec![4.0, 0.0], 0, 0);
    for &calibration in &Calibration::ALL[1..] {
        let refusal = calibrate(&rare, calibration).unwrap_err().to_string();
        assert!(
            refusal.contains("needs 2 different right answers to fit on, and has 1"),
            "{refusal}"
        );
        let fit = calibrate(&[&rare[..], &common].concat(), calibration).unwrap();
        assert_eq!(fit.scope(&obvious), Scope::Type);
        assert!(
            fit.apply(&obvious).probabilities()[0] > 0.5,
            "{calibration}"
        );
    }
    let mut examples = probed(90, 8, 2.0);
    examples.retain(|example| example.expected != Some(2));
    for (calibration, probe) in [
        (Calibration::Vector, Probe::None),
        (Calibration::None, Probe::Ridge),
    ] {
        let refusal = fit(&examples, Debias::None, calibration, probe)
            .unwrap_err()
            .to_string();
        assert!(
            refusal.contains("needs 3 different right answers to fit on, and has 2"),
            "{refusal}"
        );
    }
}

#[test]
fn a_probe_survives_rows_that_never_vary() {
    let mut examples = probed(60, 8, 2.0);
    examples
        .iter_mut()
        .flat_map(|example| &mut example.readings)
        .for_each(|reading| reading.hidden = Some(vec![1.0; 8]));
    for probe in [Probe::Ridge, Probe::Lda] {
        let answer = fit(&examples, Debias::None, Calibration::None, probe)
            .unwrap()
            .apply(&examples[0]);
        assert_close(answer.probabilities(), &[1.0 / 3.0; 3], 0.03);
    }
}
