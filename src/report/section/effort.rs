//! Where each cell stopped, and how far its times were repeated.

use crate::gate::Observations;
use crate::metrics::ALPHA;
use crate::report::document::{Block, Section, Table};
use crate::report::figure::{self, count, factor, or_missing, percent};
use crate::report::findings::Findings;
use crate::results::{Repeating, Summary};
use crate::spec::Stop;

/// A sentence for the report's opening, if any cell stopped early.
pub fn stopped_early(study: &Findings) -> Option<String> {
    let manifest = &study.run.manifest;
    let states = || manifest.stopped.values().map(|stopped| stopped.states);
    let (first, last) = (states().min()?, states().max()?);
    let range = if first == last {
        first.to_string()
    } else {
        format!("{first} to {last}")
    };
    let (stopped, cells) = (manifest.stopped.len(), count(manifest.cells.len(), "cell"));
    let uneven = if study.uneven_stops().is_none() {
        ""
    } else {
        " Their accuracies are over different states, so compare them by the loss of accuracy, \
         which is paired."
    };
    let unused = if study.run.has_rows_past_stops {
        " The journal holds more, which stop: never would count."
    } else {
        ""
    };
    Some(format!(
        "Under stop: settled, {stopped} of {cells} stopped after {range} of {} \
         states.{uneven}{unused}",
        manifest.states
    ))
}

pub fn stops(study: &Findings) -> Option<Section> {
    if study.run.manifest.stop == Stop::Never || study.run.manifest.shard.is_some() {
        return None;
    }
    let mut table = Table::new("", &["Cell", "States", "Why it ended"], &[]);
    for summary in &study.summaries {
        let cells = [
            study.labels.cell(&summary.cell),
            summary.states.to_string(),
            why(study, summary),
        ];
        table.push(Some(summary.cell.topology), cells);
    }
    let introduction = "A cell stops once all its limits are decided. The bounds hold wherever it \
                        stops, but the figure that stopped it tends to lie further from the limit \
                        than the truth does. To add the other states, run the spec with --set \
                        stop=never.";
    Section::new("Stopping", introduction, Block::table(table))
}

fn why(study: &Findings, summary: &Summary) -> String {
    let manifest = &study.run.manifest;
    let Some(stopped) = manifest.stopped.get(&summary.id) else {
        let mut alike = manifest.cells.iter().filter(|cell| {
            (cell.weights(), cell.precision) == (summary.cell.weights(), summary.cell.precision)
        });
        return if summary.states < manifest.states {
            "The run is unfinished."
        } else if alike.any(|cell| cell.is_fitted()) {
            "It reached the last state, since a fit takes them all."
        } else {
            "It reached the last state."
        }
        .to_owned();
    };
    if stopped.limits.is_empty() {
        return "Every cell that is compared with it had stopped.".to_owned();
    }
    let findings = Observations::from(summary)
        .judge(&stopped.limits, ALPHA)
        .into_iter()
        .map(|finding| {
            format!(
                "{}: {}, with {}.",
                figure::limit(&finding.limit),
                finding.verdict.name(),
                figure::observed(&finding)
            )
        });
    Vec::from_iter(findings).join(" ")
}

pub fn repeats(study: &Findings) -> Option<Section> {
    let seconds = study.run.manifest.repeat_seconds?;
    let reach = percent(Repeating::REACH);
    let mut table = Table::new("", &["Cell", "Outcome"], &["Timed requests", "Speedup"]);
    for (id, standing) in study.run.repeating() {
        let summary = &study.by_id[id.0];
        let outcome = match standing {
            Repeating::Known => format!("Known to {reach}."),
            Repeating::NeedsStates => format!(
                "More repeats would not help; {}.",
                figure::time_more(summary)
            ),
            Repeating::Exhausted => "The time or the rounds ran out; raise the seconds, or close \
                                     other programs."
                .to_owned(),
            Repeating::Open(_) => "Still open; run the spec again.".to_owned(),
        };
        let speedup = if summary.is_reference {
            summary.remedy_speedup
        } else {
            summary.speedup
        };
        let cells = [
            study.labels.cell(&summary.cell),
            outcome,
            or_missing(summary.speed.as_ref(), |speed| speed.requests.to_string()),
            or_missing(speedup, |speedup| figure::estimate(speedup, factor)),
        ];
        table.push(Some(summary.cell.topology), cells);
    }
    let introduction = format!(
        "Timed requests were repeated until each speedup was known to {reach}, for at most \
         {seconds} s a model."
    );
    Section::new("Repeats", &introduction, Block::table(table))
}
