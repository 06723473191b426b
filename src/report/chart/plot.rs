//! Two axes and their grid.

use anyhow::Result;
use plotters::coord::CoordTranslate;
use plotters::coord::cartesian::Cartesian2d;
use plotters::prelude::*;

use super::canvas::{Canvas, MARGIN, Pixel, font, text_width};
use super::palette::{FAINT, RULE};
use super::scale::Scale;

/// The height of a plot with its axes.
pub const HEIGHT: i32 = 300;

/// Maps data to a canvas's pixels.
pub struct Plot {
    coordinates: Cartesian2d<Scale, Scale>,
    origin: Pixel,
}

impl Plot {
    /// Draws the axes, each a scale and its name, over the whole of `canvas`.
    pub fn draw(
        canvas: &Canvas,
        (x, x_name): (Scale, &str),
        (y, y_name): (Scale, &str),
    ) -> Result<Self> {
        let tick_width = y
            .ticks
            .iter()
            .map(|&tick| text_width(&y.label(tick)))
            .max()
            .unwrap_or(0);
        let mut chart = ChartBuilder::on(&canvas.0)
            .margin_top(8)
            .margin_left(MARGIN)
            .margin_right(MARGIN + 4)
            .x_label_area_size(44)
            .y_label_area_size(tick_width + 28)
            .build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .bold_line_style(RULE)
            .axis_style(RULE)
            .label_style(font(FAINT))
            .axis_desc_style(font(FAINT))
            .x_label_formatter(&|&tick| x.label(tick))
            .y_label_formatter(&|&tick| y.label(tick))
            .x_desc(x_name)
            .y_desc(y_name)
            .draw()?;
        Ok(Self {
            coordinates: chart.as_coord_spec().clone(),
            origin: canvas.0.get_base_pixel(),
        })
    }

    pub fn at(&self, x: f64, y: f64) -> Pixel {
        let (left, top) = self.coordinates.translate(&(x, y));
        (left - self.origin.0, top - self.origin.1)
    }

    /// The top left and bottom right corners of the grid.
    pub fn corners(&self) -> [Pixel; 2] {
        let (x, y) = (
            self.coordinates.get_x_axis_pixel_range(),
            self.coordinates.get_y_axis_pixel_range(),
        );
        let (left, top) = self.origin;
        [
            (x.start - left, y.start.min(y.end) - top),
            (x.end - left, y.start.max(y.end) - top),
        ]
    }
}
