//! What a fine-tune changed: its answers, their quality, and how much sharing moves them.

use crate::report::document::{Block, Section};
use crate::report::figure::{MISSING, estimate, number, or_missing, percent, points};
use crate::report::findings::Findings;
use crate::results::{Against, Summary};

pub fn section(study: &Findings) -> Option<Section> {
    let figures = [
        "Changed answers",
        "Accuracy",
        "Gained, in points",
        "ECE",
        "NLL",
        "Flips from sharing",
    ];
    let table = study.table("Without the adapter, and with it", figures, |tuned| {
        let base = &study.by_id[study.run.pairing(tuned.id, Against::NoAdapter)?.base.0];
        let changes = tuned.against(Against::NoAdapter)?;
        let both = |figure: fn(&Summary) -> Option<f64>, show: fn(f64) -> String| {
            or_missing(figure(base).zip(figure(tuned)), |(before, after)| {
                format!("{} → {}", show(before), show(after))
            })
        };
        let flip_rate = |summary: &Summary| {
            summary
                .drift()
                .filter(|_| !summary.is_reference)
                .map(|drift| drift.flip_rate.value)
        };
        Some([
            format!("{} of {}", changes.flips, changes.decisions),
            both(
                |summary| Some(summary.quality.as_ref()?.accuracy.value),
                percent,
            ),
            or_missing(changes.loss.as_ref(), |loss| {
                estimate(loss.accuracy.negated(), points)
            }),
            both(|summary| Some(summary.quality.as_ref()?.ece?.value), number),
            both(|summary| summary.quality.as_ref()?.nll, number),
            if study.has_baseline() {
                MISSING.to_owned()
            } else {
                both(flip_rate, percent)
            },
        ])
    });
    let introduction = "Each cell with an adapter is compared with the same cell without one. \
                        Flips from sharing are each side's flip rate against its own independent \
                        prompts, so they show whether the fine-tune leaks more or less.";
    Section::new("Adapters", introduction, Block::table(table))
}
