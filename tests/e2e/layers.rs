//! The parts of the workspace import only from earlier layers, as `docs/architecture.md` lists them.

use std::fs;
use std::path::Path;

const ORDER: [&str; 18] = [
    "text", "versions", "lines", "folder", "actor", "signals", "buffers", "writers", "ledger", "seen",
    "scan", "judge", "files", "commands", "history", "edits", "watcher", "fuzz",
];

#[test]
fn no_part_of_the_workspace_imports_a_later_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/workspace");
    let rank = |part: &str| ORDER.iter().position(|known| *known == part);
    let files = ignore::Walk::new(&root).map(|entry| entry.unwrap().into_path());
    for file in files.filter(|file| file.is_file() && *file != root.join("mod.rs")) {
        let inside = file.strip_prefix(&root).unwrap();
        let part = Path::new(inside.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
        let depth = inside.iter().count() - usize::from(inside.ends_with("mod.rs"));
        let source = fs::read_to_string(&file).unwrap();
        let source = source.split("#[cfg(test)]").next().unwrap();
        let source = source.replace(&"super::".repeat(depth), "crate::workspace::");
        for import in source.split("crate::workspace::").skip(1) {
            let name = import.split(|letter: char| !letter.is_alphanumeric()).next().unwrap();
            let is_earlier = rank(name).is_some() && rank(name) <= rank(part);
            assert!(is_earlier, "{} imports {}", inside.display(), import.lines().next().unwrap());
        }
    }
}
