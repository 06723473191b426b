//! Where a request's time goes, as stacked bars.

use anyhow::Result;
use plotters::style::Color;

use super::frame::{self, Chart, Heading, LegendKey};
use super::intervals::RowLabels;
use super::palette::{INK, colour};
use super::scale::{Measure, Scale};
use crate::spec::Arm;

/// Hue belongs to the topology, so phases differ in strength, and the two outside the model are in
/// ink.
const STRENGTHS: [f64; 4] = [0.15, 1.0, 0.45, 0.75];

pub struct Bar {
    pub arm: Arm,
    pub name: String,
    pub phases_ms: [f64; 4],
}

pub fn draw(heading: Heading, phases: [&str; 4], bars: &[Bar]) -> Result<Chart> {
    let shade = |arm, phase: usize| {
        if matches!(phase, 0 | 3) {
            INK
        } else {
            colour(arm)
        }
        .mix(STRENGTHS[phase])
    };
    let legend = [0, 1, 2, 3].map(|phase| {
        (
            LegendKey::Swatch(shade(Arm::INDEPENDENT, phase)),
            phases[phase].to_owned(),
        )
    });
    let scale = Scale::linear(
        bars.iter().map(|bar| bar.phases_ms.iter().sum()),
        Measure::Milliseconds,
    );
    let layout = RowLabels::new(bars.iter().map(|bar| bar.name.as_str()), scale);
    frame::draw(heading, layout.height(), &legend, |canvas| {
        for (bar, y) in bars.iter().zip(layout.draw(canvas, "mean latency")?) {
            let mut start = 0.0;
            for (phase, ms) in bar.phases_ms.into_iter().enumerate() {
                let corners = [(layout.x(start), y - 7), (layout.x(start + ms), y + 7)];
                canvas.rectangle(corners, shade(bar.arm, phase).filled())?;
                start += ms;
            }
        }
        Ok(())
    })
}
