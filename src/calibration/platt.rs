//! Platt scaling: one slope, and a shift for each option. For a yes/no question that is a logistic
//! regression on the model's log-odds, so it moves the line between Yes and No and keeps the
//! ranking.

use nalgebra::{DMatrix, DVector};

use super::example::{Labelled, log_softmax};
use super::map::Map;
use super::newton;

const NEWTON_STEPS: usize = 100;
/// A slope never falls to 0 or below, which would throw the ranking away or reverse it.
const LEAST_SLOPE: f64 = 0.01;
/// The fewest labels on which a question gets a fit of its own.
const QUESTION_NEEDS: usize = 10;

#[derive(Clone)]
struct Platt {
    slope: f64,
    shifts: Vec<f64>,
}

/// A Gaussian belief about a fit, before its own labels are seen.
struct Prior {
    centre: Platt,
    slope_deviation: f64,
    shift_deviation: f64,
}

impl Prior {
    /// It only keeps a fit finite where the options can be told apart without error.
    fn weak(options: usize) -> Self {
        Self {
            centre: Platt {
                slope: 1.0,
                shifts: vec![0.0; options],
            },
            slope_deviation: 3.0,
            shift_deviation: 3.0,
        }
    }

    /// A question is expected to be within half of the shared slope, and within one unit of
    /// log-odds of its bias.
    fn around(shared: &Platt) -> Self {
        let slope_deviation = (shared.slope / 2.0).max(0.1);
        Self {
            centre: shared.clone(),
            slope_deviation,
            shift_deviation: std::f64::consts::FRAC_1_SQRT_2,
        }
    }
}

/// One fit for all of `rows`, which have the same options.
pub fn shared(rows: &[Labelled]) -> Map {
    let options = rows[0].0.len();
    Platt::fit(rows, Prior::weak(options)).into_map(&vec![0.0; options])
}

/// A fit for each of `questions` that has labels enough. They all have the same options.
///
/// A model's bias differs from question to question, and shows without labels, so each question's
/// scores are first centred on their own mean. The shared fit is made on those, and a question
/// leaves it as far as its labels warrant.
pub fn by_question(questions: Vec<(String, Vec<Labelled>)>) -> Vec<(String, Map)> {
    let enough = questions
        .into_iter()
        .filter(|(_, rows)| rows.len() >= QUESTION_NEEDS);
    let centred = Vec::from_iter(enough.map(|(key, rows)| (key, centre(rows))));
    let all = Vec::from_iter(
        centred
            .iter()
            .flat_map(|(_, (rows, _))| rows.iter().cloned()),
    );
    let Some((first, _)) = all.first() else {
        return Vec::new();
    };
    let shared = Platt::fit(&all, Prior::weak(first.len()));
    let own = |(key, (rows, means)): (String, (Vec<Labelled>, Vec<f64>))| {
        (
            key,
            Platt::fit(&rows, Prior::around(&shared)).into_map(&means),
        )
    };
    centred.into_iter().map(own).collect()
}

/// `rows` less each option's mean score, and those means.
fn centre(mut rows: Vec<Labelled>) -> (Vec<Labelled>, Vec<f64>) {
    let mean = |option: usize| {
        rows.iter().map(|(scores, _)| scores[option]).sum::<f64>() / rows.len() as f64
    };
    let means = Vec::from_iter((0..rows[0].0.len()).map(mean));
    for (scores, _) in &mut rows {
        scores
            .iter_mut()
            .zip(&means)
            .for_each(|(score, mean)| *score -= mean);
    }
    (rows, means)
}

impl Platt {
    fn fit(rows: &[Labelled], prior: Prior) -> Self {
        let found = Self::likeliest(rows, &prior);
        if found.slope >= LEAST_SLOPE {
            return found;
        }
        let centre = Self {
            slope: LEAST_SLOPE,
            ..prior.centre
        };
        Self::likeliest(
            rows,
            &Prior {
                centre,
                slope_deviation: 1e-6,
                ..prior
            },
        )
    }

    /// By Newton's method. The slope is the first parameter, and the shifts follow.
    fn likeliest(rows: &[Labelled], prior: &Prior) -> Self {
        let size = 1 + prior.centre.shifts.len();
        let start = DVector::from_iterator(
            size,
            [prior.centre.slope]
                .into_iter()
                .chain(prior.centre.shifts.clone()),
        );
        let deviation = |index| {
            if index == 0 {
                prior.slope_deviation
            } else {
                prior.shift_deviation
            }
        };
        let precisions = DVector::from_fn(size, |index, _| deviation(index).powi(-2));
        let logs = |at: &DVector<f64>, scores: &[f64]| {
            log_softmax((1..size).map(|k| at[0] * scores[k - 1] + at[k]))
        };
        let loss = |at: &DVector<f64>| {
            let surprise: f64 = rows
                .iter()
                .map(|(scores, right)| -logs(at, scores)[*right])
                .sum();
            surprise + (at - &start).map(|gap| gap * gap).dot(&precisions) / 2.0
        };
        let mut at = start.clone();
        for _ in 0..NEWTON_STEPS {
            let mut gradient = (&at - &start).component_mul(&precisions);
            let mut hessian = DMatrix::from_diagonal(&precisions);
            for (scores, right) in rows {
                let shares = Vec::from_iter(logs(&at, scores).into_iter().map(f64::exp));
                let mean: f64 = shares
                    .iter()
                    .zip(scores)
                    .map(|(share, score)| share * score)
                    .sum();
                gradient[0] += mean - scores[*right];
                gradient[1 + right] -= 1.0;
                for (option, &share) in shares.iter().enumerate() {
                    let lead = scores[option] - mean;
                    gradient[1 + option] += share;
                    hessian[(0, 0)] += share * lead * lead;
                    hessian[(0, 1 + option)] += share * lead;
                    hessian[(1 + option, 0)] += share * lead;
                    hessian[(1 + option, 1 + option)] += share;
                    (0..shares.len()).for_each(|other| {
                        hessian[(1 + option, 1 + other)] -= share * shares[other]
                    });
                }
            }
            match newton::step(&at, &gradient, hessian, loss) {
                Some(next) => at = next,
                None => break,
            }
        }
        Self {
            slope: at[0],
            shifts: at.as_slice()[1..].to_vec(),
        }
    }

    /// As it applies to scores from which these `means` have not been taken.
    fn into_map(self, means: &[f64]) -> Map {
        let shifts = self
            .shifts
            .iter()
            .zip(means)
            .map(|(shift, mean)| shift - self.slope * mean)
            .collect();
        Map::Vector {
            scales: vec![self.slope; means.len()],
            shifts,
        }
    }
}
