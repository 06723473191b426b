//! The opening: which topology to deploy, or why the run cannot say.

use super::{effort, engine, remedies, sensitivity, server, subjects};
use crate::gate::rivals::{DEFAULT_FLIP_RATE, DEFAULT_RARE_FLIP_RATE};
use crate::gate::{Finding, GateVerdict};
use crate::metrics::ALPHA;
use crate::report::document::{Block, Table};
use crate::report::figure::{self, count, factor, or_missing, percent};
use crate::report::findings::{Findings, reference};
use crate::report::recommendation::{Candidate, Ranking, Recommendation, speedup};
use crate::results::{Drift, Quality, Summary};
use crate::spec::Axis;

const NOT_SHOWN_FASTER: &str = "meets the budget but is not shown to be faster than";

/// The headline and the sentences that back it, for the study's first workload.
pub fn answer(study: &Findings) -> (String, Vec<String>) {
    let Some(workload) = subjects::opening(study) else {
        let refusal = study
            .unfitted
            .first()
            .and_then(|summary| summary.fitting.refusal.as_ref());
        let headline = refusal.map_or("Nothing has been measured yet.".to_owned(), |why| {
            format!("Nothing was fitted: {why}.")
        });
        return (headline, Vec::new());
    };
    if let Some(why) = workload[0].failure.as_ref().filter(|_| {
        study
            .summaries
            .iter()
            .all(|all| all.failed == all.decisions)
    }) {
        return (
            format!("Every request failed, the first with: {why}"),
            Vec::new(),
        );
    }
    let judged = reference(&workload).unwrap_or(workload[0]);
    let (mut headline, mut reasons) =
        server::verdict(study).unwrap_or_else(|| recommend(study, &workload));
    if let Some(audit) = engine::verdict(study) {
        reasons.insert(0, std::mem::replace(&mut headline, audit));
    }
    if let Some(quality) = &judged.quality {
        let accuracy = accuracy(study, judged, quality);
        if workload.len() == 1 {
            // One topology is a study of the model, so that is what it answers.
            let floor = match (judged.is_near_floor(), judged.is_biased()) {
                (true, _) => "The model is near its floor. ",
                (_, true) => "The model ranks the answers well, but is biased. ",
                _ => "",
            };
            reasons.clear();
            headline = format!("{floor}{accuracy}");
        } else if !judged.is_near_floor() {
            reasons.push(accuracy);
        } else if reference(&workload).is_none() || !study.run.manifest.capabilities().has_model {
            reasons.push(accuracy);
            headline.push_str(" The model is also near its floor.");
        } else {
            reasons.insert(
                0,
                format!("{accuracy} On drift and speed alone: {headline}"),
            );
            headline = "The model is near its floor, so these results say little about sharing."
                .to_owned();
        }
    }
    // A spec that sweeps remedies or orders asks about those, unless it also has topologies to gate.
    let is_open = study.run.manifest.gate.is_empty() && study.run.manifest.endpoint.is_none();
    if let Some(order) = sensitivity::verdict(study, &workload) {
        match is_open && !judged.is_near_floor() {
            true => reasons.insert(0, std::mem::replace(&mut headline, order)),
            false => reasons.push(order),
        }
    }
    if let Some((remedy, backing)) = remedies::verdict(study, judged) {
        if workload.len() == 1 {
            let displaced = std::mem::replace(&mut headline, remedy);
            reasons.splice(0..0, backing.into_iter().chain([displaced]));
        } else {
            reasons.extend([remedy].into_iter().chain(backing));
        }
    }
    match remedies::steadying(study, judged) {
        Some(steadying) if workload.len() == 1 => {
            reasons.insert(0, std::mem::replace(&mut headline, steadying))
        }
        steadying => reasons.extend(steadying),
    }
    match subjects::preference(study) {
        // With one topology, which of them to use is the study's question.
        Some(preference) if workload.len() == 1 => {
            reasons.insert(0, std::mem::replace(&mut headline, preference))
        }
        preference => reasons.extend(preference),
    }
    if !study.run.is_finished() {
        headline = format!("The run is unfinished. So far: {headline}");
    }
    reasons.push(format!(
        "Measured on {}. Ranges are 90% intervals over states.",
        study.subject(judged, &[])
    ));
    let timed = study
        .summaries
        .iter()
        .filter_map(|summary| summary.speed.as_ref());
    reasons.extend(timed.map(|speed| speed.requests).min().map(|fewest| {
        format!(
            "Each time and speedup rests on at least {}.",
            count(fewest, "timed request")
        )
    }));
    reasons.extend(effort::stopped_early(study));
    let (units, states) = (study.run.units(), study.run.manifest.states);
    let shared = format!(
        "States with one group or the same content count as one, so the {states} count as {units}."
    );
    reasons.extend((units < states).then_some(shared));
    (headline, reasons)
}

fn recommend(study: &Findings, workload: &[&Summary]) -> (String, Vec<String>) {
    if reference(workload).is_none() {
        let cure = match workload
            .iter()
            .any(|summary| summary.cell.image_size.0.is_some())
        {
            true => {
                "Sweep independent at the image_size native, or name a baseline, to measure drift and speedup."
            }
            false => "Add independent to the sweep's topologies to measure drift and speedup.",
        };
        return (
            "There is no reference, so no topology can be recommended.".to_owned(),
            vec![cure.to_owned()],
        );
    }
    if workload.len() == 1 {
        let cure = "Add other topologies to the sweep, such as tree and sheet-batch, to see what \
                    sharing buys.";
        return (
            format!("Only {} was measured.", study.reference_name()),
            vec![cure.to_owned()],
        );
    }
    if let Some(lost) = workload
        .iter()
        .find(|summary| summary.failed == summary.decisions)
    {
        return (
            format!(
                "Every request under {} failed.",
                study.labels.layout(&lost.cell)
            ),
            Vec::new(),
        );
    }
    let gate = &study.run.manifest.gate;
    let ranking = Ranking::new(workload, &study.run.manifest);
    let (base, noun) = (study.reference_name(), study.rival_noun());
    let name = |candidate: &Candidate| study.labels.layout(&candidate.summary.cell);
    let cell = &workload[0].cell;
    let mut at = cell.questions.map_or(String::new(), |questions| {
        format!(" at {}", count(questions, "question"))
    });
    let setting = study.labels.workload_without(cell, &[Axis::Questions]);
    at.extend((!setting.is_empty()).then(|| format!(" ({setting})")));
    let (headline, subject) = match ranking.recommendation() {
        Recommendation::Deploy(best) => {
            let gain = factor(speedup(best.summary));
            let claim = match ranking.tied_with(best).is_empty() {
                true => format!("is the fastest {noun} that meets the budget"),
                false if study.has_baseline() => {
                    "is the simplest of the fastest set-ups that meet the budget".to_owned()
                }
                false => {
                    "is the simplest of the fastest topologies that meet the budget".to_owned()
                }
            };
            (
                format!("{} {claim}: {gain} the speed of {base}{at}.", name(best)),
                Some(best),
            )
        }
        Recommendation::NotShownFaster(best) => (
            format!(
                "{} {NOT_SHOWN_FASTER} {base}{at}; {}.",
                name(best),
                figure::time_more(best.summary)
            ),
            Some(best),
        ),
        Recommendation::TooThin(hope) => {
            let advice = hope.weakest().map(figure::advice).unwrap_or_default();
            let doubt = format!(
                "The evidence is too thin to say whether {} meets the budget",
                name(hope)
            );
            (format!("{doubt}{at}: {advice}."), Some(hope))
        }
        Recommendation::KeepReference
            if workload.iter().all(|summary| summary.speedup.is_none()) =>
        {
            (
                "Nothing was timed, so no topology can be recommended.".to_owned(),
                None,
            )
        }
        Recommendation::KeepReference if ranking.candidates.is_empty() => {
            (format!("No {noun} is faster than {base}{at}."), None)
        }
        Recommendation::KeepReference => (
            format!("No {noun} faster than {base} meets a budget{at}."),
            None,
        ),
    };

    let is_faster = |candidate: &&Candidate| {
        subject.is_none_or(|subject| speedup(candidate.summary) > speedup(subject.summary))
    };
    let passed = subject.filter(|subject| subject.verdict() == Some(GateVerdict::Pass));
    let tied = passed
        .map(|best| ranking.tied_with(best))
        .unwrap_or_default();
    let is_tied = |candidate: &Candidate| {
        tied.iter()
            .any(|other| other.summary.id == candidate.summary.id)
    };
    let faster = ranking
        .candidates
        .iter()
        .take_while(is_faster)
        .filter(|candidate| !is_tied(candidate));
    let mut reasons: Vec<String> = subject
        .iter()
        .map(|subject| evidence(&name(subject), subject, base))
        .collect();
    if let Some(baseline) = reference(workload).filter(|_| study.has_baseline()) {
        reasons.push(format!("The baseline is {}.", whole_setup(study, baseline)));
        let pick = passed.filter(|best| best.is_shown_faster);
        reasons.extend(pick.map(|best| format!("Deploy {}.", whole_setup(study, best.summary))));
    }
    if !tied.is_empty() {
        let others = tied
            .iter()
            .map(|other| format!("{} ({})", name(other), factor(speedup(other.summary))));
        reasons.push(format!(
            "Also within the budget, and too close in speed to rank: {}.",
            Vec::from_iter(others).join(", ")
        ));
    }
    reasons.extend(
        faster
            .take(3)
            .map(|candidate| passed_over(&name(candidate), candidate, base)),
    );
    if ranking.alpha < ALPHA {
        reasons.push(format!(
            "The pick is from {:.0} cells that could pass by luck, so each must meet its budget \
             with {} confidence.",
            ALPHA / ranking.alpha,
            percent(1.0 - ranking.alpha),
        ));
    }
    if gate.is_empty() {
        let budget = percent(DEFAULT_FLIP_RATE);
        let has_rare = workload.iter().any(|summary| {
            summary
                .drift()
                .is_some_and(|drift| drift.rare_flips.is_some())
        });
        let rare = has_rare.then(|| {
            format!(
                ", and of {} among rare answers",
                percent(DEFAULT_RARE_FLIP_RATE)
            )
        });
        let rare = rare.unwrap_or_default();
        reasons.push(format!(
            "The spec has no gate, so every {noun} is held to a flip rate of {budget}{rare}."
        ));
    }
    (headline, reasons)
}

/// Such as `owner/name in int8 under frozen, with recheck 0.05`.
fn whole_setup(study: &Findings, summary: &Summary) -> String {
    let cell = &summary.cell;
    let is_said = |axis: &Axis| {
        let is_named = [Axis::Model, Axis::Precision, Axis::Topology, Axis::Recheck].contains(axis);
        !is_named && !axis.is_at_rest(cell) && study.labels.varies(*axis)
    };
    let others = Axis::setup()
        .into_iter()
        .filter(is_said)
        .filter_map(|axis| axis.phrase(cell));
    let others =
        Vec::from_iter(others.chain(summary.margin().map(|margin| format!("recheck {margin}"))));
    let with = if others.is_empty() {
        String::new()
    } else {
        format!(", with {}", others.join(" and "))
    };
    format!(
        "{} in {} under {}{with}",
        cell.model, cell.precision, cell.topology
    )
}

fn evidence(name: &str, candidate: &Candidate, base: &str) -> String {
    let limits: Vec<String> = candidate
        .findings
        .iter()
        .map(|finding| figure::limit(&finding.limit))
        .collect();
    let speedup = or_missing(candidate.summary.speedup, |speedup| {
        figure::estimate(speedup, factor)
    });
    let changes = candidate.summary.drift().map_or(String::new(), |drift| {
        if let Some(decisions) = drift.identical() {
            return format!(
                " Its answers and {base}'s are {}.",
                figure::identical(decisions)
            );
        }
        let noise = candidate
            .summary
            .noise_floor
            .map(|floor| format!(" (noise floor {})", figure::number(floor)));
        format!(
            " It changed {} of {} on {}, which bounds its flip rate at {} with 95% confidence, \
             and its largest drift was {}{}.",
            drift.flips,
            count(drift.decisions, "answer"),
            count(drift.flip_rate.states, "state"),
            or_missing(drift.flip_rate.interval, |bounds| percent(bounds.high)),
            if drift.max_drift == 0.0 {
                "exactly 0".to_owned()
            } else {
                figure::number(drift.max_drift)
            },
            noise.unwrap_or_default(),
        )
    });
    format!(
        "The budget of {name} is {}, and its speedup is {speedup}.{changes}",
        limits.join(" and ")
    )
}

fn passed_over(name: &str, candidate: &Candidate, base: &str) -> String {
    let against = |finding: &Finding| {
        format!(
            "{} against {}",
            figure::observed(finding),
            figure::limit(&finding.limit)
        )
    };
    let failure = candidate
        .findings
        .iter()
        .find(|finding| finding.verdict == GateVerdict::Fail);
    let why = match (failure, candidate.weakest()) {
        _ if candidate.summary.has_low_label_mass() && failure.is_some() => {
            "fails its readout, with a low label mass".to_owned()
        }
        (Some(failure), _) => format!("breaks its budget, with {}", against(failure)),
        (None, Some(open)) => format!(
            "is undecided, with {}; {}",
            against(open),
            figure::advice(open)
        ),
        (None, None) if candidate.findings.is_empty() => {
            let changed = candidate.summary.drift().map(|drift| {
                format!(
                    ", and changed {} of the answers",
                    percent(drift.flip_rate.value)
                )
            });
            format!("has no budget in the gate{}", changed.unwrap_or_default())
        }
        (None, None) if !candidate.is_shown_faster => {
            format!("is not shown to be faster than {base}")
        }
        (None, None) => "is outrun on the states that it shares with another".to_owned(),
    };
    format!(
        "Faster: {name} reaches {} but {why}.",
        factor(speedup(candidate.summary))
    )
}

fn accuracy(study: &Findings, summary: &Summary, quality: &Quality) -> String {
    let auroc = summary.macro_scores.and_then(|scores| scores.auroc);
    let auroc = auroc.map(|auroc| {
        format!(
            " AUROC is {}, against 0.5.",
            figure::estimate(auroc, figure::number)
        )
    });
    format!(
        "Accuracy with {} is {}, against {} for the commonest answer and {} by chance.{}",
        study.labels.layout(&summary.cell),
        figure::estimate(quality.accuracy, percent),
        percent(quality.floors.majority),
        percent(quality.floors.chance),
        auroc.unwrap_or_default(),
    )
}

/// The recommendation for each workload, when there are several.
pub fn choices(study: &Findings) -> Vec<Block> {
    let mut table = Table::new(
        "The answer for each workload",
        &["Deploy", "Workload", "Note"],
        &["Speedup", "Flip rate"],
    );
    for workload in study.workloads() {
        let Some(reference) = reference(&workload).filter(|_| workload.len() > 1) else {
            continue;
        };
        let ranking = Ranking::new(&workload, &study.run.manifest);
        let (chosen, note) = match ranking.recommendation() {
            Recommendation::Deploy(best) => (best.summary, None),
            Recommendation::NotShownFaster(best) => (
                // One that gives the reference's very answers costs nothing to prefer.
                match best.summary.drift().and_then(Drift::identical) {
                    Some(_) => best.summary,
                    None => reference,
                },
                Some(format!(
                    "{} {NOT_SHOWN_FASTER} {}",
                    study.labels.layout(&best.summary.cell),
                    study.reference_name()
                )),
            ),
            Recommendation::TooThin(hope) => {
                let advice = hope.weakest().map(figure::advice).unwrap_or_default();
                (
                    reference,
                    Some(format!(
                        "{} is undecided: {advice}",
                        study.labels.layout(&hope.summary.cell)
                    )),
                )
            }
            Recommendation::KeepReference => {
                (reference, Some("nothing faster meets a budget".to_owned()))
            }
        };
        let notes: Vec<String> = reference
            .is_near_floor()
            .then(|| "the model is near its floor".to_owned())
            .into_iter()
            .chain(note)
            .collect();
        let cells = [
            study.labels.layout(&chosen.cell),
            study.labels.workload(&chosen.cell),
            notes.join("; "),
            or_missing(chosen.speedup, |speedup| figure::estimate(speedup, factor)),
            or_missing(chosen.drift(), figure::flip_rate),
        ];
        table.push(Some(chosen.cell.topology), cells);
    }
    if table.rows.len() > 1 {
        Block::table(table.trimmed())
    } else {
        Vec::new()
    }
}
