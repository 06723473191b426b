//! A flag for each axis that declares one.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgMatches, Command};

use crate::spec::{Axis, Cell, Flag, Sweep};

/// The flags that were given, each with its text.
pub struct AxisFlags(pub Vec<(Axis, String)>);

/// The axes that have a flag.
pub fn axes() -> impl Iterator<Item = Axis> {
    Axis::ALL
        .iter()
        .copied()
        .filter(|axis| axis.declaration().flag().is_some())
}

/// Such as `--state-tokens`, without the dashes in front.
pub fn long(axis: Axis) -> String {
    axis.name().replace('_', "-")
}

fn flag(axis: Axis) -> Option<Arg> {
    let help = axis.declaration().help();
    let help = match axis.of(&Cell::default()) {
        Some(default) => format!("{help} [default: {default}]"),
        None => help.to_owned(),
    };
    // clap keeps its names for as long as the process lives.
    let flag = Arg::new(axis.name())
        .long(&*long(axis).leak())
        .help(help)
        .allow_negative_numbers(true);
    let checked = move |text: &str| {
        axis.set(&mut Sweep::default(), text)
            .map(|()| text.to_owned())
    };
    Some(match axis.declaration().flag()? {
        Flag::OneOf(words) => flag
            .value_name(&*axis.name().to_uppercase().leak())
            .value_parser(PossibleValuesParser::new(words)),
        Flag::Value(name) => flag.value_name(name).value_parser(checked),
    })
}

impl clap::Args for AxisFlags {
    fn augment_args(command: Command) -> Command {
        command.args(axes().filter_map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for AxisFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |axis: Axis| Some((axis, matches.get_one::<String>(axis.name())?.clone()));
        Ok(Self(axes().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
