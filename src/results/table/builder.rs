//! Builds a data frame from rows, one typed column at a time. A column's type never depends on its
//! values.

use polars::prelude::*;

use crate::metrics::Estimate;
use crate::results::{Drift, MacroScores};
use crate::spec::{Axis, Cell, ColumnType};

pub struct TableBuilder<'a, R> {
    rows: &'a [R],
    columns: Vec<Column>,
}

impl<'a, R> TableBuilder<'a, R> {
    pub fn new(rows: &'a [R]) -> Self {
        Self {
            rows,
            columns: Vec::new(),
        }
    }

    pub fn number(&mut self, name: &str, value: impl Fn(&'a R) -> Option<f64>) {
        self.columns.push(Column::new(
            name.into(),
            self.rows.iter().map(value).collect::<Vec<_>>(),
        ));
    }

    /// Signed, so that a reader's differences of counts do not wrap around.
    pub fn count(&mut self, name: &str, value: impl Fn(&'a R) -> Option<usize>) {
        self.integer(name, |row| value(row).map(|count| count as i64));
    }

    pub fn integer(&mut self, name: &str, value: impl Fn(&'a R) -> Option<i64>) {
        self.columns.push(Column::new(
            name.into(),
            self.rows.iter().map(value).collect::<Vec<_>>(),
        ));
    }

    pub fn flag(&mut self, name: &str, value: impl Fn(&'a R) -> Option<bool>) {
        self.columns.push(Column::new(
            name.into(),
            self.rows.iter().map(value).collect::<Vec<_>>(),
        ));
    }

    pub fn text<T: AsRef<str>>(&mut self, name: &str, value: impl Fn(&'a R) -> Option<T>) {
        let mut builder = StringChunkedBuilder::new(name.into(), self.rows.len());
        self.rows
            .iter()
            .for_each(|row| builder.append_option(value(row)));
        self.columns.push(builder.finish().into_column());
    }

    pub fn numbers(&mut self, name: &str, values: impl Fn(&'a R) -> Option<&'a [f64]>) {
        let size = self.rows.len();
        let mut builder = ListPrimitiveChunkedBuilder::<Float64Type>::new(
            name.into(),
            size,
            size,
            DataType::Float64,
        );
        self.rows
            .iter()
            .for_each(|row| builder.append_opt_slice(values(row)));
        self.columns.push(builder.finish().into_column());
    }

    pub fn counts(&mut self, name: &str, values: impl Fn(&'a R) -> Vec<usize>) {
        let size = self.rows.len();
        let mut builder =
            ListPrimitiveChunkedBuilder::<Int64Type>::new(name.into(), size, size, DataType::Int64);
        self.rows.iter().for_each(|row| {
            builder.append_values_iter(values(row).into_iter().map(|count| count as i64))
        });
        self.columns.push(builder.finish().into_column());
    }

    /// `macro_f1`, `balanced_accuracy` and `auroc`, with their intervals.
    pub fn macro_scores(&mut self, prefix: &str, scores: impl Fn(&'a R) -> Option<MacroScores>) {
        self.estimate(&format!("{prefix}macro_f1"), |row| Some(scores(row)?.f1));
        self.estimate(&format!("{prefix}balanced_accuracy"), |row| {
            Some(scores(row)?.balanced_accuracy)
        });
        self.estimate(&format!("{prefix}auroc"), |row| scores(row)?.auroc);
    }

    pub fn texts(&mut self, name: &str, values: impl Fn(&'a R) -> &'a [String]) {
        let mut builder =
            ListStringChunkedBuilder::new(name.into(), self.rows.len(), self.rows.len());
        self.rows
            .iter()
            .for_each(|row| builder.append_values_iter(values(row).iter().map(String::as_str)));
        self.columns.push(builder.finish().into_column());
    }

    /// `name`, `name_low` and `name_high`.
    pub fn estimate(&mut self, name: &str, estimate: impl Fn(&'a R) -> Option<Estimate>) {
        self.number(name, |row| Some(estimate(row)?.value));
        self.number(&format!("{name}_low"), |row| {
            Some(estimate(row)?.interval?.low)
        });
        self.number(&format!("{name}_high"), |row| {
            Some(estimate(row)?.interval?.high)
        });
    }

    /// One column per axis of the sweep.
    pub fn axes(&mut self, cell: impl Fn(&'a R) -> &'a Cell) {
        for &axis in Axis::ALL {
            let value = |row| axis.json(cell(row));
            match axis.declaration().column() {
                ColumnType::Count => {
                    self.count(axis.name(), |row| Some(value(row).as_u64()? as usize))
                }
                ColumnType::Number => self.number(axis.name(), |row| value(row).as_f64()),
                ColumnType::Text => self.text(axis.name(), |row| axis.of(cell(row))),
            }
        }
    }

    /// The columns that every comparison has.
    pub fn drift(&mut self, prefix: &str, drift: impl Fn(&'a R) -> Option<&'a Drift>) {
        self.count(&format!("{prefix}flips"), |row| Some(drift(row)?.flips));
        self.estimate(&format!("{prefix}flip_rate"), |row| {
            Some(drift(row)?.flip_rate)
        });
        self.number(&format!("{prefix}max_drift"), |row| {
            Some(drift(row)?.max_drift)
        });
        self.estimate(&format!("{prefix}drift_mean"), |row| Some(drift(row)?.mean));
        self.estimate(&format!("{prefix}js_bits_mean"), |row| {
            Some(drift(row)?.js_bits)
        });
    }

    /// The further columns of a table's main comparison.
    pub fn drift_details(&mut self, drift: impl Fn(&'a R) -> Option<&'a Drift>) {
        self.count("paired_states", |row| Some(drift(row)?.flip_rate.states));
        self.count("paired_decisions", |row| Some(drift(row)?.decisions));
        self.count("rare_decisions", |row| {
            Some(
                drift(row)?
                    .rare_flips
                    .as_ref()
                    .map_or(0, |rare| rare.decisions),
            )
        });
        self.estimate("rare_flip_rate", |row| {
            Some(drift(row)?.rare_flips.as_ref()?.rate)
        });
        self.number("flip_margin_p50", |row| drift(row)?.flip_margin);
        self.number("score_drift_mean", |row| drift(row)?.score);
        self.count("right_to_wrong", |row| {
            Some(drift(row)?.loss.as_ref()?.right_to_wrong)
        });
        self.count("wrong_to_right", |row| {
            Some(drift(row)?.loss.as_ref()?.wrong_to_right)
        });
        self.estimate("accuracy_loss", |row| {
            Some(drift(row)?.loss.as_ref()?.accuracy)
        });
    }

    pub fn finish(self) -> PolarsResult<DataFrame> {
        DataFrame::new(self.rows.len(), self.columns)
    }
}
