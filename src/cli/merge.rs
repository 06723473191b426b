//! `isolab merge`: joins the shards of a study, and publishes the whole.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueHint;

use crate::run::Folders;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of each shard
    #[arg(required = true, value_name = "RUN", value_hint = ValueHint::DirPath)]
    runs: Vec<PathBuf>,
    /// Write the whole run to DIR and its report to DIR/report
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: PathBuf,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let _hold = crate::experiment::merge(&args.runs, &args.out)?;
    super::run::print(&Folders::new(Some(&args.out), "").publish()?)
}
