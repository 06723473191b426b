//! How latency and flips grow with the number of questions, and where sharing starts to pay.

use anyhow::Result;

use crate::report::chart::Heading;
use crate::report::chart::curves::{self, Curve, Point};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{estimate, factor};
use crate::report::findings::{Findings, Group, group};
use crate::results::Summary;
use crate::spec::Axis;

pub fn section(study: &Findings) -> Result<Option<Section>> {
    let mut charts = Vec::new();
    let mut table = Table::new(
        "Where sharing starts to pay",
        &["Topology", "Workload"],
        &["From", "Speedup there"],
    );
    for (index, series) in study.series().into_iter().enumerate() {
        let subject = || study.subject(series[0], &[Axis::Questions]);
        let mut lines = group(series.iter().copied(), &[Axis::Questions]);
        lines
            .iter_mut()
            .for_each(|line| line.sort_by(|a, b| a.questions().total_cmp(&b.questions())));

        let latencies = curves_of(study, &lines, |summary| {
            Some(Point {
                x: summary.questions(),
                y: summary.speed.as_ref()?.p50_ms,
                bounds: None,
            })
        });
        if !latencies.is_empty() {
            let heading = Heading::new("latency", index, "Latency by question count", subject());
            charts.push(curves::latency(heading, &latencies)?);
        }
        let flips = curves_of(study, &lines, |summary| {
            let rate = summary.drift()?.flip_rate;
            Some(Point {
                x: summary.questions(),
                y: rate.value,
                bounds: rate.interval,
            })
        });
        if !flips.is_empty() {
            charts.push(curves::flips(
                Heading::new("flips", index, "Flips by question count", subject()),
                &flips,
            )?);
        }
        for line in lines.iter().filter(|line| !line[0].is_reference) {
            let (cell, Some(figures)) = (&line[0].cell, break_even(line)) else {
                continue;
            };
            let names = [
                study.labels.layout(cell),
                study.labels.workload_without(cell, &[Axis::Questions]),
            ];
            table.push(Some(cell.topology), names.into_iter().chain(figures));
        }
    }
    let introduction = "Sharing saves the state's prefill, so it gains with each further \
                        question. A topology pays from the smallest swept count at which its \
                        speedup's lower bound is above 1 and stays so.";
    Ok(Section::new(
        "Scaling",
        introduction,
        Block::charts(charts)
            .into_iter()
            .chain(Block::table(table.trimmed())),
    ))
}

fn curves_of(
    study: &Findings,
    lines: &[Group],
    point: fn(&Summary) -> Option<Point>,
) -> Vec<Curve> {
    let curves = lines.iter().map(|line| Curve {
        arm: line[0].cell.topology,
        name: study.labels.layout(&line[0].cell),
        points: line.iter().filter_map(|summary| point(summary)).collect(),
    });
    let curves: Vec<Curve> = curves.filter(|curve| !curve.points.is_empty()).collect();
    // One question count shows no growth.
    if curves.iter().any(|curve| curve.points.len() > 1) {
        curves
    } else {
        Vec::new()
    }
}

/// The count from which a line pays, and its speedup there. None unless several counts have a
/// speedup.
fn break_even(line: &[&Summary]) -> Option<[String; 2]> {
    let timed: Vec<_> = line
        .iter()
        .filter_map(|summary| Some((summary.questions(), summary.speedup?)))
        .collect();
    let paying = timed
        .iter()
        .rev()
        .take_while(|(_, speedup)| speedup.interval.is_some_and(|bounds| bounds.low > 1.0));
    (timed.len() > 1).then(|| match paying.last() {
        Some(&(1.0, speedup)) => ["1 question".to_owned(), estimate(speedup, factor)],
        Some(&(questions, speedup)) => [
            format!("{questions:.0} questions"),
            estimate(speedup, factor),
        ],
        None => ["not shown to pay".to_owned(), String::new()],
    })
}
