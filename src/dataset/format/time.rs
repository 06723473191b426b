//! Parquet's dates and times as pandas writes them into a CSV file.

use anyhow::{Context, Result, bail};
use chrono::{DateTime, NaiveTime};
use parquet::basic::{LogicalType, TimeUnit};
use parquet::record::Field;
use parquet::schema::types::Type;
use polars::prelude::ArrowDataType;

/// The text of `field`, if `column` holds timestamps or times of day. Parquet's reader would give
/// nanoseconds as a count.
pub fn text(field: &Field, column: &Type) -> Result<Option<String>> {
    let (Field::Long(count) | Field::TimestampMillis(count) | Field::TimestampMicros(count)) =
        *field
    else {
        return Ok(None);
    };
    let moment = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => DateTime::from_timestamp_millis(count),
        TimeUnit::MICROS => DateTime::from_timestamp_micros(count),
        TimeUnit::NANOS => Some(DateTime::from_timestamp_nanos(count)),
    };
    let moment = |unit| moment(unit).context("holds a time that no calendar has");
    Ok(match column.get_basic_info().logical_type_ref() {
        Some(LogicalType::Timestamp(kind)) => {
            let zone = if kind.is_adjusted_to_u_t_c {
                "+00:00"
            } else {
                ""
            };
            Some(format!("{}{zone}", moment(&kind.unit)?.naive_utc()))
        }
        Some(LogicalType::Time(kind)) => Some(NaiveTime::to_string(&moment(&kind.unit)?.time())),
        _ => None,
    })
}

/// Refuses a type that Parquet itself stores as something else than its owner sees. Only the Arrow
/// schema tells.
pub fn check(kind: &ArrowDataType) -> Result<()> {
    use ArrowDataType::{
        Duration, Extension, FixedSizeList, Int64, LargeList, List, Map, Struct, Timestamp,
    };
    match kind {
        Duration(_) => bail!("holds durations, which are stored as bare counts"),
        Extension(extension) if extension.inner == Int64 => {
            bail!("holds {}, which is stored as counts", extension.name)
        }
        Timestamp(_, Some(zone)) if !["UTC", "Etc/UTC", "+00:00"].contains(&zone.as_str()) => {
            bail!("holds times in {zone}, which are stored in UTC")
        }
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => check(item.dtype()),
        Struct(fields) => fields.iter().try_for_each(|field| check(field.dtype())),
        _ => Ok(()),
    }
}
