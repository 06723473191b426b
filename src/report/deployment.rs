//! The part of a comparison that holds an engine's server against a local model: how far the two
//! are apart, and whether the weights, the cache or the batching is the cause.

use super::document::{Block, Section, Table};
use super::figure::{duration, estimate, number, or_missing, percent};
use super::findings::Findings;
use super::section::engine::{cause, effect, effects, warnings};
use crate::engine::Precision;
use crate::results::{CellNames, Comparison, Drift, Run, Summary};
use crate::spec::{Arm, Axis};

pub struct Audit<'a> {
    server: &'a Run,
    local: &'a Run,
    /// The server's run is the candidate here, whichever way round the user gave them.
    comparison: Comparison<'a>,
    summaries: Vec<Summary>,
}

impl<'a> Audit<'a> {
    /// None unless one run is of an engine's server, and the other of a local model.
    pub fn of(given: &Comparison<'a>) -> Option<Self> {
        let runs = [given.baseline, given.candidate];
        let server = runs.into_iter().find(|run| run.manifest.api.is_engine())?;
        let local = runs
            .into_iter()
            .find(|run| run.manifest.endpoint.is_none())?;
        Some(Self {
            server,
            local,
            comparison: Comparison::new(local, server, given.by_id),
            summaries: server.summaries(),
        })
    }

    /// What the two runs differ in besides the engine, if anything. It would pass for its doing.
    fn other_difference(&self) -> Option<&'static str> {
        let [server, local] = [self.server, self.local].map(|run| &run.manifest);
        self.comparison.differences.iter().find_map(|difference| {
            let sides = [
                (server, difference.cell),
                (local, self.local.cell(difference.partner)),
            ];
            let mut axes = Axis::remedies()
                .into_iter()
                .chain([Axis::Readout, Axis::Temperature]);
            let axis = axes.find(|axis| axis.of(sides[0].1) != axis.of(sides[1].1));
            let wordings = sides
                .map(|(manifest, cell)| manifest.grounds.as_ref()?.wordings.get(&cell.wording));
            let templates =
                sides.map(|(manifest, cell)| Some(&manifest.model_of(cell)?.fingerprint.template));
            let profiles = sides.map(|(manifest, _)| manifest.profile.is_some());
            let others = [
                (
                    wordings[0].zip(wordings[1]).is_some_and(|(a, b)| a != b),
                    "wording",
                ),
                (templates[0] != templates[1], "chat template"),
                (profiles.contains(&true), "profile"),
            ];
            axis.map(Axis::name).or(others
                .into_iter()
                .find_map(|(differs, what)| differs.then_some(what)))
        })
    }

    /// How far each `independent` cell is from the local model, where the engine alone is the cause.
    fn references(&self) -> impl Iterator<Item = (&Summary, &Drift)> {
        let is_fair = self.other_difference().is_none();
        let differences = self.comparison.differences.iter().filter(move |_| is_fair);
        differences.filter_map(|difference| {
            let summary = &self.summaries[self.server.find(difference.cell)?.0];
            (summary.cell.topology == Arm::INDEPENDENT).then_some((summary, &difference.drift))
        })
    }

    /// None without an `independent` cell, since the causes cannot then be told apart.
    pub fn headline(&self) -> Option<String> {
        let drifts = self.references().map(|(_, drift)| drift);
        let weights = effect("the server's weights and arithmetic", drifts)?;
        let others = effects(&Vec::from_iter(&self.summaries))
            .filter(|_| self.server.manifest.baseline.is_none());
        let others = others.map(|others| format!(" On top of that, {others}."));
        let precision = self
            .local
            .cell(self.comparison.differences[0].partner)
            .precision;
        let local = match precision {
            Precision::Native => "from its packed file".to_owned(),
            named => format!("in {named}"),
        };
        Some(format!(
            "Against the local model {local}, {weights}.{}",
            others.unwrap_or_default()
        ))
    }

    pub fn warnings(&self) -> Vec<String> {
        let unfair = self.other_difference().map(|what| {
            format!("The runs also differ in their {what}, so what the server's weights changed cannot be told apart.")
        });
        unfair
            .into_iter()
            .chain(warnings(&Findings::new(self.server, &self.summaries)))
            .collect()
    }

    pub fn causes(&self) -> Table {
        let figures = ["Flips", "Flip rate", "Max drift", "Mean drift"];
        let mut table = Table::new(
            "Each cause apart",
            &["Cause", "Cell", "Held against"],
            &figures,
        );
        let names = CellNames::new(&self.server.manifest.cells);
        let mut row = |cause: &str, summary: &Summary, against: &str, drift: &Drift| {
            let cells = [
                cause.to_owned(),
                names.cell(&summary.cell),
                against.to_owned(),
                format!("{} of {}", drift.flips, drift.decisions),
                estimate(drift.flip_rate, percent),
                number(drift.max_drift),
                number(drift.mean.value),
            ];
            table.push(Some(summary.cell.topology), cells);
        };
        for (summary, drift) in self.references() {
            row("weights and arithmetic", summary, "the local model", drift);
            summary
                .noise
                .iter()
                .for_each(|noise| row("asking again", summary, "itself", noise));
        }
        for summary in self
            .summaries
            .iter()
            .filter(|summary| self.server.manifest.baseline.is_none() && !summary.shares_nothing)
        {
            if let Some((cause, drift)) = cause(summary.cell.topology).zip(summary.drift()) {
                row(cause, summary, "independent", drift);
            }
        }
        table
    }

    fn latencies(&self) -> Table {
        let figures = ["Server", "Local", "Timed requests"];
        let mut table = Table::new("Median time for a state", &["Cell", "Local cell"], &figures);
        let [names, local_names] =
            [self.server, self.local].map(|run| CellNames::new(&run.manifest.cells));
        for difference in &self.comparison.differences {
            let speed = self
                .server
                .find(difference.cell)
                .and_then(|id| self.summaries[id.0].speed.as_ref());
            let Some(speed) = speed else {
                continue;
            };
            let local = self.local.summary(difference.partner);
            let cells = [
                names.cell(difference.cell),
                local_names.cell(&local.cell),
                duration(speed.p50_ms),
                or_missing(local.speed.as_ref(), |speed| duration(speed.p50_ms)),
                format!(
                    "{} and {}",
                    speed.requests,
                    local.speed.map_or(0, |speed| speed.requests)
                ),
            ];
            table.push(Some(difference.cell.topology), cells);
        }
        table
    }

    pub fn section(&self) -> Option<Section> {
        Section::new(
            "Where the difference comes from",
            "With its cache off and one question at a time, the server differs from the local model \
             only in its weights, which may be quantised, and in its arithmetic. The cache and \
             batching are each held against that. A flip is a changed answer, and drift is the \
             largest change in a decision's probabilities. The causes do not add up, since one can \
             undo another's flip; the next section has the totals.",
            [self.causes(), self.latencies()]
                .into_iter()
                .flat_map(Block::table),
        )
    }
}
