//! One row per thing compared: an estimate with its interval.

use anyhow::Result;
use plotters::coord::ranged1d::Ranged;
use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, LINE_HEIGHT, MARGIN, WIDTH, wrap};
use super::frame::{self, Chart, Heading};
use super::palette::{FAINT, INK, RULE, colour};
use super::scale::{Measure, Scale};
use crate::metrics::Estimate;
use crate::spec::Arm;

const NAMES_WIDTH: i32 = 160;

pub struct IntervalRow {
    pub arm: Arm,
    pub name: String,
    pub estimate: Estimate,
}

pub fn draw(heading: Heading, rows: &[IntervalRow], unit: Measure, axis: &str) -> Result<Chart> {
    let ends = |row: &IntervalRow| {
        row.estimate
            .interval
            .map_or([row.estimate.value; 2], |bounds| [bounds.low, bounds.high])
    };
    let layout = RowLabels::new(
        rows.iter().map(|row| row.name.as_str()),
        Scale::linear(rows.iter().flat_map(ends), unit),
    );
    let has_whiskers = rows.iter().any(|row| row.estimate.interval.is_some());
    let legend = Vec::from_iter(frame::whiskers(has_whiskers));
    frame::draw(heading, layout.height(), &legend, |canvas| {
        for (row, y) in rows.iter().zip(layout.draw(canvas, axis)?) {
            let [low, high] = ends(row).map(|end| (layout.x(end), y));
            canvas.whisker(low, high, colour(row.arm))?;
            canvas.marker(row.arm, (layout.x(row.estimate.value), y))?;
        }
        Ok(())
    })
}

/// Named rows over one level axis.
pub(super) struct RowLabels {
    names: Vec<Vec<String>>,
    scale: Scale,
}

impl RowLabels {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>, scale: Scale) -> Self {
        Self {
            names: names.map(|name| wrap(name, NAMES_WIDTH)).collect(),
            scale,
        }
    }

    pub fn height(&self) -> i32 {
        self.names
            .iter()
            .map(|lines| row_height(lines))
            .sum::<i32>()
            + 50
    }

    pub fn x(&self, value: f64) -> i32 {
        self.scale
            .map(&value, (MARGIN + NAMES_WIDTH, WIDTH - MARGIN - 8))
    }

    /// Draws the names and the axis, and gives the middle of each row.
    pub fn draw(&self, canvas: &Canvas, axis: &str) -> Result<Vec<i32>> {
        let bottom = self.height() - 42;
        for &tick in &self.scale.ticks {
            let rule = if tick == 0.0 { FAINT } else { RULE };
            canvas.path(
                vec![(self.x(tick), 6), (self.x(tick), bottom)],
                rule.stroke_width(1),
            )?;
            canvas.text(
                &self.scale.label(tick),
                (self.x(tick), bottom + 12),
                HPos::Center,
                FAINT,
            )?;
        }
        frame::caption(canvas, axis, self.height())?;
        let mut top = 6;
        let middles = self.names.iter().map(|lines| {
            canvas.lines(lines, (MARGIN, top + 12), INK)?;
            top += row_height(lines);
            Ok(top - row_height(lines) / 2)
        });
        middles.collect()
    }
}

fn row_height(lines: &[String]) -> i32 {
    LINE_HEIGHT * lines.len() as i32 + 7
}
