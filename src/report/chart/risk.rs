//! The error among the most confident answers, against their share.

use anyhow::Result;
use plotters::style::Color;

use super::curves::{self, Curve};
use super::frame::{self, Chart, Heading, LegendKey};
use super::palette::FAINT;
use super::plot::{HEIGHT, Plot};
use super::scale::{Measure, Scale};

/// Each curve's points are coverage and risk.
pub fn draw(heading: Heading, curves: &[Curve], target: f64) -> Result<Chart> {
    let mut legend = curves::legend(curves);
    legend.push((LegendKey::Dashes, "target error".to_owned()));
    let risks = Scale::linear(curves::heights(curves).chain([target]), Measure::Percent);
    frame::draw(heading, HEIGHT, &legend, |canvas| {
        let plot = Plot::draw(
            canvas,
            (Scale::linear([1.0], Measure::Percent), "coverage"),
            (risks, "risk"),
        )?;
        canvas.dashed(
            vec![plot.at(0.0, target), plot.at(1.0, target)],
            2,
            FAINT.stroke_width(1),
        )?;
        curves::trace(canvas, &plot, curves)
    })
}
