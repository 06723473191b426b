//! The command line: each command parses, calls the library and prints.

mod ask;
mod calibrate;
mod check;
mod compare;
mod completions;
mod doctor;
mod export;
mod init;
mod jevbench;
mod label;
mod merge;
mod model;
mod report;
mod run;
mod schema;
mod serve;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run an experiment, or resume it, and write its tables and report
    Run(run::Args),
    /// Rebuild a run's tables and report from its journal, with no model
    Report(report::Args),
    /// Hold a run to its gate: exit 0 if it passes, 1 if it fails and 3 if the evidence is too thin
    Check(check::Args),
    /// Report the paired differences of two runs
    Compare(compare::Args),
    /// Join the shards of a study into one run
    Merge(merge::Args),
    /// Answer one /v1/systemone request
    Ask(ask::Args),
    /// Save a run's debiasing, fits, probes and threshold as a profile
    Calibrate(calibrate::Args),
    /// Answer a profile's or a spec's questions for every row of a table
    Label(label::Args),
    /// Write a spec's exact prompts and their targets, for training an adapter
    Export(export::Args),
    /// Replay JevBench's public tasks on a model or a server
    Jevbench(jevbench::Args),
    /// Answer POST /v1/systemone with a local model
    Serve(serve::Args),
    /// Check this machine's device against stored outside values, and a model's labels
    Doctor(doctor::Args),
    /// Write a commented spec and a small dataset to start from
    Init(init::Args),
    /// Print the JSON Schema of a spec, for editors
    Schema,
    /// Print a shell's completion script
    Completions(completions::Args),
}

/// Runs a command line, whose first word is the program's name. Any error exits 2.
pub fn main(words: impl IntoIterator<Item = OsString>) -> ExitCode {
    let command = Cli::parse_from(words).command;
    let outcome = crate::observe(Arc::new(terminal::Terminal::default()), || {
        dispatch(command)
    });
    outcome.unwrap_or_else(crate::console::fail)
}

fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(args) => run::main(args),
        Command::Report(args) => report::main(args),
        Command::Check(args) => check::main(args),
        Command::Compare(args) => compare::main(args),
        Command::Ask(args) => ask::main(args),
        Command::Calibrate(args) => calibrate::main(args),
        Command::Label(args) => label::main(args),
        Command::Export(args) => export::main(args),
        Command::Jevbench(args) => jevbench::main(args),
        Command::Serve(args) => serve::main(args),
        Command::Merge(args) => merge::main(args),
        Command::Doctor(args) => doctor::main(args),
        Command::Init(args) => init::main(args),
        Command::Schema => schema::main(),
        Command::Completions(args) => completions::main(args),
    }
}
