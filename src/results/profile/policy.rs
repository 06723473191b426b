//! Proves when a profile's answers may be acted on, and counts what that would have done.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::calibration::{ActRule, Example, Targets, threshold_among};
use crate::decider::EscalationPolicy;
use crate::decision::{Distribution, Kind, YES};

/// What a rule did with held-out answers: those to one question, or to all that share a threshold.
pub struct RuleOutcome {
    /// The question's hash. None for a shared threshold.
    pub question: Option<String>,
    pub rule: ActRule,
    pub labelled: usize,
    pub acted: usize,
    pub wrong: usize,
    /// The yes/no answers that should be Yes.
    pub true_yes: usize,
    /// Those of them that were acted on as Yes, and as No.
    pub confirmed: usize,
    pub missed: usize,
    /// Whether giving every state the commonest answer would have met the target on errors too.
    pub is_met_by_constant: bool,
}

type Answers<'a> = Vec<(&'a Example, &'a Distribution)>;

/// A rule for each question, or one threshold on errors for all where most questions were asked
/// only once.
pub fn prove(
    answers: Answers,
    targets: Targets,
    candidates: usize,
) -> (EscalationPolicy, Vec<RuleOutcome>) {
    let labelled: Answers = answers
        .into_iter()
        .filter(|(example, _)| example.expected.is_some())
        .collect();
    let mut questions = IndexMap::<&String, Answers>::new();
    labelled.iter().for_each(|&answer| {
        questions
            .entry(&answer.0.question)
            .or_default()
            .push(answer)
    });
    let asked_once = questions
        .values()
        .filter(|answers| answers.len() == 1)
        .count();
    let mut policy = never(targets);
    let mut outcomes = Vec::new();
    if 2 * asked_once > labelled.len() && targets.is_on_errors() {
        let judged = Vec::from_iter(
            labelled
                .iter()
                .filter_map(|(example, answer)| example.judge(answer)),
        );
        policy.threshold =
            threshold_among(&judged, targets.error, candidates).map(|point| point.threshold);
        let rule = ActRule {
            top_from: policy.threshold,
            ..ActRule::default()
        };
        outcomes.push(RuleOutcome::of(None, rule, &labelled, targets));
    } else {
        policy.questions = Some(questions.keys().map(|&question| question.clone()).collect());
        for (question, answers) in questions {
            let rule = ActRule::prove(&answers, targets, candidates);
            policy
                .rules
                .extend((rule != ActRule::default()).then(|| (question.clone(), rule.clone())));
            outcomes.push(RuleOutcome::of(
                Some(question.clone()),
                rule,
                &answers,
                targets,
            ));
        }
    }
    policy.coverage =
        outcomes.iter().map(|outcome| outcome.acted).sum::<usize>() as f64 / labelled.len() as f64;
    (policy, outcomes)
}

/// The policy that escalates every answer.
pub fn never(targets: Targets) -> EscalationPolicy {
    EscalationPolicy {
        target_error: targets.error,
        threshold: None,
        coverage: 0.0,
        questions: None,
        target_misses: targets.misses,
        target_precision: targets.precision,
        rules: BTreeMap::new(),
    }
}

impl RuleOutcome {
    fn of(question: Option<String>, rule: ActRule, answers: &Answers, targets: Targets) -> Self {
        let acted = || answers.iter().filter(|(_, answer)| rule.acts_on(answer));
        let is_true_yes =
            |example: &Example| example.kind == Kind::Noul && example.expected == Some(YES);
        let yes_acted_as = |says_yes| {
            acted()
                .filter(|(example, answer)| {
                    is_true_yes(example) && (answer.selected() == YES) == says_yes
                })
                .count()
        };
        let mut expected = BTreeMap::<_, usize>::new();
        answers.iter().for_each(|(example, _)| {
            *expected
                .entry((example.kind, example.expected))
                .or_default() += 1
        });
        let commonest = expected.into_values().max().unwrap_or(0);
        let is_on_errors = rule.top_from.is_some();
        Self {
            question,
            labelled: answers.len(),
            acted: acted().count(),
            wrong: acted()
                .filter(|(example, answer)| example.expected != Some(answer.selected()))
                .count(),
            true_yes: answers
                .iter()
                .filter(|(example, _)| is_true_yes(example))
                .count(),
            confirmed: yes_acted_as(true),
            missed: yes_acted_as(false),
            is_met_by_constant: is_on_errors
                && (answers.len() - commonest) as f64 <= targets.error * answers.len() as f64,
            rule,
        }
    }
}
