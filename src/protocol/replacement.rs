//! Other authors' lines that a change replaced, and how to say that briefly.

use std::collections::{BTreeMap, BTreeSet};

use super::{Author, ChangeId, ReplacementId, Timestamp, Version, wire};

/// How many files a sentence names.
const NAMED_FILES: usize = 3;

wire! {
    /// One author's lines that a change removed or rewrote, or brought back after that author had removed them.
    /// It is open until they are as they were again, byte for byte.
    pub struct Replacement {
        pub id: ReplacementId,
        pub change_id: ChangeId,
        pub path: String,
        /// Who made the change, or the candidates.
        pub writers: Vec<Author>,
        /// Whose lines they are, or the candidates.
        pub authors: Vec<Author>,
        pub before: Option<Version>,
        pub after: Option<Version>,
        /// Lines of `before`; the first 1,000. A file that is no text counts as one line, whose text is empty.
        pub removed: Vec<ReplacedLine>,
        /// Lines of `after`; the first 1,000.
        pub brought_back: Vec<ReplacedLine>,
        /// How many lines there are of both kinds.
        pub line_count: usize,
        /// Whether the writer had seen them. Then it is recorded only because their author was running.
        pub was_seen: bool,
        pub at: Timestamp,
    }

    pub struct ReplacedLine {
        /// Counted from 0.
        pub line: usize,
        /// Its first 400 characters, without the line end.
        pub text: String,
    }
}

impl Replacement {
    /// One sentence for each pair of a writer and an author, such as `/root/a replaced 2 lines by the user in f.py`.
    pub fn summaries<'a>(replacements: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let mut groups: BTreeMap<[String; 2], (usize, BTreeSet<&str>)> = BTreeMap::new();
        for Self { writers, authors, line_count, path, .. } in replacements {
            let (lines, paths) =
                groups.entry([writers, authors].map(|authors| Author::names(authors, " or "))).or_default();
            *lines += line_count;
            paths.insert(path);
        }
        let sentence = |([writers, authors], (lines, paths)): ([String; 2], (usize, BTreeSet<&str>))| {
            let noun = if lines == 1 { "line" } else { "lines" };
            format!(
                "{writers} replaced {lines} {noun} by {authors} in {}",
                brief_paths(&Vec::from_iter(paths))
            )
        };
        groups.into_iter().map(sentence).collect()
    }
}

/// A few paths in full, or of many their number and the first few.
pub fn brief_paths(paths: &[&str]) -> String {
    match paths.split_at_checked(NAMED_FILES) {
        Some((first, rest)) if !rest.is_empty() => format!("{} files ({}, …)", paths.len(), first.join(", ")),
        _ => paths.join(", "),
    }
}
