//! Where the time and the memory go.

use anyhow::Result;

use crate::report::chart::{Heading, phases};
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{bytes, duration, number, or_missing};
use crate::report::findings::Findings;
use crate::results::{Speed, Summary};

pub fn section(study: &Findings) -> Result<Option<Section>> {
    if study
        .summaries
        .iter()
        .all(|summary| summary.speed.is_none())
    {
        return Ok(None);
    }
    if !study.run.manifest.capabilities().has_model {
        return Ok(server(study));
    }
    let mut charts = Vec::new();
    for workload in study.largest_workloads() {
        let bar = |summary: &&Summary| {
            let (arm, name) = (summary.cell.topology, study.labels.layout(&summary.cell));
            Some(phases::Bar {
                arm,
                name,
                phases_ms: summary.speed.as_ref()?.phases_ms,
            })
        };
        let bars: Vec<_> = workload.iter().filter_map(bar).collect();
        if !bars.is_empty() {
            let heading = Heading::new(
                "phases",
                charts.len(),
                "Latency by phase",
                study.subject(workload[0], &[]),
            );
            charts.push(phases::draw(heading, Speed::PHASES, &bars)?);
        }
    }
    let figures = [
        "Cold p50",
        "Cold p95",
        "Cached p50",
        "Tokenize",
        "Encoder",
        "State",
        "Branches",
        "Readout",
    ];
    let times = study.table("Time per request", figures, |summary| {
        let speed = summary.speed.as_ref()?;
        let [tokenize, _, state, branches, readout] = speed.phases_ms.map(duration);
        let encoder = or_missing(Some(speed.phases_ms[1]).filter(|&ms| ms > 0.0), duration);
        let cached = or_missing(speed.cached_p50_ms, duration);
        Some([
            duration(speed.p50_ms),
            duration(speed.p95_ms),
            cached,
            tokenize,
            encoder,
            state,
            branches,
            readout,
        ])
    });
    let memory = if study.run.manifest.backend.is_gpu() {
        "Peak host memory"
    } else {
        "Peak memory"
    };
    let figures = [
        "Timed requests",
        "Decisions per second",
        "Tokens computed",
        "Peak keys and values",
        memory,
    ];
    let work = study.table("Work and memory", figures, |summary| {
        let speed = summary.speed.as_ref()?;
        Some([
            speed.requests.to_string(),
            or_missing(speed.decisions_per_second, number),
            format!("{:.0}", speed.tokens),
            bytes(speed.kv_bytes as f64),
            or_missing(speed.resident_bytes, |resident| bytes(resident as f64)),
        ])
    });
    let mut loads = Table::new(
        "Loading, which is in no latency",
        &["Model"],
        &["Load", "First request", "Weights"],
    );
    for load in &study.run.loads {
        let model = format!("{} in {}", load.weights(), load.precision);
        loads.push(
            None,
            [
                model,
                duration(load.load_ms),
                duration(load.first_request_ms),
                bytes(load.weight_bytes as f64),
            ],
        );
    }
    let introduction = "Cold is the whole request on a fresh state, and is what every speedup \
                        uses. Cached is the same request with the state already computed. Phases \
                        are means of the cold requests.";
    let tables = [times, work, loads].into_iter().flat_map(Block::table);
    Ok(Section::new(
        "Latency",
        introduction,
        Block::charts(charts).into_iter().chain(tables),
    ))
}

/// A client sees no phases, tokens or memory.
fn server(study: &Findings) -> Option<Section> {
    let table = study.table(
        "Time per state",
        ["p50", "p95", "Timed requests", "Decisions per second"],
        |summary| {
            let speed = summary.speed.as_ref()?;
            Some([
                duration(speed.p50_ms),
                duration(speed.p95_ms),
                speed.requests.to_string(),
                or_missing(speed.decisions_per_second, number),
            ])
        },
    );
    let introduction = "Times include the network. Under independent, a state's questions are \
                        asked one after another.";
    Section::new("Latency", introduction, Block::table(table))
}
