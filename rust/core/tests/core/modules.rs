//! The core's top-level modules form layers, and its files import one another without a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each file's module path, and the paths that it names through `crate::` or `super::`.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn collect_imports(directory: &Path, parent: &str, imports: &mut Imports) {
    for path in fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        if path.is_dir() {
            collect_imports(&path, &format!("{parent}{stem}::"), imports);
            continue;
        }
        let module = if stem == "mod" {
            parent.to_owned()
        } else {
            format!("{parent}{stem}::")
        };
        let text = fs::read_to_string(&path).unwrap();
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        let words =
            code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)));
        let paths = words.filter_map(|word| match word.split_once("::")? {
            ("crate", rest) => Some(format!("{rest}::")),
            ("super", rest) => Some(format!("{parent}{rest}::")),
            _ => None,
        });
        imports.insert(module, paths.collect());
    }
}

/// Asserts that the modules whose paths have `depth` segments can be ordered by their imports.
fn assert_acyclic(imports: &Imports, depth: usize) {
    let truncate = |path: &String| path.split_inclusive("::").take(depth).collect::<String>();
    let mut graph = Imports::new();
    for (module, paths) in imports {
        graph
            .entry(truncate(module))
            .or_default()
            .extend(paths.iter().map(truncate));
    }
    let is_leaf = |graph: &Imports, module: &String| {
        graph[module]
            .iter()
            .all(|other| other == module || !graph.contains_key(other))
    };
    while let Some(leaf) = graph.keys().find(|module| is_leaf(&graph, module)).cloned() {
        graph.remove(&leaf);
    }
    assert!(graph.is_empty(), "import cycle among {:?}", graph.keys());
}

#[test]
fn imports_have_no_cycle() {
    let mut imports = Imports::new();
    collect_imports(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        "",
        &mut imports,
    );
    assert!(imports["kernels::sweep::"].contains("tuning::Tuning::"));
    assert_acyclic(&imports, 1);
    assert_acyclic(&imports, 2);
}
