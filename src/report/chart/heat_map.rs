//! Drift by question count and state length, with each figure written in its square.

use anyhow::Result;
use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::canvas::{MARGIN, WIDTH};
use super::frame::{self, Chart, Heading};
use super::palette::{FAINT, INK, RULE, colour};
use crate::report::figure;
use crate::spec::Arm;

/// The most columns that have room for their figures.
pub const MAX_COLUMNS: usize = 6;

const LEFT: i32 = MARGIN + 36;
const ROW_HEIGHT: i32 = 28;

pub struct HeatMap {
    pub arm: Arm,
    pub lengths: Vec<String>,
    /// A question count, and its drift at each length.
    pub rows: Vec<(String, Vec<Option<f64>>)>,
}

/// `darkest` is the drift that gets the strongest colour, so that several maps can share a scale.
pub fn draw(heading: Heading, grid: &HeatMap, darkest: f64) -> Result<Chart> {
    let width = (WIDTH - MARGIN - LEFT) / grid.lengths.len() as i32;
    let bottom = 8 + ROW_HEIGHT * grid.rows.len() as i32;
    frame::draw(heading, bottom + 42, &[], |canvas| {
        for (row, (questions, drifts)) in (0..).zip(&grid.rows) {
            let top = 8 + row * ROW_HEIGHT;
            canvas.text(
                questions,
                (LEFT - 8, top + ROW_HEIGHT / 2),
                HPos::Right,
                FAINT,
            )?;
            for (column, &drift) in (0..).zip(drifts) {
                let corners = [
                    (LEFT + column * width, top),
                    (LEFT + (column + 1) * width, top + ROW_HEIGHT),
                ];
                // Never so strong that the figure is lost on it, in either theme.
                let strength = drift.map_or(0.0, |drift| 0.65 * drift / darkest);
                canvas.rectangle(
                    corners,
                    colour(grid.arm)
                        .mix((strength * 100.0).round() / 100.0)
                        .filled(),
                )?;
                canvas.rectangle(corners, RULE.stroke_width(1))?;
                let middle = (corners[0].0 + width / 2, top + ROW_HEIGHT / 2);
                canvas.text(
                    &figure::or_missing(drift, figure::number),
                    middle,
                    HPos::Center,
                    INK,
                )?;
            }
        }
        for (column, length) in (0..).zip(&grid.lengths) {
            canvas.text(
                length,
                (LEFT + column * width + width / 2, bottom + 12),
                HPos::Center,
                FAINT,
            )?;
        }
        frame::caption(
            canvas,
            "questions per request (rows) by state tokens (columns)",
            bottom + 42,
        )
    })
}
