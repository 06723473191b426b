//! A part of the tasks, with what JevBench's summary lacks: an interval and a floor.

use statrs::distribution::{ContinuousCDF, Normal};

use super::GradedTask;
use super::figures::{Figures, by, mean};
use crate::metrics::{ALPHA, Estimate, Interval};

pub struct Slice {
    /// `all`, `tier`, `type` or `family`.
    pub by: &'static str,
    pub name: String,
    pub figures: Figures,
    pub accuracy: Option<Estimate>,
    /// The accuracy of a uniform guess.
    pub chance: Option<f64>,
    pub label_mass: Option<f64>,
}

impl Slice {
    pub fn all(rows: &[GradedTask]) -> Vec<Self> {
        let rows = Vec::from_iter(rows);
        let mut slices = vec![Self::new("all", "all", &rows)];
        slices.extend(
            by(&rows, |row| row.task.tier)
                .iter()
                .map(|(tier, rows)| Self::new("tier", tier.name(), rows)),
        );
        let kinds = by(&rows, |row| row.question.kind);
        slices.extend(
            kinds
                .iter()
                .map(|(kind, rows)| Self::new("type", kind.name(), rows)),
        );
        let families = by(&rows, |row| row.task.family.clone());
        slices.extend(
            families
                .iter()
                .map(|(family, rows)| Self::new("family", family, rows)),
        );
        slices
    }

    fn new(by: &'static str, name: &str, rows: &[&GradedTask]) -> Self {
        let scorable: Vec<&GradedTask> = rows
            .iter()
            .copied()
            .filter(|row| row.correct().is_some())
            .collect();
        let figures = Figures::of(rows);
        Self {
            by,
            name: name.to_owned(),
            accuracy: figures
                .accuracy
                .map(|accuracy| wilson(accuracy, &scenario_sizes(&scorable))),
            chance: mean(
                scorable
                    .iter()
                    .map(|row| 1.0 / row.question.options.len() as f64),
            ),
            label_mass: mean(rows.iter().filter_map(|row| row.label_mass)),
            figures,
        }
    }
}

/// What paraphrases of one scenario have in common, and no other task has.
pub fn scenario(row: &GradedTask) -> (bool, String) {
    (
        row.state.group.is_some(),
        row.state.group.as_ref().unwrap_or(&row.state.id).clone(),
    )
}

fn scenario_sizes(rows: &[&GradedTask]) -> Vec<f64> {
    by(rows, scenario)
        .values()
        .map(|rows| rows.len() as f64)
        .collect()
}

/// Wilson's interval, which unlike resampling has a width at 48 of 48. Paraphrases are taken to
/// stand or fall together, so the trials are Kish's effective number of scenarios.
fn wilson(accuracy: f64, sizes: &[f64]) -> Estimate {
    let trials =
        sizes.iter().sum::<f64>().powi(2) / sizes.iter().map(|size| size * size).sum::<f64>();
    let prior = Normal::standard().inverse_cdf(1.0 - ALPHA).powi(2) / trials;
    let reach = (prior * (accuracy * (1.0 - accuracy) + prior / 4.0)).sqrt();
    let end = |reach: f64| (accuracy + prior / 2.0 + reach) / (1.0 + prior);
    let (low, high) = (
        if accuracy == 0.0 { 0.0 } else { end(-reach) },
        if accuracy == 1.0 { 1.0 } else { end(reach) },
    );
    Estimate {
        value: accuracy,
        interval: Some(Interval { low, high }),
        states: sizes.len(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_scipys_with_a_pair_as_one_trial() {
        // binomtest(k, n).proportion_ci(0.9, "wilson") for 48 of 48 and 9 of 36.
        for (accuracy, sizes, low, high) in [
            (1.0, vec![1.0; 48], 0.9466420579, 1.0),
            (0.25, vec![2.0; 36], 0.1516660261, 0.3832843093),
        ] {
            let found = wilson(accuracy, &sizes).interval.unwrap();
            assert!(
                (found.low - low).abs() < 1e-9 && (found.high - high).abs() < 1e-9,
                "{found:?}"
            );
        }
    }
}
