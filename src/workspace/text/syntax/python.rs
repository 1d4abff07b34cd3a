//! Python's rules for lines and indentation. The grammar takes almost any indentation, lets a statement
//! run on past the end of its line, and reads a stray `else` as a name.

use std::cmp::Ordering;
use std::collections::HashSet;

use tree_sitter::Node;

use super::{text, walk};

/// The nodes that begin a line although they are no statement of a block.
const LINE_STARTS: [&str; 7] = [
    "elif_clause",
    "else_clause",
    "except_clause",
    "finally_clause",
    "decorator",
    "function_definition",
    "class_definition",
];

/// The grammar's scanner keeps its open blocks and strings in a fixed buffer. More blocks than this can
/// overflow it, which aborts the process.
const MAX_OPEN_BLOCKS: usize = 380;

/// A logical line, which brackets and backslashes may spread over several lines of the file.
struct Line<'a> {
    indent: Indent,
    /// Its first token, not counting `async`.
    keyword: &'a str,
    opens_block: bool,
    starts_statement: bool,
}

/// Python measures with two widths of a tab, and refuses a file in which the two disagree.
#[derive(Clone, Copy, Default, PartialEq)]
struct Indent {
    wide: usize,
    narrow: usize,
}

impl Indent {
    fn of(blanks: &str) -> Self {
        blanks.chars().fold(Self::default(), |Self { wide, narrow }, blank| match blank {
            '\t' => Self { wide: (wide / 8 + 1) * 8, narrow: narrow + 1 },
            '\x0c' => Self::default(),
            _ => Self { wide: wide + 1, narrow: narrow + 1 },
        })
    }

    fn compare(self, other: Self) -> Option<Ordering> {
        Some(self.wide.cmp(&other.wide)).filter(|order| *order == self.narrow.cmp(&other.narrow))
    }
}

#[derive(Clone, Copy, Default)]
struct Block<'a> {
    indent: Indent,
    /// The keyword of its latest line.
    latest: &'a str,
    is_in_function: bool,
    is_in_loop: bool,
}

impl Block<'_> {
    /// The block that the latest line opens.
    fn child(self, indent: Indent) -> Self {
        let (is_in_function, is_in_loop) = match self.latest {
            "def" => (true, false),
            "class" => (false, false),
            "for" | "while" => (self.is_in_function, true),
            _ => (self.is_in_function, self.is_in_loop),
        };
        Self { indent, latest: "", is_in_function, is_in_loop }
    }

    fn may_end(self) -> bool {
        !matches!(self.latest, "try" | "@")
    }

    fn may_continue_with(self, keyword: &str) -> bool {
        match (self.latest, keyword) {
            ("try", _) => matches!(keyword, "except" | "finally"),
            ("@", _) => matches!(keyword, "@" | "def" | "class"),
            (latest, "elif") => matches!(latest, "if" | "elif"),
            (latest, "else") => matches!(latest, "if" | "elif" | "for" | "while" | "except"),
            (latest, "except") => latest == "except",
            (latest, "finally") => matches!(latest, "except" | "else"),
            (_, "return") => self.is_in_function,
            (_, "break" | "continue") => self.is_in_loop,
            _ => true,
        }
    }
}

/// Each open block has an indentation of its own, so there are no more of them than different line breaks.
pub fn is_safe_to_parse(source: &str) -> bool {
    let gaps = source.split(|c: char| !c.is_ascii_whitespace() && c != '\\');
    gaps.filter(|gap| gap.contains('\n')).collect::<HashSet<_>>().len() <= MAX_OPEN_BLOCKS
}

pub fn is_well_formed(root: Node, source: &str) -> bool {
    let (mut block, mut outer) = (Block::default(), Vec::new());
    let mut expects_block = false;
    for line in logical_lines(root, source) {
        if expects_block {
            if line.indent.compare(block.indent) != Some(Ordering::Greater) {
                return false;
            }
            outer.push(block);
            block = block.child(line.indent);
        }
        while line.indent != block.indent {
            let Some(parent) = outer.pop().filter(|_| block.may_end()) else { return false };
            block = parent;
        }
        if !line.starts_statement || !block.may_continue_with(line.keyword) {
            return false;
        }
        (block.latest, expects_block) = (line.keyword, line.opens_block);
    }
    !expects_block && block.may_end() && outer.into_iter().all(Block::may_end)
}

fn logical_lines<'a>(root: Node, source: &'a str) -> Vec<Line<'a>> {
    let mut lines: Vec<Line> = Vec::new();
    let (mut open_brackets, mut previous_end, mut statement_start) = (0usize, 0, None);
    walk(root, |node, ancestors| {
        let Some(parent) = ancestors.last() else { return true };
        if node.is_extra() || node.byte_range().is_empty() {
            return false;
        }
        if matches!(parent.kind(), "module" | "block") || LINE_STARTS.contains(&node.kind()) {
            statement_start = Some(node.start_byte());
        }
        if node.child_count() > 0 && node.kind() != "string" {
            return true;
        }
        let token = text(node, source);
        let gap = source.get(previous_end..node.start_byte()).unwrap_or_default();
        match lines.last_mut().filter(|_| open_brackets > 0 || !ends_line(gap)) {
            Some(line) => {
                line.opens_block = token == ":";
                if line.keyword == "async" {
                    line.keyword = token;
                }
            }
            None => lines.push(Line {
                indent: Indent::of(gap.rsplit('\n').next().unwrap_or_default()),
                keyword: token,
                opens_block: false,
                starts_statement: statement_start == Some(node.start_byte()),
            }),
        }
        match token {
            "(" | "[" | "{" => open_brackets += 1,
            ")" | "]" | "}" => open_brackets = open_brackets.saturating_sub(1),
            _ => {}
        }
        previous_end = node.end_byte();
        false
    });
    lines
}

/// Whether the blanks and comments between two tokens have a line end that no backslash escapes.
fn ends_line(gap: &str) -> bool {
    gap.contains('#')
        || gap.split_inclusive('\n').any(|line| line.ends_with('\n') && !line.trim_end().ends_with('\\'))
}
