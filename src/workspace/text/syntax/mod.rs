//! The syntax veto: whether a merge that is clean line by line has broken the program.
//!
//! A merge is only compared with its sides, so a fault that a side has already is never blamed on it.

mod languages;
mod names;
mod python;
mod scopes;
#[cfg(test)]
mod tests;

use tree_sitter::{Node, Parser, Tree};

use languages::Language;
use scopes::{Duplicates, ScopePaths};

/// The parser gets its text in chunks, and only so many. Some text takes it quadratic time, such as a run
/// of thousands of Python comments, each of which makes it look ahead over all the others.
const CHUNK_BYTES: usize = 256;
const MAX_PASSES: usize = 16;
const SPARE_CHUNKS: usize = 1 << 16;

/// Whether both sides parse and `merged` does not, or `merged` defines a name at least twice in one scope
/// and more often than either side does. It is false for an unknown type of file, and where the parser
/// gives up.
pub fn breaks_syntax(path: &str, sides: [&str; 2], merged: &str) -> bool {
    let Some(language) = Language::of(path) else { return false };
    let mut paths = ScopePaths::default();
    let Some(merged) = Outline::of(merged, language, &mut paths) else { return false };
    if merged.parses && merged.duplicates.is_empty() {
        return false;
    }
    let [Some(first), Some(second)] = sides.map(|side| Outline::of(side, language, &mut paths)) else {
        return false;
    };
    let exceeds = |side: &Outline, name, count| side.duplicates.get(name).is_none_or(|had| count > had);
    (!merged.parses && first.parses && second.parses)
        || merged
            .duplicates
            .iter()
            .any(|(name, count)| exceeds(&first, name, count) && exceeds(&second, name, count))
}

/// What the veto needs to know of one version of a file.
struct Outline {
    parses: bool,
    duplicates: Duplicates,
}

impl Outline {
    fn of(source: &str, language: &Language, paths: &mut ScopePaths) -> Option<Self> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        let tree = parse(source, language)?;
        let root = tree.root_node();
        Some(Self {
            parses: !root.has_error() && (language.is_well_formed)(root, source),
            duplicates: scopes::duplicates(root, source, language, paths),
        })
    }
}

/// Gives up on text that the grammar cannot take, or reads over and over.
fn parse(source: &str, language: &Language) -> Option<Tree> {
    if !(language.is_safe_to_parse)(source) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&(language.grammar)()).ok()?;
    let mut chunks_left = SPARE_CHUNKS + source.len() / CHUNK_BYTES * MAX_PASSES;
    let mut read = |offset: usize, _| {
        chunks_left = chunks_left.saturating_sub(1);
        let rest = source.as_bytes().get(offset..).filter(|_| chunks_left > 0).unwrap_or_default();
        &rest[..rest.len().min(CHUNK_BYTES)]
    };
    parser.parse_with_options(&mut read, None, None).filter(|_| chunks_left > 0)
}

/// Visits nodes in source order, each with its ancestors, and enters those for which `visit` returns true.
fn walk<'tree>(top: Node<'tree>, mut visit: impl FnMut(Node<'tree>, &[Node<'tree>]) -> bool) {
    let (mut cursor, mut ancestors) = (top.walk(), Vec::new());
    loop {
        let node = cursor.node();
        if visit(node, &ancestors) && cursor.goto_first_child() {
            ancestors.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            ancestors.pop();
        }
    }
}

fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}
