//! `summary.csv` and `summary.parquet`: one row per cell.

use polars::prelude::{DataFrame, PolarsResult};

use super::builder::TableBuilder;
use crate::results::{Against, Speed, Summary};

pub fn frame(rows: &[&Summary]) -> PolarsResult<DataFrame> {
    let mut table = TableBuilder::new(rows);
    table.axes(|row| &row.cell);
    table.count("states", |row| Some(row.states));
    table.count("decisions", |row| Some(row.decisions));

    table.drift("", |row| row.drift());
    table.drift_details(|row| row.drift());
    table.flag("identical", |row| Some(row.drift()?.identical().is_some()));
    table.number("noise_floor", |row| row.noise_floor);
    table.estimate("noise_flip_rate", |row| Some(row.noise.as_ref()?.flip_rate));
    table.estimate("leak_rate", |row| Some(row.audit()?.rate));
    table.flag("leaks", |row| Some(row.audit()?.is_shown()));
    table.text("cache", |row| Some(row.cache?.name()));
    table.number("unknown_max", |row| Some(row.unknown?.largest));
    table.count("stand_in_states", |row| Some(row.stand_in_states));

    table.count("prepared", |row| Some(row.prepared));
    table.number("preparation_ms", |row| Some(row.preparation.as_ref()?.ms));
    table.count("preparation_bytes", |row| {
        Some(row.preparation.as_ref()?.bytes)
    });
    table.number("recheck_margin", |row| row.margin());
    table.count("rechecked", |row| Some(row.rechecked));

    table.count("labelled", |row| {
        Some(row.quality.as_ref().map_or(0, |quality| quality.labelled))
    });
    table.estimate("accuracy", |row| Some(row.quality.as_ref()?.accuracy));
    table.number("chance_floor", |row| {
        Some(row.quality.as_ref()?.floors.chance)
    });
    table.number("majority_floor", |row| {
        Some(row.quality.as_ref()?.floors.majority)
    });
    table.macro_scores("", |row| row.macro_scores);
    table.estimate("ece", |row| row.quality.as_ref()?.ece);
    table.number("ece_floor", |row| row.quality.as_ref()?.ece_floor);
    table.number("brier", |row| row.quality.as_ref()?.brier);
    table.number("brier_floor", |row| {
        Some(row.quality.as_ref()?.floors.brier)
    });
    table.number("nll", |row| row.quality.as_ref()?.nll);
    table.number("nll_floor", |row| Some(row.quality.as_ref()?.floors.nll));
    table.number("ordinal_mae", |row| {
        Some(row.quality.as_ref()?.levels.as_ref()?.mean.value)
    });
    table.estimate("mae", |row| {
        Some(row.quality.as_ref()?.levels.as_ref()?.selected)
    });
    table.number("mae_floor", |row| {
        Some(row.quality.as_ref()?.levels.as_ref()?.floor)
    });
    table.number("label_mass_mean", |row| row.label_mass);
    table.count("unparsed", |row| Some(row.unparsed));
    table.count("failed", |row| Some(row.failed));
    table.number("threshold", |row| {
        Some(row.escalation.as_ref()?.threshold?.threshold)
    });
    table.number("threshold_coverage", |row| {
        Some(row.escalation.as_ref()?.threshold?.coverage)
    });
    table.number("threshold_error", |row| {
        Some(row.escalation.as_ref()?.threshold?.risk)
    });

    table.count("timed_requests", |row| {
        Some(row.speed.as_ref().map_or(0, |speed| speed.requests))
    });
    table.number("latency_ms_p50", |row| Some(row.speed.as_ref()?.p50_ms));
    table.number("latency_ms_p95", |row| Some(row.speed.as_ref()?.p95_ms));
    table.number("cached_latency_ms_p50", |row| {
        row.speed.as_ref()?.cached_p50_ms
    });
    table.estimate("speedup", |row| row.speedup);
    table.number("decisions_per_second", |row| {
        row.speed.as_ref()?.decisions_per_second
    });
    table.number("tokens_mean", |row| Some(row.speed.as_ref()?.tokens));
    for (index, phase) in Speed::PHASES.iter().enumerate() {
        table.number(&format!("{phase}_ms_mean"), |row| {
            Some(row.speed.as_ref()?.phases_ms[index])
        });
    }
    table.count("kv_bytes_max", |row| Some(row.speed.as_ref()?.kv_bytes));
    table.count("resident_bytes_max", |row| {
        Some(row.speed.as_ref()?.resident_bytes? as usize)
    });
    table.number("timing_noise", |row| row.speed.as_ref()?.noise);

    table.drift("wording_", |row| row.wording_drift.as_ref());
    for against in Against::ALL
        .into_iter()
        .filter(|&against| against != Against::Reference)
    {
        table.drift(against.prefix(), |row| row.against(against));
    }
    table.estimate("remedy_accuracy_loss", |row| {
        Some(row.against(Against::Raw)?.loss.as_ref()?.accuracy)
    });
    table.estimate("adapter_accuracy_loss", |row| {
        Some(row.against(Against::NoAdapter)?.loss.as_ref()?.accuracy)
    });
    table.estimate("remedy_speedup", |row| row.remedy_speedup);
    table.estimate("unseen_order_flip_rate", |row| {
        Some(row.unseen.as_ref()?.with)
    });
    table.estimate("unseen_order_flips_saved", |row| {
        Some(row.unseen.as_ref()?.saved)
    });
    table.drift("before_", |row| row.drift_before.as_ref());
    table.number("before_ece", |row| {
        Some(row.quality_before.as_ref()?.ece?.value)
    });
    table.finish()
}
