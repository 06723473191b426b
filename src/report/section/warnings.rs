//! What a reader must know before trusting the figures. Each says what was seen and what to try.

use crate::report::figure::{count, number, or_missing, percent};
use crate::report::findings::Findings;
use crate::results::{Against, Quality, Summary};
use crate::spec::{Arm, Cell, Layer, Probe};

pub fn warnings(study: &Findings) -> Vec<String> {
    let run = study.run;
    let unfinished = (!run.is_finished()).then(|| {
        format!(
            "The journal has {} of {} requests. Run the spec again to resume.",
            run.requests,
            run.manifest.requests()
        )
    });
    // The model's head is not trained for inner layers, and a probe does not use it.
    let uses_head = |cell: &Cell| cell.layer == Layer::Last && cell.probe == Probe::None;
    let mass = |summary: &Summary| {
        (summary.has_low_label_mass() && uses_head(&summary.cell))
            .then(|| or_missing(summary.label_mass, percent))
    };
    let has_reference = study.summaries.iter().any(|summary| summary.is_reference);
    let is_judged = |summary: &Summary| {
        (!has_reference || summary.is_reference) && summary.against(Against::Raw).is_none()
    };
    let biased = |summary: &Summary| {
        let quality = summary
            .quality
            .as_ref()
            .filter(|_| is_judged(summary) && summary.is_biased())?;
        let auroc = number(summary.macro_scores?.auroc?.value);
        Some(format!(
            "AUROC {auroc}, and accuracy {} against {}",
            percent(quality.accuracy.value),
            percent(quality.floors.majority)
        ))
    };
    let too_long = (!run.manifest.too_long.is_empty()).then(|| {
        let states = count(run.manifest.too_long.len(), "drawn state");
        format!(
            "The figures leave out {states} over the model's context. The manifest lists them \
             under too_long."
        )
    });
    let near_floor = |summary: &Summary| {
        let Quality {
            accuracy, floors, ..
        } = summary
            .quality
            .as_ref()
            .filter(|_| is_judged(summary) && summary.is_near_floor())?;
        Some(format!(
            "{} against {}",
            percent(accuracy.value),
            percent(floors.majority)
        ))
    };
    let unlabelled = study
        .summaries
        .first()
        .filter(|opening| opening.quality.is_none())
        .map(|_| {
            "Accuracy is unknown, so this run cannot tell whether the model is guessing. Add \
             expected answers to the rows."
                .to_owned()
        });
    let shard = run
        .manifest
        .shard
        .map(|shard| format!("This is shard {shard} alone. `isolab merge` joins the study."));
    let untimed = run
        .manifest
        .merged
        .as_ref()
        .filter(|merged| !merged.untimed.is_empty())
        .map(|merged| {
            let shards: Vec<String> = merged.untimed.iter().map(usize::to_string).collect();
            let gpu = run
                .manifest
                .backend
                .gpu
                .as_ref()
                .map_or(String::new(), |gpu| format!(" with {gpu}"));
            let (shards, cpu) = (shards.join(", "), &run.manifest.hardware.cpu);
            format!(
                "Times are those of {cpu}{gpu} alone. The shards that ran on other hardware \
                 ({shards}) give answers and no times."
            )
        });
    let apart = run.was_timed_apart().then(|| {
        "Some cells were timed in other sittings than the rest, so compare their speedups and not \
         their latencies. Each speedup is over requests that were timed beside it."
            .to_owned()
    });
    let in_sample = run
        .manifest
        .profile
        .as_ref()
        .filter(|profile| profile.seen_states > 0)
        .map(|profile| {
            format!(
                "The profile was fitted on {} of these {}, which flatters every figure, so no \
                 threshold is given. Judge it on other states.",
                profile.seen_states,
                count(run.manifest.states, "state")
            )
        });
    let swapped = run.changed_model().map(|[one, other]| {
        format!(
            "The server named more than one model ({one} and {other}), so drift may be a change \
             of model. Ask for a fixed version, and run the spec into a new folder."
        )
    });
    let rounded = |summary: &Summary| {
        let is_rounding = !run.manifest.backend.is_exact() && summary.asks_as_reference;
        let limit = run
            .manifest
            .budgets(&run.manifest.gate, &summary.cell)
            .iter()
            .filter_map(|budget| budget.max_drift)
            .reduce(f64::min)?;
        let drift = summary.drift()?.max_drift;
        (is_rounding && drift > limit).then(|| number(drift))
    };
    let unfitted = |summary: &Summary| summary.fitting.refusal.clone();
    let failed = |summary: &Summary| {
        Some(format!(
            "{} of {} ({})",
            summary.failed,
            summary.decisions,
            summary.failure.as_ref()?
        ))
    };
    let warnings = [
        run.damage(),
        unfinished,
        shard,
        too_long,
        untimed,
        apart,
        in_sample,
        swapped,
        describe(
            study,
            &study.unfitted,
            "Nothing was fitted",
            unfitted,
            "Such a cell has no figures.",
        ),
        warn(
            study,
            "Requests failed",
            failed,
            "Their decisions count as wrong, and are left out of drift and latency.",
        ),
        warn(
            study,
            "Rounding alone breaks the budget on max_drift",
            rounded,
            "No question sees another there, but this device is not exact. Use the precision f32 \
             or the device cpu, or raise the budget.",
        ),
        unlabelled,
        warn(
            study,
            "Some questions were not prepared",
            |summary| {
                let missing = summary.decisions - summary.prepared;
                (summary.preparation.is_some()
                    && summary.cell.layout().prepares()
                    && 10 * missing > summary.decisions)
                    .then(|| format!("{missing} of {}", summary.decisions))
            },
            "Only a question that recurs can be prepared, and the others take their full time. Under frozen, raise preparation_states.",
        ),
        warn(
            study,
            "Timed requests had to be sent again",
            |summary| (summary.retried > 0).then(|| summary.retried.to_string()),
            "They are left out of latency, as a second attempt may wait behind the first or find \
             a warm cache.",
        ),
        warn(
            study,
            "The server failed when asked again",
            |summary| {
                (summary.failed_repeats > 0)
                    .then(|| format!("{} of {}", summary.failed_repeats, summary.decisions))
            },
            "Its noise is unknown there, so a leak cannot be told from it.",
        ),
        warn(
            study,
            "Accuracy is near the majority floor",
            near_floor,
            "Low drift from a model that guesses means nothing; try a larger model or another \
             readout.",
        ),
        warn(
            study,
            "The model ranks well but is biased",
            biased,
            "It draws the line between the answers in the wrong place; sweep calibration: platt, \
             or run isolab calibrate.",
        ),
        warn(
            study,
            "The readout failed, with a low label mass,",
            |summary| mass(summary).filter(|_| summary.cell.topology.is_sheet()),
            "The model did not answer the pointer with a label, so this drift is no evidence of \
             leakage; try another pointer or a larger model.",
        ),
        warn(
            study,
            "Label mass is low",
            |summary| mass(summary).filter(|_| !summary.cell.topology.is_sheet()),
            "The model would rather write something other than a label; try another readout or \
             wording.",
        ),
        warn(
            study,
            "Generated answers named no option",
            |summary| {
                (summary.unparsed > 0)
                    .then(|| format!("{} of {}", summary.unparsed, summary.decisions))
            },
            "Each counts as wrong, and as a flip with drift 1.",
        ),
        warn(
            study,
            "Timings are noisy",
            |summary| {
                Some(format!(
                    "spread {}",
                    percent(summary.speed.as_ref().filter(|s| s.is_noisy())?.noise?)
                ))
            },
            if run.manifest.repeat_seconds.is_some() {
                "Close other programs."
            } else {
                "Close other programs, or set repeats: auto."
            },
        ),
        warn(
            study,
            "Tree differs from true independent prompts, so it is no reference,",
            |summary| {
                let drift = summary
                    .drift()
                    .filter(|drift| summary.cell.topology == Arm::TREE && drift.max_drift > 0.0)?;
                (summary.stand_in_states > 0 && summary.asks_as_reference)
                    .then(|| format!("drift {:e}", drift.max_drift))
            },
            "Drift leaves out the states on which it stood in; run again without reference: tree.",
        ),
    ];
    let warnings = warnings.into_iter().flatten();
    warnings.chain(super::engine::warnings(study)).collect()
}

/// Names the first cells for which `seen` has something to say, if any.
pub(super) fn warn(
    study: &Findings,
    what: &str,
    seen: impl Fn(&Summary) -> Option<String>,
    cure: &str,
) -> Option<String> {
    describe(study, &study.summaries, what, seen, cure)
}

fn describe(
    study: &Findings,
    among: &[&Summary],
    what: &str,
    seen: impl Fn(&Summary) -> Option<String>,
    cure: &str,
) -> Option<String> {
    const NAMED: usize = 3;
    let described = |summary: &&Summary| {
        Some(format!(
            "{}: {}",
            study.labels.cell(&summary.cell),
            seen(summary)?
        ))
    };
    let mut cells: Vec<String> = among.iter().filter_map(described).collect();
    let others = cells.split_off(cells.len().min(NAMED)).len();
    cells.extend((others > 0).then(|| format!("and {}", count(others, "more cell"))));
    (!cells.is_empty()).then(|| format!("{what} for {}. {cure}", cells.join("; ")))
}
