//! The few marks that charts are made of, placed in pixels.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::palette;
use crate::console::line;
use crate::spec::Arm;

/// Narrow enough for its text to be read at the width of a phone.
pub const WIDTH: i32 = 480;
pub const MARGIN: i32 = 14;
pub const LINE_HEIGHT: i32 = 17;

const TEXT_PX: f64 = 13.0;
/// plotters divides a font's size by this.
const PLOTTERS_EM: f64 = 1.24;

pub type Pixel = (i32, i32);

/// A drawing area.
pub struct Canvas<'a>(pub DrawingArea<SVGBackend<'a>, Shift>);

/// The style of all text. The fonts named share their widths, which [`text_width`] relies on.
pub fn font(colour: RGBColor) -> TextStyle<'static> {
    (
        "Helvetica, Arial, 'Liberation Sans', sans-serif",
        TEXT_PX * PLOTTERS_EM,
    )
        .into_font()
        .color(&colour)
}

/// No font is at hand to measure with, so this errs on the wide side.
pub fn text_width(text: &str) -> i32 {
    let ems = text.chars().map(|c| match c {
        ' ' | ',' | '.' | ':' | ';' | '(' | ')' | '-' | '/' | 'f' | 'i' | 'j' | 'l' | 'r' | 't' => {
            0.34
        }
        'm' | 'w' | '%' => 0.9,
        'M' | 'W' | '@' => 1.02,
        'A'..='Z' | '&' => 0.79,
        _ if c.is_ascii() || c == '×' => 0.59,
        _ => 1.05,
    });
    (ems.sum::<f64>() * TEXT_PX).ceil() as i32
}

/// Breaks `text` into lines of at most `width` pixels, at spaces where it can.
pub fn wrap(text: &str, width: i32) -> Vec<String> {
    let mut lines = Vec::new();
    let mut current = String::new();
    for c in line(text).chars() {
        current.push(c);
        if text_width(&current) > width {
            let rest = current.split_off(
                current
                    .rfind(' ')
                    .map_or(current.len() - c.len_utf8(), |space| space + 1),
            );
            lines.push(std::mem::replace(&mut current, rest).trim_end().to_owned());
        }
    }
    lines.extend((!current.is_empty()).then_some(current));
    lines
}

impl Canvas<'_> {
    /// One line, centred vertically on `at`.
    pub fn text(&self, text: &str, at: Pixel, anchor: HPos, colour: RGBColor) -> Result<()> {
        Ok(self.0.draw_text(
            &line(text),
            &font(colour).pos(Pos::new(anchor, VPos::Center)),
            at,
        )?)
    }

    /// Lines from `at` downwards.
    pub fn lines(&self, lines: &[String], (x, y): Pixel, colour: RGBColor) -> Result<()> {
        (0..).zip(lines).try_for_each(|(row, text)| {
            self.text(text, (x, y + row * LINE_HEIGHT), HPos::Left, colour)
        })
    }

    pub fn path(&self, points: Vec<Pixel>, style: ShapeStyle) -> Result<()> {
        Ok(self.0.draw(&PathElement::new(points, style))?)
    }

    /// Solid for variant 0, and with longer dashes for each further variant of one topology.
    pub fn dashed(&self, points: Vec<Pixel>, variant: usize, style: ShapeStyle) -> Result<()> {
        match variant {
            0 => self.path(points, style),
            _ => Ok(self.0.draw(&DashedPathElement::new(
                points,
                4 * variant as i32 - 1,
                4,
                style,
            ))?),
        }
    }

    pub fn rectangle(&self, corners: [Pixel; 2], style: ShapeStyle) -> Result<()> {
        Ok(self.0.draw(&Rectangle::new(corners, style))?)
    }

    /// A topology's marker, with a thin rim that parts it from what lies under it.
    pub fn marker(&self, arm: Arm, (x, y): Pixel) -> Result<()> {
        let corners: Vec<Pixel> = palette::shape(arm)
            .iter()
            .map(|(dx, dy)| (x + dx, y + dy))
            .collect();
        self.path(
            corners.iter().chain(&corners[..1]).copied().collect(),
            palette::PAPER.stroke_width(2),
        )?;
        Ok(self
            .0
            .draw(&Polygon::new(corners, palette::colour(arm).filled()))?)
    }

    /// A dot at a point's true place, and a line from there to where its marker was moved.
    pub fn leader(&self, place: Pixel, marker: Pixel, colour: RGBColor) -> Result<()> {
        self.path(vec![place, marker], colour.stroke_width(1))?;
        Ok(self.0.draw(&Circle::new(place, 2, colour.filled()))?)
    }

    /// An interval, level or upright, with a cap at each end.
    pub fn whisker(&self, from: Pixel, to: Pixel, colour: RGBColor) -> Result<()> {
        let (dx, dy) = if from.1 == to.1 { (0, 3) } else { (3, 0) };
        let cap = |(x, y): Pixel| [(x, y), (x - dx, y - dy), (x + dx, y + dy), (x, y)];
        if from == to {
            Ok(())
        } else {
            self.path(
                [cap(from), cap(to)].concat(),
                colour.mix(0.6).stroke_width(1),
            )
        }
    }
}
