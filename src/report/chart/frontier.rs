//! Latency against what it costs in answers, with the Pareto front.

use anyhow::{Context, Result};
use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::badges::{self, Badge};
use super::canvas::{Canvas, Pixel};
use super::frame::{self, Chart, Heading, LegendEntry, LegendKey};
use super::palette::{FAINT, INK, colour};
use super::plot::Plot;
use super::scale::{Measure, Scale};
use crate::metrics::{Estimate, Interval};
use crate::spec::Arm;

const HEIGHT: i32 = 340;
/// Each point past this many makes the chart taller.
const ROOMY: usize = 16;
/// Points are numbered in place of named when a name would push a marker further than this.
const FURTHEST: i32 = 36;
/// A bound on a flip rate that is under this does not widen the axis.
const LEAST_RATE: f64 = 0.005;

pub struct FrontierPoint {
    pub arm: Arm,
    pub name: String,
    /// Follows the name in the legend.
    pub note: String,
    /// Its figure on the chart's [`Price`].
    pub price: Estimate,
    pub latency_ms: f64,
    pub latency_bounds: Option<Interval>,
}

/// What runs along the bottom. Less of it is better.
#[derive(Clone, Copy, PartialEq)]
pub enum Price {
    Drift,
    Flips,
    Errors,
}

impl FrontierPoint {
    /// Whether none of `others` is as good on both axes and better on one.
    pub fn is_on_front(&self, others: &[Self]) -> bool {
        let place = |point: &Self| (point.price.value, point.latency_ms);
        let own = place(self);
        !others
            .iter()
            .map(place)
            .any(|other| other != own && other.0 <= own.0 && other.1 <= own.1)
    }
}

pub fn draw(
    heading: Heading,
    price: Price,
    points: &[FrontierPoint],
    noise_floor: Option<f64>,
) -> Result<Chart> {
    let span = |value: f64, bounds: Option<Interval>| {
        bounds.map_or([value; 3], |ends| [ends.low, value, ends.high])
    };
    let prices = points
        .iter()
        .flat_map(|point| span(point.price.value, point.price.interval));
    let (x, x_name) = match price {
        Price::Drift => (
            Scale::log(prices.chain(noise_floor), [0.001, 1.0], Measure::Plain).with_zero(),
            "mean drift of a probability (exact 0, then log)",
        ),
        Price::Flips => {
            let prices = prices
                .filter(|&rate| rate >= LEAST_RATE)
                .chain(points.iter().map(|point| point.price.value));
            (
                Scale::log(prices, [0.01, 1.0], Measure::Percent).with_zero(),
                "answers changed (none, then log)",
            )
        }
        Price::Errors => (Scale::linear(prices, Measure::Percent), "answers wrong"),
    };
    // With room under the fastest point for its name.
    let latencies = points
        .iter()
        .flat_map(|point| span(point.latency_ms / 1.2, point.latency_bounds));
    let y = Scale::log(
        latencies.chain(points.iter().map(|point| point.latency_ms)),
        [1.0, 10.0],
        Measure::Milliseconds,
    );
    let ([least_drift, most_drift], [_, most_latency]) = (x.ends(), y.ends());

    let shade = FAINT.mix(0.15);
    let height = HEIGHT + 8 * points.len().saturating_sub(ROOMY) as i32;
    let axes = ((x, x_name), (y, "median latency (log)"));
    let marks = frame::rehearse(height, |canvas| {
        let plot = Plot::draw(canvas, axes.0.clone(), axes.1.clone())?;
        Marks::of(&plot, points)
    })?;
    let mut legend = legend(points, &marks);
    legend.extend(noise_floor.map(|_| {
        (
            LegendKey::Swatch(shade),
            "within the noise floor".to_owned(),
        )
    }));

    frame::draw(heading, height, &legend, |canvas| {
        let plot = Plot::draw(canvas, axes.0, axes.1)?;
        let [top_left, (_, bottom)] = plot.corners();
        if let Some(floor) = noise_floor {
            canvas.rectangle(
                [top_left, (plot.at(floor, most_latency).0, bottom)],
                shade.filled(),
            )?;
        }
        let gap = plot.at(least_drift, most_latency).0 - 26;
        for x in [gap - 3, gap + 3]
            .into_iter()
            .filter(|_| price != Price::Errors)
        {
            canvas.path(
                vec![(x - 3, bottom + 6), (x + 3, bottom - 6)],
                FAINT.stroke_width(1),
            )?;
        }
        let steps = staircase(points, most_drift)
            .into_iter()
            .map(|(drift, latency)| plot.at(drift, latency));
        canvas.dashed(steps.collect(), 2, FAINT.stroke_width(1))?;
        points
            .iter()
            .try_for_each(|point| draw_whiskers(canvas, &plot, point))?;
        marks.draw(canvas)
    })
}

fn draw_whiskers(canvas: &Canvas, plot: &Plot, point: &FrontierPoint) -> Result<()> {
    let (price, latency) = (point.price.value, point.latency_ms);
    let level = point
        .price
        .interval
        .map(|ends| [(ends.low, latency), (ends.high, latency)]);
    let upright = point
        .latency_bounds
        .map(|ends| [(price, ends.low), (price, ends.high)]);
    for ends in level.into_iter().chain(upright) {
        let [from, to] = ends.map(|(x, y)| plot.at(x, y));
        canvas.whisker(from, to, colour(point.arm))?;
    }
    Ok(())
}

fn legend(points: &[FrontierPoint], marks: &Marks) -> Vec<LegendEntry> {
    let entry = |(index, point): (usize, &FrontierPoint)| {
        let number = marks.is_numbered.then(|| format!("{}. ", index + 1));
        let text = format!(
            "{}{}: {}",
            number.unwrap_or_default(),
            point.name,
            point.note
        );
        (LegendKey::Marker(point.arm), text)
    };
    let has_whiskers =
        |point: &FrontierPoint| point.price.interval.or(point.latency_bounds).is_some();
    let leader = (
        LegendKey::Leader,
        "the true place of a marker that was moved aside".to_owned(),
    );
    points
        .iter()
        .enumerate()
        .map(entry)
        .chain([(LegendKey::Dashes, "Pareto front".to_owned())])
        .chain(frame::whiskers(points.iter().any(has_whiskers)))
        .chain(marks.each.iter().any(Mark::is_moved).then_some(leader))
        .collect()
}

/// Every point's marker, each with its name beside it or, in a crowd, its number in the legend.
struct Marks {
    each: Vec<Mark>,
    is_numbered: bool,
}

struct Mark {
    arm: Arm,
    place: Pixel,
    label: String,
    badge: Badge,
}

impl Mark {
    fn is_moved(&self) -> bool {
        self.badge.marker != self.place
    }
}

impl Marks {
    fn of(plot: &Plot, points: &[FrontierPoint]) -> Result<Self> {
        let is_near = |mark: &Mark| mark.badge.distance(mark.place) <= FURTHEST;
        let named = Self::labelled(plot, points, false);
        named
            .filter(|marks| marks.each.iter().all(is_near))
            .or_else(|| Self::labelled(plot, points, true))
            .context("the frontier has no room for all its points")
    }

    fn labelled(plot: &Plot, points: &[FrontierPoint], is_numbered: bool) -> Option<Self> {
        // The points of the front choose first, so that they keep their true places.
        let mut order = Vec::from_iter(points.iter().enumerate());
        order.sort_by_key(|(_, point)| !point.is_on_front(points));
        let wanted = Vec::from_iter(order.into_iter().map(|(index, point)| {
            let label = if is_numbered {
                (index + 1).to_string()
            } else {
                point.name.clone()
            };
            (
                point.arm,
                plot.at(point.price.value, point.latency_ms),
                label,
            )
        }));
        let places = Vec::from_iter(
            wanted
                .iter()
                .map(|(_, place, label)| (*place, label.as_str())),
        );
        let badges = badges::place(&places, plot.corners())?;
        let each = wanted.into_iter().zip(badges);
        let each = each.map(|((arm, place, label), badge)| Mark {
            arm,
            place,
            label,
            badge,
        });
        Some(Self {
            each: each.collect(),
            is_numbered,
        })
    }

    fn draw(&self, canvas: &Canvas) -> Result<()> {
        for mark in self.each.iter().filter(|mark| mark.is_moved()) {
            canvas.leader(mark.place, mark.badge.marker, colour(mark.arm))?;
        }
        for mark in &self.each {
            canvas.marker(mark.arm, mark.badge.marker)?;
            canvas.text(&mark.label, mark.badge.label, HPos::Left, INK)?;
        }
        Ok(())
    }
}

/// The corners of the least latency that each amount of drift buys, up to `last_drift`.
fn staircase(points: &[FrontierPoint], last_drift: f64) -> Vec<(f64, f64)> {
    let mut sorted: Vec<(f64, f64)> = points
        .iter()
        .map(|point| (point.price.value, point.latency_ms))
        .collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut corners: Vec<(f64, f64)> = Vec::new();
    for (drift, latency) in sorted {
        match corners.last() {
            None => corners.push((drift, latency)),
            Some(&(_, best)) if latency < best => corners.extend([(drift, best), (drift, latency)]),
            Some(_) => {}
        }
    }
    corners.extend(corners.last().map(|&(_, best)| (last_drift, best)));
    corners
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_front_steps_down_only_at_points_that_nothing_beats_on_both_axes() {
        let point = |(value, latency_ms)| FrontierPoint {
            arm: Arm::TREE,
            name: String::new(),
            note: String::new(),
            price: Estimate {
                value,
                interval: None,
                states: 1,
            },
            latency_ms,
            latency_bounds: None,
        };
        let points = [
            (0.0, 90.0),
            (0.3, 25.0),
            (0.0, 30.0),
            (0.1, 40.0),
            (0.2, 20.0),
        ]
        .map(point);
        assert_eq!(
            staircase(&points, 1.0),
            [(0.0, 30.0), (0.2, 30.0), (0.2, 20.0), (1.0, 20.0)]
        );
    }
}
