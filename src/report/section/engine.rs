//! The audit of an engine's server: what its cache and its batching change.

use super::warnings::warn;
use crate::report::document::{Block, Section};
use crate::report::figure::{count, number, or_missing};
use crate::report::findings::Findings;
use crate::results::{CacheUse, Drift, Summary};
use crate::spec::Arm;

/// What a cell changes from `independent`, if that is the server's doing alone.
pub fn cause(arm: Arm) -> Option<&'static str> {
    match arm {
        Arm::Cached => Some("the cache"),
        Arm::Concurrent => Some("batching"),
        _ => None,
    }
}

/// Such as `the cache changed 2 of 180 answers (largest drift 0.036)`, over all of `drifts`. None if
/// there are none.
pub fn effect<'a>(cause: &str, drifts: impl IntoIterator<Item = &'a Drift>) -> Option<String> {
    let drifts = Vec::from_iter(drifts);
    let largest = drifts
        .iter()
        .map(|drift| drift.max_drift)
        .reduce(f64::max)?;
    if largest == 0.0 {
        return Some(format!("{cause} changed nothing"));
    }
    Some(format!(
        "{cause} changed {} of {} (largest drift {})",
        drifts.iter().map(|drift| drift.flips).sum::<usize>(),
        count(drifts.iter().map(|drift| drift.decisions).sum(), "answer"),
        number(largest)
    ))
}

/// What the cache and batching did in `summaries`. None if neither was measured.
pub fn effects(summaries: &[&Summary]) -> Option<String> {
    let of_arm = |arm| {
        let on_arm = summaries
            .iter()
            .filter(|summary| summary.cell.topology == arm);
        let on_arm = on_arm.filter(|summary| !summary.shares_nothing);
        effect(cause(arm)?, on_arm.filter_map(|summary| summary.drift()))
    };
    Some(Vec::from_iter(Arm::all().filter_map(of_arm)).join(", and ")).filter(|all| !all.is_empty())
}

/// A sentence on each cause that the run has measured. None if it has none.
pub fn verdict(study: &Findings) -> Option<String> {
    let recorded = study
        .summaries
        .iter()
        .copied()
        .filter(|summary| summary.cell == summary.cell.inference());
    let summaries = Vec::from_iter(recorded.filter(|_| !study.has_baseline()));
    let references = summaries.iter().filter(|summary| summary.is_reference);
    let noise = effect(
        "Asking again",
        references.filter_map(|summary| summary.noise.as_ref()),
    );
    let noise = noise.map(|noise| format!(" {noise}."));
    Some(format!(
        "On this server, {}.{}",
        effects(&summaries)?,
        noise.unwrap_or_default()
    ))
}

pub fn section(study: &Findings) -> Option<Section> {
    let figures = [
        "Flips",
        "Max drift",
        "Mean drift",
        "Cache",
        "Tokens computed",
    ];
    let table = study.table("", figures, |summary: &Summary| {
        let cache = summary.cache?;
        // The reference's row shows how it differs from itself.
        let drift = if summary.is_reference {
            summary.noise.as_ref()
        } else {
            summary.drift()
        };
        Some([
            or_missing(drift, |drift| {
                format!("{} of {}", drift.flips, drift.decisions)
            }),
            or_missing(drift, |drift| number(drift.max_drift)),
            or_missing(drift, |drift| number(drift.mean.value)),
            cache.name().to_owned(),
            or_missing(summary.speed.as_ref(), |speed| {
                format!("{:.0}", speed.tokens)
            }),
        ])
    });
    let introduction = "independent sends one question at a time with the prefix cache off, and its \
                        row shows what changes when it is asked again. cached sends the same \
                        prompts with the cache on, and concurrent sends them at once with the \
                        cache off, so each differs from independent in one thing. A flip is a \
                        changed answer, and drift is the largest change in a decision's \
                        probabilities. The state of the cache is read from the server's replies.";
    Section::new("Cache and batching", introduction, Block::table(table))
}

pub fn warnings(study: &Findings) -> Vec<String> {
    let cache = |what: &str, found: CacheUse, cure: &str| {
        warn(
            study,
            what,
            |summary| (summary.cache == Some(found)).then(|| found.name().to_owned()),
            cure,
        )
    };
    let mut responders = Vec::from_iter(&study.run.responders);
    responders.sort_by_key(|responder| &responder.named);
    let one_model = responders.windows(2).find(|pair| pair[0].named == pair[1].named).map(|pair| {
        format!(
            "The server answered as {} when asked for {} and for {}, so those cells may be one model.",
            pair[0].named, pair[0].asked, pair[1].asked
        )
    });
    let warnings = [
        warn(
            study,
            "The server left labels out of its list",
            |summary| {
                let unknown = summary.unknown?;
                Some(format!(
                    "in {} of {}, by up to {} in a probability, and {} could be another",
                    unknown.decisions,
                    summary.decisions,
                    number(unknown.largest),
                    count(unknown.in_doubt, "answer")
                ))
            },
            "The figures use an estimate for each, and no gate passes on what they could change.",
        ),
        cache(
            "The cache could not be switched off",
            CacheUse::NotOff,
            "Those answers hold its effect, and those times are flattered; start the server with no prefix cache, or name its engine as the api.",
        ),
        cache(
            "The cache gave nothing",
            CacheUse::NotOn,
            "So its effect was not measured; see that the server has it on, and that the states are longer than one of its blocks.",
        ),
        cache(
            "The states were not fresh",
            CacheUse::NotFresh,
            "The server reused tokens of earlier requests, which flatters those times.",
        ),
        cache(
            "The replies do not say whether the cache was used",
            CacheUse::Unknown,
            "So it may have been on or off in any cell. vLLM says so under --enable-prompt-tokens-details.",
        ),
        one_model,
    ];
    let untested = study.run.untested(&Vec::from_iter(study.run.cell_ids()));
    warnings.into_iter().flatten().chain(untested).collect()
}
