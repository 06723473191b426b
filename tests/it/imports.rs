//! Imports between modules run one way, so there is no cycle.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may import only from those after it. `fuzz` is built for tests alone.
const ORDER: &str = "fuzz cli serve ask label stored run report experiment gate results record spec dataset \
                     decider calibration metrics topology prompt engine hub decision keyword \
                     cancel error hash http whole observer console";

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = paths.flat_map(|path| {
        if path.is_dir() {
            sources(&path)
        } else {
            vec![path]
        }
    });
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

/// The first name of each path that starts at the crate's root, in a module that lies `depth` below
/// it.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let code: String = code
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    // From inside a test module, `super` reaches one level less far.
    let (main, tests) = code.split_once("mod tests {").unwrap_or((&code, ""));
    let code = main.replace(&"super::".repeat(depth), "crate::")
        + &tests.replace(&"super::".repeat(depth + 1), "crate::");
    let first = |path: &str| {
        path.trim_start()
            .chars()
            .take_while(|&c| c.is_alphanumeric() || c == '_')
            .collect()
    };
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let mut open = 0;
        names.extend((!path.starts_with('{')).then(|| first(path)));
        for (at, c) in path.char_indices() {
            open += i32::from(c == '{') - i32::from(c == '}');
            match (open, c) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names
}

#[test]
fn an_import_is_found_however_it_is_written() {
    let code = "use crate::spec::Cell;\nuse crate::{\n  cli::{a, b},\n  gate};\n/// \
                [`crate::serve`]\nuse super::sibling;\nfn f() { super::super::report::g() }";
    assert_eq!(imports(code, 2), ["spec", "cli", "gate", "report"]);
}

#[test]
fn each_module_imports_only_from_those_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let rank = |module: &str| ORDER.split(' ').position(|listed| listed == module);
    let (mut downward, mut upward) = (0, Vec::new());
    for file in sources(&root) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let parts: Vec<&str> = path
            .iter()
            .flat_map(|part| part.to_str())
            .filter(|&part| part != "mod")
            .collect();
        if ["lib", "main"].contains(&parts[0]) {
            continue;
        }
        let own = rank(parts[0]).unwrap_or_else(|| panic!("give {} its place in ORDER", parts[0]));
        for name in imports(&fs::read_to_string(&file).unwrap(), parts.len()) {
            // The root also passes on `Error` and `Result`.
            match rank(&name).or(rank("error")) {
                Some(other) if other < own => {
                    upward.push(format!("src/{}.rs imports {name}", path.display()))
                }
                _ => downward += 1,
            }
        }
    }
    assert!(downward > 100 && upward.is_empty(), "{upward:#?}");
}

#[test]
fn only_the_command_line_and_its_server_print() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let prints = |file: &PathBuf| {
        let code = fs::read_to_string(file).unwrap();
        let code = code
            .split("#[test]")
            .next()
            .unwrap()
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        let code: String = code.collect();
        [
            "println!",
            "print!",
            "console::print(",
            "ProgressBar",
            "stderr()",
            "stdout()",
        ]
        .iter()
        .any(|way| code.contains(way))
    };
    let files = sources(&root).into_iter().filter(prints);
    let files = files.map(|file| file.strip_prefix(&root).unwrap().to_owned());
    // Tests and fuzzers print their figures.
    let files = files.filter(|file| {
        !file
            .iter()
            .any(|part| ["tests", "tests.rs", "fuzz"].contains(&part.to_str().unwrap()))
    });
    let modules: std::collections::BTreeSet<_> = files
        .map(|file| file.iter().next().unwrap().to_owned())
        .collect();
    assert_eq!(Vec::from_iter(modules), ["cli", "console.rs", "serve"]);
}
