//! Where a request's time goes, as stacked bars.

use anyhow::Result;
use plotters::style::Color;

use super::frame::{self, Chart, Heading, LegendKey};
use super::intervals::RowLabels;
use super::palette::{INK, colour};
use super::scale::{Measure, Scale};
use crate::spec::Arm;

/// Hue belongs to the topology, so phases differ in strength, and those outside the decoder are in
/// ink.
const STRENGTHS: [f64; 5] = [0.15, 0.4, 1.0, 0.45, 0.75];
const ENCODER: usize = 1;

pub struct Bar {
    pub arm: Arm,
    pub name: String,
    pub phases_ms: [f64; 5],
}

pub fn draw(heading: Heading, phases: [&str; 5], bars: &[Bar]) -> Result<Chart> {
    let shade = |arm, phase: usize| {
        if matches!(phase, 0 | ENCODER | 4) {
            INK
        } else {
            colour(arm)
        }
        .mix(STRENGTHS[phase])
    };
    let has_pictures = bars.iter().any(|bar| bar.phases_ms[ENCODER] > 0.0);
    let shown = Vec::from_iter((0..phases.len()).filter(|&phase| phase != ENCODER || has_pictures));
    let legend = shown.iter().map(|&phase| {
        (
            LegendKey::Swatch(shade(Arm::INDEPENDENT, phase)),
            phases[phase].to_owned(),
        )
    });
    let legend = Vec::from_iter(legend);
    let scale = Scale::linear(
        bars.iter().map(|bar| bar.phases_ms.iter().sum()),
        Measure::Milliseconds,
    );
    let layout = RowLabels::new(bars.iter().map(|bar| bar.name.as_str()), scale);
    frame::draw(heading, layout.height(), &legend, |canvas| {
        for (bar, y) in bars.iter().zip(layout.draw(canvas, "mean latency")?) {
            let mut start = 0.0;
            for (phase, ms) in shown.iter().map(|&phase| (phase, bar.phases_ms[phase])) {
                let corners = [(layout.x(start), y - 7), (layout.x(start + ms), y + 7)];
                canvas.rectangle(corners, shade(bar.arm, phase).filled())?;
                start += ms;
            }
        }
        Ok(())
    })
}
