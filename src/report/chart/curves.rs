//! One line per layout: a figure against the question count, a question's place or the layer.

use anyhow::Result;
use plotters::style::Color;

use super::badges;
use super::canvas::Canvas;
use super::frame::{self, Chart, Heading, LegendEntry, LegendKey};
use super::palette::colour;
use super::plot::{HEIGHT, Plot};
use super::scale::{Measure, Scale};
use crate::metrics::Interval;
use crate::spec::Arm;

pub struct Curve {
    pub arm: Arm,
    pub name: String,
    /// From left to right.
    pub points: Vec<Point>,
}

#[derive(PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub bounds: Option<Interval>,
}

pub fn latency(heading: Heading, curves: &[Curve]) -> Result<Chart> {
    let y = Scale::log(heights(curves), [1.0, 10.0], Measure::Milliseconds);
    draw(
        heading,
        curves,
        questions(curves),
        (y, "median latency (log)"),
    )
}

pub fn flips(heading: Heading, curves: &[Curve]) -> Result<Chart> {
    draw(
        heading,
        curves,
        questions(curves),
        (
            Scale::linear(heights(curves), Measure::Percent),
            "flip rate",
        ),
    )
}

pub fn places(heading: Heading, curves: &[Curve]) -> Result<Chart> {
    let x = Scale::places(
        points(curves)
            .map(|point| point.x as usize)
            .max()
            .unwrap_or(1),
    );
    draw(
        heading,
        curves,
        (x, "place"),
        (Scale::linear(heights(curves), Measure::Plain), "mean drift"),
    )
}

pub fn depth(heading: Heading, curves: &[Curve], (unit, name): (Measure, &str)) -> Result<Chart> {
    let x = Scale::linear(points(curves).map(|point| point.x), Measure::Plain);
    draw(
        heading,
        curves,
        (x, "layer"),
        (Scale::linear(heights(curves), unit), name),
    )
}

fn points(curves: &[Curve]) -> impl Iterator<Item = &Point> {
    curves.iter().flat_map(|curve| &curve.points)
}

pub(super) fn heights(curves: &[Curve]) -> impl Iterator<Item = f64> {
    points(curves).map(|point| point.bounds.map_or(point.y, |bounds| bounds.high))
}

fn questions(curves: &[Curve]) -> (Scale, &'static str) {
    (
        Scale::counts(points(curves).map(|point| point.x)),
        "questions per request (log)",
    )
}

fn draw(heading: Heading, curves: &[Curve], x: (Scale, &str), y: (Scale, &str)) -> Result<Chart> {
    frame::draw(heading, HEIGHT, &legend(curves), |canvas| {
        trace(canvas, &Plot::draw(canvas, x, y)?, curves)
    })
}

pub(super) fn legend(curves: &[Curve]) -> Vec<LegendEntry> {
    let entry = |(curve, variant): (&Curve, usize)| {
        let twins = curves.iter().filter(|other| other.points == curve.points);
        (
            LegendKey::Curve(curve.arm, variant),
            twins
                .map(|twin| twin.name.as_str())
                .collect::<Vec<_>>()
                .join(" = "),
        )
    };
    let whiskers = frame::whiskers(points(curves).any(|point| point.bounds.is_some()));
    drawn(curves).map(entry).chain(whiskers).collect()
}

pub(super) fn trace(canvas: &Canvas, plot: &Plot, curves: &[Curve]) -> Result<()> {
    for (curve, variant) in drawn(curves) {
        let path = curve
            .points
            .iter()
            .map(|point| plot.at(point.x, point.y))
            .collect();
        canvas.dashed(path, variant, colour(curve.arm).stroke_width(2))?;
        for point in &curve.points {
            if let Some(Interval { low, high }) = point.bounds {
                canvas.whisker(
                    plot.at(point.x, low),
                    plot.at(point.x, high),
                    colour(curve.arm),
                )?;
            }
        }
    }
    let marked = drawn(curves).flat_map(|(curve, _)| {
        curve
            .points
            .iter()
            .step_by(curve.points.len().div_ceil(16).max(1))
            .map(|point| (curve.arm, plot.at(point.x, point.y)))
    });
    let (arms, places): (Vec<_>, Vec<_>) = marked.unzip();
    let spots = badges::dodge(&places, plot.corners());
    let marks =
        || (0..arms.len()).filter_map(|mark| Some((arms[mark], places[mark], spots[mark]?)));
    for (arm, place, spot) in marks().filter(|(_, place, spot)| place != spot) {
        canvas.leader(place, spot, colour(arm))?;
    }
    marks().try_for_each(|(arm, _, spot)| canvas.marker(arm, spot))
}

/// Each curve that would not just hide an equal one, and how many before it have its topology and
/// so its colour.
fn drawn(curves: &[Curve]) -> impl Iterator<Item = (&Curve, usize)> {
    curves.iter().enumerate().filter_map(|(index, curve)| {
        let earlier = || curves[..index].iter();
        let variant = earlier().filter(|other| other.arm == curve.arm).count();
        earlier()
            .all(|other| other.points != curve.points)
            .then_some((curve, variant))
    })
}
