//! Accuracy against confidence.

use anyhow::Result;
use plotters::style::Color;

use super::curves::{self, Curve};
use super::frame::{self, Chart, Heading, LegendKey};
use super::palette::FAINT;
use super::plot::{HEIGHT, Plot};
use super::scale::{Measure, Scale};

/// Each curve's points are its bins: mean confidence, and accuracy.
pub fn draw(heading: Heading, curves: &[Curve]) -> Result<Chart> {
    let mut legend = curves::legend(curves);
    legend.push((LegendKey::Dashes, "perfect calibration".to_owned()));
    let share = || Scale::linear([1.0], Measure::Percent);
    frame::draw(heading, HEIGHT, &legend, |canvas| {
        let plot = Plot::draw(canvas, (share(), "confidence"), (share(), "accuracy"))?;
        canvas.dashed(
            vec![plot.at(0.0, 0.0), plot.at(1.0, 1.0)],
            2,
            FAINT.stroke_width(1),
        )?;
        curves::trace(canvas, &plot, curves)
    })
}
