//! `isolab schema`: prints the JSON Schema of a spec, for editors.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use schemars::generate::SchemaSettings;

use crate::spec::Spec;

pub fn main() -> Result<ExitCode> {
    write!(stdout(), "{}", text())?;
    Ok(ExitCode::SUCCESS)
}

/// The schema in draft 7, which every editor's YAML support reads.
pub fn text() -> String {
    format!(
        "{:#}\n",
        SchemaSettings::draft07()
            .into_generator()
            .into_root_schema_for::<Spec>()
            .as_value()
    )
}
