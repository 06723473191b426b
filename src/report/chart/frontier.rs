//! Latency against what it costs in answers, with the Pareto front.

use anyhow::Result;
use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, Pixel, text_width};
use super::frame::{self, Chart, Heading, LegendKey};
use super::palette::{FAINT, INK, colour};
use super::plot::Plot;
use super::scale::{Measure, Scale};
use crate::metrics::{Estimate, Interval};
use crate::spec::Arm;

const HEIGHT: i32 = 340;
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
    let entries = points.iter().map(|point| {
        (
            LegendKey::Marker(point.arm),
            format!("{}: {}", point.name, point.note),
        )
    });
    let noise_entry = noise_floor.map(|_| {
        (
            LegendKey::Swatch(shade),
            "within the noise floor".to_owned(),
        )
    });
    let legend: Vec<_> = entries
        .chain([(LegendKey::Dashes, "Pareto front".to_owned())])
        .chain(noise_entry)
        .collect();

    frame::draw(heading, HEIGHT, &legend, |canvas| {
        let axes = ((x, x_name), (y, "median latency (log)"));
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
        let front: Vec<Pixel> = steps.collect();
        canvas.dashed(front.clone(), 2, FAINT.stroke_width(1))?;
        let spots = spots(&plot, points);
        for (
            &FrontierPoint {
                arm,
                price,
                latency_ms,
                latency_bounds,
                ..
            },
            &(x, _),
        ) in points.iter().zip(&spots)
        {
            if let Some(Interval { low, high }) = price.interval {
                canvas.whisker(
                    plot.at(low, latency_ms),
                    plot.at(high, latency_ms),
                    colour(arm),
                )?;
            }
            if let Some(Interval { low, high }) = latency_bounds {
                canvas.whisker(
                    (x, plot.at(0.0, low).1),
                    (x, plot.at(0.0, high).1),
                    colour(arm),
                )?;
            }
        }

        name_points(canvas, &plot, points, &spots, &front)?;
        points
            .iter()
            .zip(spots)
            .try_for_each(|(point, spot)| canvas.marker(point.arm, spot))
    })
}

/// Where each marker goes. Exact zeros that would hide each other step aside, within the room that
/// zero has.
fn spots(plot: &Plot, points: &[FrontierPoint]) -> Vec<Pixel> {
    let mut spots: Vec<Pixel> = Vec::new();
    for point in points {
        let (x, y) = plot.at(point.price.value, point.latency_ms);
        let is_free = |x: &i32| {
            spots
                .iter()
                .all(|spot| (spot.0 - x).abs() > 10 || (spot.1 - y).abs() > 10)
        };
        let aside = [x, x - 12, x + 12]
            .into_iter()
            .find(is_free)
            .filter(|_| point.price.value == 0.0);
        spots.push((aside.unwrap_or(x), y));
    }
    spots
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

/// Puts each name in the nearest free place beside its point. A name without one is left to the
/// legend.
fn name_points(
    canvas: &Canvas,
    plot: &Plot,
    points: &[FrontierPoint],
    spots: &[Pixel],
    front: &[Pixel],
) -> Result<()> {
    let [(left, top), (right, bottom)] = plot.corners();
    let overlap =
        |[a, b]: [Pixel; 2], [c, d]: [Pixel; 2]| a.0 < d.0 && c.0 < b.0 && a.1 < d.1 && c.1 < b.1;
    let mut taken: Vec<[Pixel; 2]> = spots
        .iter()
        .map(|&(x, y)| [(x - 7, y - 7), (x + 7, y + 7)])
        .collect();
    taken.extend(front.windows(2).map(|step| [step[0], step[1]]));
    let mut from_the_bottom: Vec<_> = points.iter().zip(spots).collect();
    from_the_bottom.sort_by_key(|(_, spot)| -spot.1);
    for (point, &(x, y)) in from_the_bottom {
        let width = text_width(&point.name);
        // A name stays on the side that an exact zero stepped to, or its line would cross the zeros
        // beside it.
        let zero = plot.at(0.0, 0.0).0;
        let starts = match point.price.value {
            0.0 if x < zero => [x - 4 - width; 2],
            0.0 => [zero + 26; 2],
            _ => [x + 14, x - 14 - width],
        };
        // Never level with the point, where its interval and the front run.
        let rises = [-10, 10]
            .into_iter()
            .chain((6..30).flat_map(|step| [-2 * step, 2 * step]));
        let mut places = rises.flat_map(|dy| starts.map(|start| (start, y + dy)));
        let free = places.find_map(|(start, middle)| {
            let place = [(start, middle - 8), (start + width, middle + 8)];
            let is_inside = start >= left
                && start + width <= right
                && middle - 8 >= top
                && middle + 8 <= bottom;
            (is_inside && !taken.iter().any(|&other| overlap(place, other))).then_some(place)
        });
        if let Some(place @ [(start, above), (end, _)]) = free {
            let (edge, anchor, gap) = if start > x {
                (start, HPos::Left, -2)
            } else {
                (end, HPos::Right, 2)
            };
            canvas.path(
                vec![(x, y), (edge + gap, above + 8)],
                colour(point.arm).stroke_width(1),
            )?;
            canvas.text(&point.name, (edge, above + 8), anchor, INK)?;
            taken.push(place);
        }
    }
    Ok(())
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
