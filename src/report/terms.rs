//! The terms that a report uses, explained under its opening.

use super::document::{Block, Document, Table};
use super::format::markdown;

const TERMS: &[(&str, &str)] = &[
    ("state", "The text or picture that the questions are about."),
    (
        "decision",
        "One question's answer about one state, with a probability for each option.",
    ),
    (
        "topology",
        "A way to share computation between the questions about one state.",
    ),
    (
        "cell",
        "One combination of the values that the spec sweeps.",
    ),
    (
        "workload",
        "What a cell is asked: how many questions, on how long a state, and in what form.",
    ),
    (
        "independent",
        "The topology that gives each question a prompt of its own, and shares nothing.",
    ),
    (
        "tree",
        "The topology that computes the state once, and all the questions in one pass in which none sees another.",
    ),
    (
        "frozen",
        "Like tree, but most of each question's tokens are reused from other states, and not computed.",
    ),
    (
        "recheck",
        "Asking again exactly when the two likeliest options are within a margin of each other.",
    ),
    (
        "chain",
        "The topology that asks the questions in one conversation, so that each sees those before it.",
    ),
    (
        "sheet",
        "A topology that lists numbered questions in one prompt, so that each sees the others.",
    ),
    ("noul", "A yes/no question."),
    (
        "flip",
        "An answer that differs from the reference's answer to the same question.",
    ),
    (
        "drift",
        "The largest change in any of a decision's probabilities.",
    ),
    (
        "budget",
        "The limits that the spec's gate sets, such as the share of answers that may change.",
    ),
    (
        "noise floor",
        "The drift that rounding or a server causes when nothing has leaked.",
    ),
    (
        "JS",
        "Jensen-Shannon divergence: how far apart two distributions are, from 0 to 1 bit.",
    ),
    (
        "label mass",
        "The probability that the model gave to the options at all. Near 0, it was not answering.",
    ),
    (
        "readout",
        "Whether the model answers with an option's name or with its letter.",
    ),
    (
        "pointer",
        "The text after a sheet of questions that says which one to answer.",
    ),
    (
        "near its floor",
        "Hardly more accurate than always giving each question its commonest answer.",
    ),
    (
        "AUROC",
        "The chance that a true case gets a higher probability than a false one. Guessing scores 0.5.",
    ),
    (
        "ECE",
        "Expected calibration error: the mean gap between confidence and accuracy. 0 is perfect.",
    ),
    (
        "NLL",
        "Negative log-likelihood, or log loss, of the expected answers. Lower is better.",
    ),
    (
        "Brier",
        "The mean squared error of the probabilities. Lower is better.",
    ),
    (
        "remedy",
        "A correction of the probabilities: debiasing, calibration, or a probe fitted to a layer.",
    ),
    (
        "p95",
        "The time within which 95% of the requests finish. p50 is the median.",
    ),
];

/// A fold that explains the terms that `document` uses.
pub fn explain(document: &Document) -> Block {
    let text = markdown::render(document);
    let lower = text.to_lowercase();
    let mut table = Table::new("", &["Term", "Meaning"], &[]);
    for &(term, meaning) in TERMS {
        if text.contains(term) || lower.contains(term) {
            table.push(None, [term, meaning].map(str::to_owned));
        }
    }
    Block::Folded {
        summary: "What the terms on this page mean".to_owned(),
        blocks: vec![Block::Table(table)],
    }
}
