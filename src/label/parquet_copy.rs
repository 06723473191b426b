//! Adds columns to a Parquet file. Its own are copied as bytes, so they keep their types, whatever
//! those are.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::file::metadata::{KeyValue, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use polars_arrow::datatypes::{ArrowDataType, Field};
use polars_arrow::io::ipc::read::deserialize_schema;
use polars_arrow::io::ipc::write::{default_ipc_fields, schema_to_bytes};
use serde_json::Value;

use super::output::{Cells, ColumnTypes};
use super::survey::CellType;

/// Where Arrow keeps what Parquet's own types cannot say, such as a time zone.
const ARROW_SCHEMA: &str = "ARROW:schema";
/// What comes before the length of an Arrow message.
const ARROW_MARKER: [u8; 4] = [0xff; 4];

pub struct ParquetSource {
    file: File,
    metadata: ParquetMetaData,
}

/// One new column's cells in one row group.
#[derive(Default)]
struct NewColumn {
    /// 1 for a row that has a value, and 0 for a null.
    levels: Vec<i16>,
    numbers: Vec<f64>,
    texts: Vec<ByteArray>,
}

impl ParquetSource {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&file)?;
        Ok(Self { file, metadata })
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.metadata
            .file_metadata()
            .schema()
            .get_fields()
            .iter()
            .map(|column| column.name())
    }

    /// Writes the file with the `added` columns after its own. `next_row` gives their cells, row by
    /// row.
    pub fn copy(
        &self,
        out: impl Write + Send,
        added: &ColumnTypes,
        mut next_row: impl FnMut() -> Result<Cells>,
    ) -> Result<()> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_key_value_metadata(Some(self.key_values(added)?));
        let mut writer = SerializedFileWriter::new(
            out,
            Arc::new(self.schema(added)?),
            Arc::new(properties.build()),
        )?;
        for group in self
            .metadata
            .row_groups()
            .iter()
            .filter(|group| group.num_rows() > 0)
        {
            let mut columns = Vec::from_iter(added.keys().map(|name| (name, NewColumn::default())));
            for _ in 0..group.num_rows() {
                let cells = next_row()?;
                columns
                    .iter_mut()
                    .for_each(|(name, column)| column.push(cells.get(*name)));
            }
            let mut copy = writer.next_row_group()?;
            for chunk in group.columns() {
                let whole = ColumnCloseResult {
                    bytes_written: chunk.compressed_size().try_into()?,
                    rows_written: group.num_rows().try_into()?,
                    metadata: chunk.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                copy.append_column(&self.file, whole)?;
            }
            for (name, column) in columns {
                column.write(
                    added[name],
                    copy.next_column()?
                        .context("the schema lacks a new column")?,
                )?;
            }
            copy.close()?;
        }
        writer.close()?;
        Ok(())
    }

    fn schema(&self, added: &ColumnTypes) -> Result<Type> {
        let own = self.metadata.file_metadata().schema();
        let mut fields = own.get_fields().to_vec();
        for (name, cell_type) in added {
            let field = match cell_type {
                CellType::Number => Type::primitive_type_builder(name, Physical::DOUBLE),
                _ => Type::primitive_type_builder(name, Physical::BYTE_ARRAY)
                    .with_logical_type(Some(LogicalType::String)),
            };
            fields.push(Arc::new(
                field.with_repetition(Repetition::OPTIONAL).build()?,
            ));
        }
        Ok(Type::group_type_builder(own.name())
            .with_fields(fields)
            .build()?)
    }

    fn key_values(&self, added: &ColumnTypes) -> Result<Vec<KeyValue>> {
        let mut pairs = self
            .metadata
            .file_metadata()
            .key_value_metadata()
            .cloned()
            .unwrap_or_default();
        let arrow = pairs.iter_mut().find(|pair| pair.key == ARROW_SCHEMA);
        if let Some(schema) = arrow.and_then(|pair| pair.value.as_mut()) {
            *schema = extended(schema, added).context("the table's Arrow schema cannot be read")?;
        }
        Ok(pairs)
    }
}

/// An encoded Arrow schema with more fields. Readers ignore one that does not have as many as the
/// file.
fn extended(encoded: &str, added: &ColumnTypes) -> Result<String> {
    let bytes = BASE64_STANDARD.decode(encoded)?;
    let after_length = bytes
        .strip_prefix(&ARROW_MARKER)
        .and_then(|rest| rest.get(size_of::<u32>()..));
    let (mut schema, _, metadata) = deserialize_schema(after_length.unwrap_or(&bytes))?;
    for (name, cell_type) in added {
        let arrow_type = if *cell_type == CellType::Number {
            ArrowDataType::Float64
        } else {
            ArrowDataType::Utf8
        };
        schema.insert(name.into(), Field::new(name.into(), arrow_type, true));
    }
    let message = schema_to_bytes(
        &schema,
        &default_ipc_fields(schema.iter_values()),
        metadata.as_ref(),
    );
    let length = u32::try_from(message.len())?.to_le_bytes();
    Ok(BASE64_STANDARD.encode([&ARROW_MARKER[..], &length, &message].concat()))
}

impl NewColumn {
    fn push(&mut self, cell: Option<&Value>) {
        let cell = cell.filter(|cell| !cell.is_null());
        self.levels.push(cell.is_some().into());
        self.numbers.extend(cell.and_then(Value::as_f64));
        self.texts
            .extend(cell.and_then(Value::as_str).map(ByteArray::from));
    }

    fn write(&self, cell_type: CellType, mut writer: SerializedColumnWriter) -> Result<()> {
        match cell_type {
            CellType::Number => {
                writer
                    .typed::<DoubleType>()
                    .write_batch(&self.numbers, Some(&self.levels), None)?
            }
            _ => writer.typed::<ByteArrayType>().write_batch(
                &self.texts,
                Some(&self.levels),
                None,
            )?,
        };
        Ok(writer.close()?)
    }
}
