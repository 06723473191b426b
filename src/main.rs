//! The `isolab` command.

fn main() -> std::process::ExitCode {
    isolab::cli::main(std::env::args_os())
}
