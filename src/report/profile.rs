//! What `isolab calibrate` says of the profile that it made.

use std::collections::HashSet;
use std::path::Path;

use super::document::{Block, Table};
use super::figure::{MISSING, count, or_missing, percent};
use super::format::terminal;
use crate::calibration::{units_to_guarantee, yes_answers_needed};
use crate::decider::EscalationPolicy;
use crate::metrics::ALPHA;
use crate::results::CellNames;
use crate::results::profile::{Calibrated, RuleOutcome, Trial};
use crate::spec::{Axis, Cell, Temperature};

pub fn summary(calibrated: &Calibrated, path: &Path) -> String {
    let Calibrated {
        trials,
        refused,
        profile,
        is_fitted,
        ..
    } = calibrated;
    if trials.is_empty() {
        let why = format!(
            "Nothing is fitted, so every verdict is escalate: {}.",
            refused[0].1
        );
        let blocks = Vec::from_iter(
            [Block::Text(why)]
                .into_iter()
                .chain(preparation(calibrated)),
        );
        return terminal::render(&blocks, &format!("profile: {} (no fit)", path.display()));
    }
    let (labels, topology) = (
        count(profile.fitted_on.labels, "labelled decision"),
        profile.fitted_on.prompting.topology,
    );
    let mut blocks = vec![
        Block::Text(format!("Out of fold, on {labels} under {topology}:")),
        scores(trials),
    ];
    blocks.extend(
        refused
            .iter()
            .map(|(cell, why)| Block::Warning(format!("{} is left out: {why}", remedy(cell)))),
    );
    if trials[0].nll > trials[0].floors.nll {
        let outcome = match is_fitted {
            true => "The profile has the one that was asked for all the same.",
            false => {
                "So none is chosen, and every answer will be escalated. Try a larger model, or add \
                 states."
            }
        };
        blocks.push(Block::Warning(format!(
            "No fit does better than the base rates, which need no model. {outcome}"
        )));
    }
    if *is_fitted {
        blocks.extend(escalation(calibrated));
    }
    blocks.extend(preparation(calibrated));
    let chosen = if *is_fitted {
        remedy(&trials[0].cell)
    } else {
        "no fit".to_owned()
    };
    let stop = profile
        .layer
        .map(|layer| format!("; the model stops at layer {layer}"))
        .unwrap_or_default();
    terminal::render(
        &blocks,
        &format!("profile: {} ({chosen}{stop})", path.display()),
    )
}

fn preparation(calibrated: &Calibrated) -> impl Iterator<Item = Block> {
    let profile = &calibrated.profile;
    let frozen = profile.frozen.as_ref().map(|frozen| {
        format!(
            "The profile holds the text of the {} that frozen is prepared on.",
            count(frozen.examples.len(), "state")
        )
    });
    let recheck = profile
        .recheck
        .map(|margin| format!("An answer that leads by {margin} or less is asked again exactly."));
    let hint = calibrated.hint.clone();
    [frozen, recheck, hint]
        .into_iter()
        .flatten()
        .map(Block::Text)
}

fn remedy(cell: &Cell) -> String {
    match CellNames::remedy(cell, &[]) {
        remedy if cell.temperature == Temperature::ONE => remedy,
        remedy => format!(
            "{remedy}, {} {}",
            Axis::Temperature.name(),
            cell.temperature
        ),
    }
}

fn scores(trials: &[Trial]) -> Block {
    let mut table = Table::new(
        "",
        &["Remedy"],
        &["Accuracy", "NLL", "Brier", "ECE", "AUROC"],
    );
    let mut push = |name: String, accuracy: Option<f64>, scores: [Option<f64>; 4]| {
        let scores = scores.map(|score| or_missing(score, |score| format!("{score:.3}")));
        table.push(
            None,
            [name, or_missing(accuracy, percent)]
                .into_iter()
                .chain(scores),
        );
    };
    for trial in trials {
        push(
            remedy(&trial.cell),
            trial.accuracy(),
            [
                Some(trial.nll),
                Some(trial.brier),
                trial.ece(),
                trial.auroc(),
            ],
        );
    }
    let floors = trials[0].floors;
    push(
        "the base rates".to_owned(),
        Some(floors.majority),
        [Some(floors.nll), Some(floors.brier), None, None],
    );
    Block::Table(table.trimmed())
}

fn escalation(calibrated: &Calibrated) -> Vec<Block> {
    let Calibrated {
        outcomes, profile, ..
    } = calibrated;
    let total = |figure: fn(&RuleOutcome) -> usize| outcomes.iter().map(figure).sum::<usize>();
    let (promise, acted) = (promise(&profile.escalation), total(|outcome| outcome.acted));
    if acted == 0 {
        let why = why_none(calibrated);
        return vec![Block::Text(format!(
            "No threshold can promise {promise}, so every answer will be escalated. {why}"
        ))];
    }
    let proven = Vec::from_iter(outcomes.iter().filter(|outcome| outcome.acted > 0));
    let opening = match profile.escalation.threshold {
        Some(shared) => format!("Act at a top probability of {shared:.4} or more, for {promise}."),
        None => {
            format!(
                "{} of {} can be acted on, each for {promise}.",
                proven.len(),
                count(outcomes.len(), "question")
            )
        }
    };
    let mut blocks = vec![Block::Text(format!(
        "{opening} That covered {} of the answers, and {} of those were wrong.",
        percent(profile.escalation.coverage),
        percent(total(|outcome| outcome.wrong) as f64 / acted as f64),
    ))];
    blocks.extend(
        profile
            .escalation
            .threshold
            .is_none()
            .then(|| rules(&proven, calibrated)),
    );
    let true_yes = total(|outcome| outcome.true_yes);
    let (confirmed, missed) = (
        total(|outcome| outcome.confirmed),
        total(|outcome| outcome.missed),
    );
    blocks.extend((true_yes > 0).then(|| {
        let escalated = true_yes - confirmed - missed;
        Block::Text(format!(
            "Of the {true_yes} answers that should be Yes, it acted on {confirmed} as Yes, \
             dismissed {missed} as No, and escalated {escalated}."
        ))
    }));
    let constant = outcomes
        .iter()
        .filter(|outcome| outcome.is_met_by_constant)
        .count();
    blocks.extend((constant > 0).then(|| {
        let place = if profile.escalation.threshold.is_some() {
            String::new()
        } else {
            format!(" on {}", count(constant, "question"))
        };
        Block::Warning(format!(
            "A constant answer meets this target too{place}, so it says nothing of the rare \
             answers there. Give --target-misses or --target-precision, or a lower --target-error."
        ))
    }));
    blocks
}

fn promise(policy: &EscalationPolicy) -> String {
    let misses = policy
        .target_misses
        .map(|misses| format!("at most {} of the Yes answers missed", percent(misses)));
    let precision = policy
        .target_precision
        .map(|precision| format!("a precision of at least {}", percent(precision)));
    let mut parts = Vec::from_iter(misses.into_iter().chain(precision));
    if parts.is_empty() {
        parts.push(format!(
            "an error of at most {}",
            percent(policy.target_error)
        ));
    }
    format!(
        "{} with {} confidence",
        parts.join(" and "),
        percent(1.0 - ALPHA)
    )
}

fn why_none(
    Calibrated {
        profile,
        trials,
        outcomes,
        ..
    }: &Calibrated,
) -> String {
    let policy = &profile.escalation;
    let units =
        HashSet::<_>::from_iter(trials[0].labelled().map(|(example, _)| example.unit)).len();
    let most_yes = outcomes
        .iter()
        .map(|outcome| outcome.true_yes)
        .max()
        .unwrap_or(0);
    let needed = units_to_guarantee(
        policy
            .target_precision
            .map_or(policy.target_error, |least| 1.0 - least),
    );
    let why = match policy
        .target_misses
        .map(|misses| yes_answers_needed(misses, trials.len()))
    {
        Some(needed) if most_yes < needed => {
            format!(
                "That takes {needed} true Yes answers to one question, and the most that any has \
                 is {most_yes}"
            )
        }
        None if units < needed => {
            format!("Even flawless answers need {needed} states, and the run has {units}")
        }
        _ => format!("The surest answers on these {units} states are too few, or wrong too often"),
    };
    let is_on_errors = policy.target_misses.or(policy.target_precision).is_none();
    format!(
        "{why}; add states, or {}.",
        if is_on_errors {
            "raise --target-error"
        } else {
            "ease the target"
        }
    )
}

fn rules(outcomes: &[&RuleOutcome], calibrated: &Calibrated) -> Block {
    let figures = [
        "Act from",
        "Act on Yes from",
        "Act on No below",
        "Acted on",
        "Wrong",
        "Yes answers missed",
    ];
    let mut table = Table::new("", &["Question"], &figures);
    for RuleOutcome {
        question,
        rule,
        labelled,
        acted,
        wrong,
        true_yes,
        missed,
        ..
    } in outcomes
    {
        let id = or_missing(
            question
                .as_ref()
                .and_then(|hash| calibrated.question_ids.get(hash)),
            String::clone,
        );
        let shown =
            |threshold: Option<f64>| or_missing(threshold, |threshold| format!("{threshold:.4}"));
        let mut thresholds = [rule.top_from, rule.yes_from, rule.no_below].map(shown);
        if !rule.option_from.is_empty() {
            thresholds[0] = Vec::from_iter(rule.option_from.iter().copied().map(shown)).join(", ");
        }
        let missed = if *true_yes > 0 {
            format!("{missed} of {true_yes}")
        } else {
            MISSING.to_owned()
        };
        let counts = [format!("{acted} of {labelled}"), wrong.to_string(), missed];
        table.push(None, [id].into_iter().chain(thresholds).chain(counts));
    }
    Block::Table(table.trimmed())
}
