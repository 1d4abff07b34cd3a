//! Unified diffs, for people and models to read.

use std::fmt::{self, Write};

use gix_imara_diff::{
    Algorithm, Diff, InternedInput, Interner, Token, UnifiedDiffConfig, UnifiedDiffPrinter,
};

/// The hunks, with `context` unchanged lines around each and no file header.
pub fn unified(before: &[u8], after: &[u8], context: u32) -> String {
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let config = UnifiedDiffConfig::default().context_len(context).clone();
    diff.unified_diff(&Printer(&input.interner), config, &input).to_string()
}

struct Printer<'a>(&'a Interner<&'a [u8]>);

impl Printer<'_> {
    fn line(&self, mut out: impl Write, mark: char, token: Token) -> fmt::Result {
        let line = String::from_utf8_lossy(self.0[token]);
        let end = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
        write!(out, "{mark}{line}{end}")
    }
}

impl UnifiedDiffPrinter for Printer<'_> {
    fn display_header(&self, mut out: impl Write, old: u32, new: u32, olds: u32, news: u32) -> fmt::Result {
        // An empty range is named by the line before it.
        writeln!(out, "@@ -{},{olds} +{},{news} @@", old + olds.min(1), new + news.min(1))
    }

    fn display_context_token(&self, out: impl Write, token: Token) -> fmt::Result {
        self.line(out, ' ', token)
    }

    fn display_hunk(&self, mut out: impl Write, before: &[Token], after: &[Token]) -> fmt::Result {
        before.iter().try_for_each(|&token| self.line(&mut out, '-', token))?;
        after.iter().try_for_each(|&token| self.line(&mut out, '+', token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hunks_have_their_places_and_a_missing_newline_is_marked() {
        assert_eq!(unified(b"", b"a\n", 1), "@@ -0,0 +1,1 @@\n+a\n");
        assert_eq!(
            unified(b"a\nb\nc\nd\ne\nf\n", b"b\nc\nd\ne\nf", 1),
            "@@ -1,2 +1,1 @@\n-a\n b\n@@ -5,2 +4,2 @@\n e\n-f\n+f\n\\ No newline at end of file\n"
        );
    }
}
