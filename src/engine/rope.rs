//! Rotary position frequencies, with each kind of scaling.

use std::f64::consts::TAU;
use std::sync::Arc;

use serde_json::json;

use super::config::Config;
use crate::{Error, Result};

/// With `n` frequencies, feature `i` of a head turns with feature `i + n`, by the position times
/// frequency `i`. Any features after those do not turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Rope {
    pub frequencies: Arc<[f32]>,
    /// Multiplies every cosine and sine.
    amplitude: f32,
}

impl Rope {
    /// Applies `scaling` (a `rope_scaling` or `rope_parameters` object) to the frequencies of base
    /// `theta`.
    pub fn new(head_size: usize, theta: f64, scaling: &Config, context: usize) -> Result<Self> {
        if scaling.0["rope_type"] == "proportional" {
            return Self::proportional(head_size, theta, scaling);
        }
        if scaling.get("partial_rotary_factor")?.unwrap_or(1.0) != 1.0 {
            return Err(Error::Model(
                "a partial_rotary_factor other than 1 is not supported in this family".into(),
            ));
        }
        Self::of_width(head_size, theta, scaling, context)
    }

    /// The same on the first `partial_rotary_factor` of each head, as if that were all of it.
    pub fn partial(head_size: usize, theta: f64, scaling: &Config, context: usize) -> Result<Self> {
        let factor: f64 = scaling.get("partial_rotary_factor")?.unwrap_or(1.0);
        // A factor that was worked out from a GGUF file's width may fall just short of it.
        let width = (head_size as f64 * factor + 1e-9) as usize;
        if !(2..=head_size).contains(&width) || !width.is_multiple_of(2) {
            let why = format!(
                "a partial_rotary_factor of {factor} does not turn whole pairs of a head of \
                 {head_size}"
            );
            return Err(Error::Model(why));
        }
        Self::of_width(width, theta, scaling, context)
    }

    /// The pairs and the frequencies are those of the whole head, but only the first
    /// `partial_rotary_factor` of the pairs turn.
    fn proportional(head_size: usize, theta: f64, scaling: &Config) -> Result<Self> {
        let factor = scaling.get("factor")?.unwrap_or(1.0);
        let linear =
            json!({"rope_type": "linear", "factor": factor, "rope_theta": scaling.0["rope_theta"]});
        let mut rope = Self::of_width(head_size, theta, &Config(linear), 0)?;
        let turning = scaling.get("partial_rotary_factor")?.unwrap_or(1.0) * head_size as f64 / 2.0;
        Arc::make_mut(&mut rope.frequencies)
            .iter_mut()
            .skip(turning as usize)
            .for_each(|frequency| *frequency = 0.0);
        Ok(rope)
    }

    fn of_width(head_size: usize, theta: f64, scaling: &Config, context: usize) -> Result<Self> {
        let theta = scaling.get("rope_theta")?.unwrap_or(theta);
        let mut frequencies: Vec<f64> = (0..head_size / 2)
            .map(|i| theta.powf(-2.0 * i as f64 / head_size as f64))
            .collect();
        let mut amplitude = 1.0;
        // Every scaling divides some share of a frequency by its factor.
        let mut slow = |factor: f64, share: &dyn Fn(usize, f64) -> f64| {
            for (i, frequency) in frequencies.iter_mut().enumerate() {
                let share = share(i, *frequency).clamp(0.0, 1.0);
                *frequency *= 1.0 - share + share / factor;
            }
        };
        let original = scaling
            .get("original_max_position_embeddings")?
            .unwrap_or(context as f64);
        match scaling
            .get::<String>("rope_type")?
            .or(scaling.get("type")?)
            .as_deref()
        {
            None | Some("default") => {}
            Some("linear") => slow(scaling.need("factor")?, &|_, _| 1.0),
            Some("llama3") => {
                let (low, high): (f64, f64) = (
                    scaling.need("low_freq_factor")?,
                    scaling.need("high_freq_factor")?,
                );
                slow(scaling.need("factor")?, &|_, frequency| {
                    (high - original * frequency / TAU) / (high - low)
                });
            }
            Some("yarn") => {
                let factor = scaling.get("factor")?.unwrap_or(context as f64 / original);
                let (first, last) = yarn_ramp(head_size as f64, theta, original, scaling)?;
                slow(factor, &|i, _| {
                    (i as f64 - first) / (last - first).max(0.001)
                });
                amplitude = yarn_amplitude(factor, scaling)?;
            }
            Some(other) => {
                let known = "default, linear, llama3, proportional and yarn";
                return Err(Error::Model(format!(
                    "the rope scaling {other:?} is not supported; {known} are"
                )));
            }
        }
        Ok(Self {
            frequencies: frequencies.iter().map(|&f| f as f32).collect(),
            amplitude: amplitude as f32,
        })
    }

    /// The cosine and sine of frequency `i` at `position`. The angle is f32 in every precision, as
    /// in transformers.
    pub fn turn(&self, position: usize, i: usize) -> (f32, f32) {
        let (sin, cos) = (position as f32 * self.frequencies[i]).sin_cos();
        (cos * self.amplitude, sin * self.amplitude)
    }
}

/// The frequencies between which YaRN goes from leaving them alone to scaling them in full.
fn yarn_ramp(head_size: f64, theta: f64, original: f64, scaling: &Config) -> Result<(f64, f64)> {
    let turning = |turns: f64| head_size * (original / (turns * TAU)).ln() / (2.0 * theta.ln());
    let mut first = turning(scaling.get("beta_fast")?.unwrap_or(32.0));
    let mut last = turning(scaling.get("beta_slow")?.unwrap_or(1.0));
    if scaling.get("truncate")?.unwrap_or(true) {
        (first, last) = (first.floor(), last.ceil());
    }
    Ok((first.max(0.0), last.min(head_size - 1.0)))
}

fn yarn_amplitude(factor: f64, scaling: &Config) -> Result<f64> {
    let growth = |weight: f64| 0.1 * weight * factor.max(1.0).ln() + 1.0;
    Ok(
        match (
            scaling.get("attention_factor")?,
            scaling.get("mscale")?,
            scaling.get("mscale_all_dim")?,
        ) {
            (Some(given), ..) => given,
            (None, Some(above), Some(below)) if above != 0.0 && below != 0.0 => {
                growth(above) / growth(below)
            }
            _ => growth(1.0),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rope(scaling: serde_json::Value) -> Result<Rope> {
        Rope::new(8, 10_000.0, &Config::from(scaling), 32_768)
    }

    #[test]
    fn scaling_changes_the_angle_and_yarn_the_amplitude() {
        let cosine = |scaling, position| rope(scaling).unwrap().turn(position, 0).0;
        assert!((cosine(json!({"rope_type": "linear", "factor": 8}), 8) - 0.540_302).abs() < 1e-6);
        assert!((cosine(json!({}), 8) + 0.145_5).abs() < 1e-6);
        assert!((cosine(json!({"type": "yarn", "factor": 4}), 0) - 1.138_629).abs() < 1e-6);
    }

    #[test]
    fn an_unknown_scaling_is_refused_by_name() {
        assert!(
            rope(json!({"rope_type": "longrope"}))
                .unwrap_err()
                .to_string()
                .contains("\"longrope\"")
        );
    }

    #[test]
    fn positions_that_half_precision_would_merge_stay_apart() {
        let rope = rope(json!({})).unwrap();
        for position in [256, 257, 2048, 2049] {
            assert!((f64::from(rope.turn(position, 0).0) - (position as f64).cos()).abs() < 1e-6);
        }
    }
}
