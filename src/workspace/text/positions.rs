//! An editor's text by LSP positions: UTF-16 columns, and lines that end in `\n`, `\r\n` or `\r`.

use gen_lsp_types::{Position, Range, TextEdit};

use super::diff::{Hunk, hunks, lines};

/// Replaces `range` of `text`. A position past the end of its line or of the text means that end.
pub fn apply_change(text: &mut String, range: Range, new: &str) {
    let (start, end) = (offset(text, range.start), offset(text, range.end));
    text.replace_range(start.min(end)..end.max(start), new);
}

/// `edits` are in order, and their ranges are all of the text as it is now.
pub fn apply_edits(mut text: String, edits: &[TextEdit]) -> String {
    edits.iter().rev().for_each(|edit| apply_change(&mut text, edit.range, &edit.new_text));
    text
}

/// The edits that turn `old` into `new`, trimmed to the characters that differ so that cursors stay put.
pub fn minimal_edits(old: &str, new: &str) -> Vec<TextEdit> {
    let (old_lines, new_lines) = (lines(old), lines(new));
    let mut walker = Walker { text: old, offset: 0, position: Position::default() };
    let (mut line, mut line_offset) = (0, 0);
    let edit = |hunk: Hunk| {
        line_offset += old_lines[line..hunk.old.start].iter().map(|line| line.len()).sum::<usize>();
        line = hunk.old.start;
        let (from, to) = (old_lines[hunk.old].concat(), new_lines[hunk.new].concat());
        let (head, tail) = shared_ends(&from, &to);
        let range = Range {
            start: walker.advance(line_offset + head),
            end: walker.advance(line_offset + from.len() - tail),
        };
        TextEdit { range, new_text: to[head..to.len() - tail].into() }
    };
    hunks(&old_lines, &new_lines).into_iter().map(edit).collect()
}

/// The bytes that two texts share at the start and at the end, never cutting a CRLF in two.
fn shared_ends(a: &str, b: &str) -> (usize, usize) {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        pairs.take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum::<usize>()
    };
    let splits = |text: &str, at: usize| text[..at].ends_with('\r') && text[at..].starts_with('\n');
    let mut head = shared(&mut a.chars().zip(b.chars()));
    head -= usize::from(splits(a, head) || splits(b, head));
    let mut tail = shared(&mut a[head..].chars().rev().zip(b[head..].chars().rev()));
    tail -= usize::from(splits(a, a.len() - tail) || splits(b, b.len() - tail));
    (head, tail)
}

/// The offset of the start of each line after the first.
fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n")).map(|at| at + 1)
}

fn offset(text: &str, position: Position) -> usize {
    let start = position.line.checked_sub(1).map_or(Some(0), |line| line_starts(text).nth(line as usize));
    let start = start.unwrap_or(text.len());
    let mut column = 0;
    let stop = text[start..].char_indices().find(|&(_, c)| {
        column += c.len_utf16();
        c == '\n' || c == '\r' || column > position.character as usize
    });
    stop.map_or(text.len(), |(at, _)| start + at)
}

/// Turns rising offsets into positions in one pass.
struct Walker<'a> {
    text: &'a str,
    offset: usize,
    position: Position,
}

impl Walker<'_> {
    fn advance(&mut self, offset: usize) -> Position {
        let passed = &self.text[self.offset..offset];
        let mut line_start = 0;
        for start in line_starts(passed) {
            (line_start, self.position) = (start, Position { line: self.position.line + 1, character: 0 });
        }
        self.position.character += passed[line_start..].encode_utf16().count() as u32;
        self.offset = offset;
        self.position
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn columns_count_utf16_units() {
        let edits = minimal_edits("x\n🦀日a\n", "x\n🦀日b\n");
        let at = |character| Position { line: 1, character };
        assert_eq!(edits, [TextEdit { range: Range { start: at(3), end: at(4) }, new_text: "b".into() }]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_edits_give_the_new_text(old in "(a|b|🦀|日|\n|\r\n){0,24}", new in "(a|b|🦀|日|\n|\r\n){0,24}") {
            prop_assert_eq!(apply_edits(old.clone(), &minimal_edits(&old, &new)), new);
        }
    }
}
