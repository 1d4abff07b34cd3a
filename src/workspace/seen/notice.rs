//! Tells an agent which of its lines were replaced, and which of the files that it knows have changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Seen;
use crate::protocol::{Author, Cause, ChangeId, Replacement, ReplacementId, Result, ThreadId, brief_paths};
use crate::store::Db;

/// A notice has about this many bytes at most, and its replacements half of them.
const MAX_BYTES: usize = 1900;
/// More files than this with the same authors share one line.
const MAX_SINGLE_FILES: usize = 4;
/// How many replaced lines are quoted.
const QUOTED_LINES: usize = 5;

pub struct Notice {
    pub text: String,
    change: ChangeId,
    replacement: ReplacementId,
}

impl Seen {
    /// One short message on what a thread has not been told, if there is anything.
    pub fn notice(&self, thread: ThreadId) -> Result<Option<Notice>> {
        self.store.read(|db| {
            let (change, replacement) = (db.last_change()?, db.last_replacement()?);
            let mut replacements = db.untold_replacements(thread)?;
            replacements.retain(|untold| untold.id <= replacement);
            let mut text = String::new();
            add_section(
                &mut text,
                "[Lines of yours were replaced. Read the file again before you rely on them.]",
                replaced(&replacements),
                MAX_BYTES / 2,
            );
            let heading =
                "[Files that you read or wrote have changed. Read one again before you rely on it.]";
            add_section(&mut text, heading, changed(db, thread, &replacements)?, MAX_BYTES);
            Ok((!text.is_empty()).then_some(Notice { text, change, replacement }))
        })
    }

    /// Call it once the notice is stored.
    pub fn told(&self, thread: ThreadId, notice: &Notice) -> Result<()> {
        self.store.write(|db| {
            db.set_told(thread, notice.change)?;
            db.set_replacements_told(thread, notice.replacement)
        })
    }
}

/// Adds as many of the lines as keep `text` within `limit` bytes.
fn add_section(text: &mut String, heading: &str, lines: Vec<String>, limit: usize) {
    for (index, line) in lines.iter().enumerate() {
        if index == 0 {
            text.extend([if text.is_empty() { "" } else { "\n" }, heading]);
        } else if text.len() + line.len() > limit {
            return text.push_str(&format!("\nand {} more", lines.len() - index));
        }
        text.extend(["\n", line]);
    }
}

fn replaced(replacements: &[Replacement]) -> Vec<String> {
    let mut lines = Replacement::summaries(replacements);
    if replacements.iter().map(|replacement| replacement.line_count).sum::<usize>() <= QUOTED_LINES {
        for Replacement { removed, brought_back, .. } in replacements {
            lines.extend(removed.iter().map(|line| format!("  gone or rewritten: {:.100}", line.text)));
            lines.extend(brought_back.iter().map(|line| format!("  back again: {:.100}", line.text)));
        }
    }
    lines
}

/// A file is left out if the `replacements` already name it with all who changed it.
fn changed(db: &Db, thread: ThreadId, replacements: &[Replacement]) -> Result<Vec<String>> {
    let told: HashSet<(&str, String)> =
        replacements.iter().map(|it| (it.path.as_str(), Author::names(&it.writers, " or "))).collect();
    let mut files: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (path, authors, cause) in db.untold(thread)? {
        let name = Author::names(&authors, " or ");
        let name = if cause == Cause::MergeBack {
            format!("warpweft, which put back work that a command of {name} dropped")
        } else {
            name
        };
        files.entry(path).or_default().insert(name);
    }
    let (mut lines, mut by_authors) = (Vec::new(), BTreeMap::<String, Vec<&str>>::new());
    for (path, names) in &files {
        let is_told = names.iter().all(|name| told.contains(&(path, name.clone())));
        let names = Vec::from_iter(names.iter().map(String::as_str)).join(" and ");
        let is_own = |authors: &[Author]| authors.first().and_then(Author::thread) == Some(thread);
        match db.conflicts_in(path)?.iter().find(|conflict| is_own(&conflict.authors)) {
            Some(conflict) => lines.push(format!(
                "{path}: by {names}; lines of yours are not in the file, and conflict {} keeps them",
                conflict.id
            )),
            None if is_told => {}
            None => by_authors.entry(names).or_default().push(path),
        }
    }
    for (names, paths) in by_authors {
        let groups = paths.chunks(if paths.len() > MAX_SINGLE_FILES { paths.len() } else { 1 });
        lines.extend(groups.map(|paths| format!("{}: by {names}", brief_paths(paths))));
    }
    Ok(lines)
}
