//! Budgets given on the command line, in place of the spec's gate.

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

use crate::spec::{Budget, Gate, Gated};

#[derive(clap::Args)]
pub struct Budgets {
    /// Use this limit in place of the spec's gate, such as `sheet.flip_rate=0.05`, `all.recall=0.5`
    /// or, for one question, `tree.joy.recall=0.5`. It may be repeated
    #[arg(long, value_name = "TOPOLOGY[.QUESTION].KEY=LIMIT", value_parser = parse)]
    budget: Vec<(Gated, Budget)>,
}

impl Budgets {
    /// From texts such as `tree.max_drift=0`.
    pub fn parse(limits: &[String]) -> Result<Self> {
        let one = |limit: &String| parse(limit).with_context(|| format!("the budget {limit}"));
        let budget = limits.iter().map(one).collect::<Result<_>>()?;
        Ok(Self { budget })
    }

    /// The limits that were given, or `gate` if none was.
    pub fn or(&self, gate: &Gate) -> Gate {
        let mut given = IndexMap::<_, Budget>::new();
        for (gated, budget) in &self.budget {
            let joined = given
                .entry((*gated, &budget.question))
                .or_insert_with(|| budget.clone());
            budget
                .metrics()
                .for_each(|(metric, limit)| joined.set(metric, Some(limit)));
        }
        if given.is_empty() {
            gate.clone()
        } else {
            given
                .into_iter()
                .map(|((gated, _), one)| (gated, one))
                .collect()
        }
    }

    /// The same for a comparison. A spec's speedup is over `independent`, and no demand to outrun
    /// an earlier run.
    pub fn between_runs(&self, gate: &Gate) -> Gate {
        let inherited = gate.budgets().map(|(gated, budget)| {
            (
                gated,
                Budget {
                    speedup: None,
                    ..budget.clone()
                },
            )
        });
        self.or(&inherited
            .filter(|(_, budget)| budget.metrics().next().is_some())
            .collect())
    }
}

fn parse(text: &str) -> Result<(Gated, Budget)> {
    const FORM: &str = "write it like tree.max_drift=0";
    let (key, value) = text.rsplit_once('=').context(FORM)?;
    let (gated, key) = key.split_once('.').context(FORM)?;
    let gated = Gated::try_from(gated.to_owned()).map_err(anyhow::Error::msg)?;
    // A question's id may hold dots of its own.
    let (question, metric) = key
        .rsplit_once('.')
        .map_or((None, key), |(id, metric)| (Some(id.to_owned()), metric));
    let mut budget = Budget {
        question,
        ..Budget::default()
    };
    budget.set(
        metric.parse()?,
        Some(value.parse().context("the limit is no number")?),
    );
    match budget.fault() {
        Some((_, why)) => bail!(why),
        None => Ok((gated, budget)),
    }
}
