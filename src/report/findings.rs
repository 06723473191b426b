//! A run's summaries, grouped and named for the sections of its report.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::document::Table;
use super::figure;
use super::section::flips;
use crate::results::{Against, CellNames, Run, Summary};
use crate::spec::{Axis, Cell, Distractors, Order};

pub struct Findings<'a> {
    pub run: &'a Run,
    pub labels: CellNames,
    /// The cells with any decision. The largest plain workload comes first, and is the one that the
    /// report opens with.
    pub summaries: Vec<&'a Summary>,
    /// The cells for which nothing could be fitted.
    pub unfitted: Vec<&'a Summary>,
    /// Every cell's, by its id.
    pub by_id: &'a [Summary],
}

/// Cells that differ only in some given axes. Never empty.
pub type Group<'a> = Vec<&'a Summary>;

impl<'a> Findings<'a> {
    pub fn new(run: &'a Run, summaries: &'a [Summary]) -> Self {
        let labels = CellNames::new(&run.manifest.cells).against(run.manifest.baseline.as_ref());
        let mut workloads = group(
            summaries.iter().filter(|summary| summary.decisions > 0),
            &labels.competing(),
        );
        workloads.sort_by_key(|workload| {
            let Cell {
                option_order,
                distractors,
                state_tokens,
                ..
            } = workload[0].cell;
            let is_disturbed = option_order != Order::Original || distractors != Distractors::None;
            let size = (workload[0].questions() as usize, state_tokens);
            (
                workload.len() == 1,
                is_disturbed,
                Reverse(size),
                workload[0].cell != workload[0].cell.raw(),
            )
        });
        let unfitted = summaries
            .iter()
            .filter(|summary| summary.fitting.refusal.is_some())
            .collect();
        Self {
            run,
            labels,
            summaries: workloads.concat(),
            unfitted,
            by_id: summaries,
        }
    }

    /// The cells that compete with each other: one group per workload.
    pub fn workloads(&self) -> Vec<Group<'a>> {
        self.groups(&self.labels.competing())
    }

    /// The workloads that differ only in their question count, together.
    pub fn series(&self) -> Vec<Group<'a>> {
        self.groups(&[&self.labels.competing()[..], &[Axis::Questions]].concat())
    }

    /// The workload with the most questions in each of [`Self::series`].
    pub fn largest_workloads(&self) -> Vec<Group<'a>> {
        let workloads = self
            .series()
            .into_iter()
            .map(|series| group(series, &self.labels.competing()));
        workloads
            .filter_map(|workloads| workloads.into_iter().next())
            .collect()
    }

    /// The cells that differ only in their remedies, together, where any has one.
    pub fn remedies(&self) -> Vec<Group<'a>> {
        let mut groups = self.groups(&Axis::remedies());
        groups.retain(|group| {
            group
                .iter()
                .any(|summary| summary.cell != summary.cell.raw())
        });
        groups
    }

    pub fn has_baseline(&self) -> bool {
        self.run.manifest.baseline.is_some()
    }

    /// What sentences call the reference.
    pub fn reference_name(&self) -> &'static str {
        if self.has_baseline() {
            "the baseline"
        } else {
            "independent"
        }
    }

    /// What they call one of a workload's cells.
    pub fn rival_noun(&self) -> &'static str {
        if self.has_baseline() {
            "set-up"
        } else {
            "topology"
        }
    }

    pub fn groups(&self, ignored: &[Axis]) -> Vec<Group<'a>> {
        group(self.summaries.iter().copied(), ignored)
    }

    /// What a chart of `summary`'s workload is about, in enough words to stand alone.
    pub fn subject(&self, summary: &Summary, spread: &[Axis]) -> String {
        let cell = &summary.cell;
        let is_unsaid = |axis: Axis| !self.labels.varies(axis) && !spread.contains(&axis);
        let model = cell.model.rsplit(['/', '\\']).find(|part| !part.is_empty());
        let parts = [
            model.filter(|_| is_unsaid(Axis::Model)).map(String::from),
            cell.questions
                .filter(|_| is_unsaid(Axis::Questions))
                .map(|count| figure::count(count, "question")),
            Some(self.labels.workload_without(cell, spread))
                .filter(|workload| !workload.is_empty()),
            Some(match self.uneven_stops() {
                Some([fewest, most]) => format!("{fewest} to {most} states"),
                None => figure::count(summary.states, "state"),
            }),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// The fewest and the most states of any cell, if cells stopped in different places.
    pub fn uneven_stops(&self) -> Option<[usize; 2]> {
        let manifest = Some(&self.run.manifest).filter(|manifest| !manifest.stopped.is_empty())?;
        let states = || self.run.cell_ids().map(|id| manifest.states_of(id));
        Some([states().min()?, states().max()?]).filter(|[fewest, most]| fewest < most)
    }

    /// A table with a row for each cell that `row` has figures for.
    pub fn table<const N: usize>(
        &self,
        caption: &str,
        figures: [&str; N],
        row: impl Fn(&Summary) -> Option<[String; N]>,
    ) -> Table {
        self.table_with_flips(caption, None, figures, row)
    }

    /// The same, in which the column "Flips" leads to the flips against `against`.
    pub fn table_with_flips<const N: usize>(
        &self,
        caption: &str,
        against: Option<Against>,
        figures: [&str; N],
        row: impl Fn(&Summary) -> Option<[String; N]>,
    ) -> Table {
        let first = if self.has_baseline() {
            "Set-up"
        } else {
            "Topology"
        };
        let mut table = Table::new(caption, &[first, "Workload"], &figures);
        for (summary, figures) in self
            .summaries
            .iter()
            .filter_map(|summary| Some((summary, row(summary)?)))
        {
            let names = [
                self.labels.layout(&summary.cell),
                self.labels.workload(&summary.cell),
            ];
            table.push(
                Some(summary.cell.topology),
                names.into_iter().chain(figures),
            );
            table.link(
                "Flips",
                against.and_then(|against| flips::address(summary, against)),
            );
        }
        table.trimmed()
    }
}

/// Groups cells that are equal on every axis but `ignored`, in the order that they come.
pub fn group<'a>(
    summaries: impl IntoIterator<Item = &'a Summary>,
    ignored: &[Axis],
) -> Vec<Group<'a>> {
    let mut groups = IndexMap::<_, Group>::new();
    for summary in summaries {
        groups
            .entry(Axis::key(&summary.cell, ignored))
            .or_default()
            .push(summary);
    }
    groups.into_values().collect()
}

/// The cell that the workload's others are held against, if it was swept.
pub fn reference<'a>(workload: &[&'a Summary]) -> Option<&'a Summary> {
    workload
        .iter()
        .copied()
        .find(|summary| summary.is_reference)
}
