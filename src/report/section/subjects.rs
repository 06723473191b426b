//! Which of several models, adapters, wordings or readouts knows most. AUROC decides, since no bias
//! can move it.

use crate::metrics::Estimate;
use crate::report::figure::{estimate, number};
use crate::report::findings::{Findings, Group, reference};
use crate::spec::{Axis, Role};

/// The axes that say what answers, as against what is done with its scores.
fn axes() -> Vec<Axis> {
    Axis::with_roles(&[Role::Subject])
        .into_iter()
        .filter(|axis| !axis.is_set_by_profile())
        .collect()
}

/// The first workload under each subject, with its AUROC, the best first.
fn ranked<'a>(study: &Findings<'a>) -> Vec<(Group<'a>, Estimate)> {
    let workloads = study.workloads();
    let ignored = [axes(), Axis::layout()].concat();
    let key = |workload: &Group| Axis::key(&workload[0].cell, &ignored);
    let first = workloads.first().map(key);
    let scored = workloads
        .into_iter()
        .filter(|workload| Some(key(workload)) == first)
        .filter_map(|workload| {
            let auroc = reference(&workload)
                .unwrap_or(workload[0])
                .macro_scores?
                .auroc?;
            Some((workload, auroc))
        });
    let mut ranked = Vec::from_iter(scored);
    ranked.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
    ranked
}

fn is_apart(better: Estimate, worse: Estimate) -> bool {
    better
        .interval
        .zip(worse.interval)
        .is_some_and(|(better, worse)| better.low > worse.high)
}

/// The workload that the report opens with: the first, unless the same one does clearly better
/// under another subject.
pub fn opening<'a>(study: &Findings<'a>) -> Option<Group<'a>> {
    let first = study.workloads().into_iter().next()?;
    let ranked = ranked(study);
    let own = ranked
        .iter()
        .find(|(workload, _)| workload[0].id == first[0].id)
        .map(|(_, auroc)| *auroc);
    let best = ranked
        .into_iter()
        .next()
        .filter(|(_, best)| own.is_some_and(|own| is_apart(*best, own)));
    Some(best.map_or(first, |(workload, _)| workload))
}

/// A sentence on the best subject, where it clearly outranks another.
pub fn preference(study: &Findings) -> Option<String> {
    let ranked = ranked(study);
    let (best, others) = ranked.split_first()?;
    let (beaten, close): (Vec<_>, Vec<_>) =
        others.iter().partition(|other| is_apart(best.1, other.1));
    let name = |(workload, _): &(Group, Estimate)| {
        let varying = axes().into_iter().filter(|&axis| study.labels.varies(axis));
        Vec::from_iter(varying.filter_map(|axis| axis.phrase(&workload[0].cell))).join(", ")
    };
    let runner_up = beaten.first()?;
    let close = Vec::from_iter(close.into_iter().map(name)).join("; ");
    Some(format!(
        "Prefer {}: it ranks the answers with an AUROC of {}, against {} for {}.{}",
        name(best),
        estimate(best.1, number),
        estimate(runner_up.1, number),
        name(runner_up),
        if close.is_empty() {
            String::new()
        } else {
            format!(" Too close to tell from it: {close}.")
        },
    ))
}
