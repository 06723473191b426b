//! The audit of a server: whether its answers change in company by more than they do when asked for
//! twice.

use crate::report::document::{Block, Section};
use crate::report::figure::{count, estimate, factor, number, or_missing, percent, points};
use crate::report::findings::Findings;
use crate::results::{Leak, Summary};

/// The headline and its reasons, for the cell with the strongest sign of a leak. None without an
/// audit.
pub fn verdict(study: &Findings) -> Option<(String, Vec<String>)> {
    let audited = study
        .summaries
        .iter()
        .filter_map(|&summary| Some((summary, summary.audit()?, summary.drift()?)));
    let strength = |leak: &Leak| (leak.is_shown(), leak.rate.value);
    let (summary, leak, drift) = audited.reduce(|best, next| {
        if (strength(next.1), next.2.max_drift) > (strength(best.1), best.2.max_drift) {
            next
        } else {
            best
        }
    })?;
    let noise = summary.noise.as_ref()?;
    let headline = match (leak.is_shown(), drift.max_drift, noise.max_drift) {
        (true, ..) => {
            "The server leaks: its answers change when questions are asked together.".to_owned()
        }
        (_, 0.0, _) => "The server gave exactly the same answers together as alone.".to_owned(),
        (_, moved, 0.0) => {
            format!(
                "The server repeats itself exactly, yet its answers moved by up to {} in company.",
                number(moved)
            )
        }
        (_, moved, repeated) if summary.excuse().is_none() => format!(
            "The server's answers moved by up to {} in company, against {} between repeats.",
            number(moved),
            number(repeated)
        ),
        _ if leak.rate.states < Leak::MIN_STATES => {
            format!(
                "The evidence is too thin to tell a leak from noise: it takes at least {} states.",
                Leak::MIN_STATES
            )
        }
        _ => "No leak is shown: asking together moved the answers about as much as asking twice."
            .to_owned(),
    };
    let reason = format!(
        "With {}, {} of {} changed, with a largest drift of {}. Asked alone a second time, {} \
         changed, with a largest drift of {}. The speedup of asking together is {}.",
        study.labels.cell(&summary.cell),
        drift.flips,
        count(drift.decisions, "answer"),
        number(drift.max_drift),
        noise.flips,
        number(noise.max_drift),
        or_missing(summary.speedup, |speedup| estimate(speedup, factor)),
    );
    Some((headline, vec![reason]))
}

pub fn section(study: &Findings) -> Option<Section> {
    let figures = [
        "Leak",
        "Further in company",
        "Lead, points",
        "Flips together",
        "Flips repeated",
        "Mean drift together",
        "Mean drift repeated",
    ];
    let table = study.table("", figures, |summary: &Summary| {
        let (leak, drift, noise) = (summary.audit()?, summary.drift()?, summary.noise.as_ref()?);
        Some([
            if leak.is_shown() {
                "shown"
            } else {
                "not shown"
            }
            .to_owned(),
            format!("{} of {}", leak.beyond, leak.decisions),
            estimate(leak.rate, points),
            percent(drift.flip_rate.value),
            percent(noise.flip_rate.value),
            number(drift.mean.value),
            number(noise.mean.value),
        ])
    });
    let introduction = "Each question was asked alone twice, and once together with the others. \
                        If the others make no difference, the answer together is no likelier than \
                        the repeat to lie further from the first answer. A leak is shown when it \
                        lies further more often, by more than chance.";
    Section::new("Leak or noise", introduction, Block::table(table))
}
