//! Parses the `*** Begin Patch` format.

use crate::protocol::{Error, Result};
use crate::workspace::{Edit, FileEdit, PatchHunk};

pub(super) fn parse(patch: &str) -> Result<Vec<FileEdit>> {
    let mut lines = (1..).zip(patch.lines()).skip_while(|(_, line)| line.trim() != "*** Begin Patch");
    lines.next().ok_or_else(|| Error::invalid("the patch must start with the line `*** Begin Patch`"))?;
    let (mut edits, mut blanks) = (Vec::new(), 0);
    while let Some((number, line)) = lines.next() {
        // An indented end marker is context, unless nothing follows it.
        let is_end = line.trim() == "*** End Patch"
            && (line.starts_with('*') || lines.clone().all(|(_, rest)| rest.trim().is_empty()));
        if is_end {
            return finish(edits);
        }
        if line.is_empty() {
            blanks += 1;
            continue;
        }
        // Blank lines are lines of the file inside a section, and mere spacing at its end.
        let blanks = std::mem::take(&mut blanks)
            * usize::from(line.starts_with([' ', '-', '+']) || line == "*** End of File");
        let added =
            std::iter::repeat_n("", blanks).chain([line]).try_for_each(|line| add_line(&mut edits, line));
        added.map_err(|expected| {
            Error::invalid(format!("line {number} of the patch, `{line:.80}`: expected {expected}"))
        })?;
    }
    Err(Error::invalid("the patch has no `*** End Patch` line, so it may have been cut short: send it whole"))
}

/// The error says what was expected instead.
fn add_line(edits: &mut Vec<FileEdit>, line: &str) -> Result<(), &'static str> {
    let header = |name| line.strip_prefix(name).map(|path: &str| path.trim().to_owned());
    let section = (header("*** Add File:")
        .map(|path| (path, Edit::Whole { text: String::new(), keep_ending: true })))
    .or_else(|| header("*** Delete File:").map(|path| (path, Edit::Delete)))
    .or_else(|| header("*** Update File:").map(|path| (path, Edit::Patch(Vec::new()))));
    if let Some((path, edit)) = section {
        // Deleting a file and adding it again is one rewrite.
        if matches!(edit, Edit::Whole { .. }) {
            edits.retain(|earlier| earlier.path != path || !matches!(earlier.edit, Edit::Delete));
        }
        edits.push(FileEdit { path, edit, move_to: None });
        return Ok(());
    }
    match edits.last_mut() {
        Some(FileEdit { edit: Edit::Patch(hunks), move_to, .. }) => match header("*** Move to:") {
            Some(target) => *move_to = Some(target),
            None => add_hunk_line(hunks, line)?,
        },
        Some(FileEdit { edit: Edit::Whole { text, .. }, .. }) => match line.strip_prefix('+') {
            Some(added) => text.extend([added, "\n"]),
            None if line.is_empty() => text.push('\n'),
            None => return Err("a line that starts with `+`"),
        },
        _ if line.trim().is_empty() => {}
        _ => return Err("`*** Add File:`, `*** Update File:` or `*** Delete File:`"),
    }
    Ok(())
}

fn add_hunk_line(hunks: &mut Vec<PatchHunk>, line: &str) -> Result<(), &'static str> {
    let anchor = line.strip_prefix("@@");
    let mut hunk = hunks.pop_if(|last| anchor.is_none() || last.lines.is_empty()).unwrap_or_default();
    match (anchor.map(str::trim), line.chars().next()) {
        // The line numbers of a unified diff say nothing here.
        (Some(anchor), _) if anchor.is_empty() || (anchor.starts_with('-') && anchor.contains(" @@")) => {}
        (Some(anchor), _) => hunk.anchors.push(anchor.into()),
        _ if line.trim_end() == "*** End of File" => hunk.at_end = true,
        (_, Some(mark @ (' ' | '-' | '+'))) => hunk.lines.push((mark, line[1..].into())),
        (_, None) => hunk.lines.push((' ', String::new())),
        _ if line.starts_with("\\ No newline") => {}
        _ => return Err("`@@`, or a line that starts with a space, `-` or `+`"),
    }
    hunks.push(hunk);
    Ok(())
}

fn finish(edits: Vec<FileEdit>) -> Result<Vec<FileEdit>> {
    for FileEdit { path, edit, move_to } in &edits {
        if let (Edit::Patch(hunks), None) = (edit, move_to)
            && hunks.iter().flat_map(|hunk| &hunk.lines).all(|(mark, _)| *mark == ' ')
        {
            return Err(Error::invalid(format!(
                "the section for {path} changes nothing: give it `-` or `+` lines"
            )));
        }
    }
    if edits.is_empty() { Err(Error::invalid("the patch names no file")) } else { Ok(edits) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn patched(file: &str, hunks: &str) -> Result<String, String> {
        let edits = parse(&format!("*** Begin Patch\n*** Update File: f\n{hunks}*** End Patch"))
            .map_err(|error| error.message)?;
        edits[0].edit.apply(file, false)
    }

    #[test]
    fn hunks_land_where_their_anchors_and_context_say() {
        assert_eq!(patched("a\nx\nb\nx\n", "@@ b\n-x\n+y\n").unwrap(), "a\nx\nb\ny\n");
        assert_eq!(patched("a\nx\nb\nx\n", "@@ b\n b\n-x\n+y\n\n").unwrap(), "a\nx\nb\ny\n");
        assert_eq!(patched("b\nx\nb\nx\n", "@@ b\n b\n-x\n+y\n").unwrap(), "b\ny\nb\nx\n");
        assert_eq!(patched("x\nx\n", "@@\n-x\n+y\n*** End of File\n").unwrap(), "x\ny\n");
        assert_eq!(patched("a\nb", "@@\n+c\n").unwrap(), "a\nb\nc");
        assert_eq!(patched("a  \nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+B\n").unwrap(), "a  \nB\n");
    }

    #[test]
    fn blank_lines_count_inside_a_new_file_and_not_after_it() {
        let edits = parse("*** Begin Patch\n*** Add File: f\n+a\n\n+b\n\n*** End Patch").unwrap();
        assert_eq!(edits[0].edit.apply("", false).unwrap(), "a\n\nb\n");
    }

    #[test]
    fn a_broken_patch_says_what_is_wrong() {
        assert!(patched("a\n", "@@\nwhat\n").unwrap_err().contains("line 4"));
        assert!(patched("a\n", "@@\n-b\n+c\n").unwrap_err().contains("not in the file"));
        assert!(
            parse("*** Begin Patch\n*** Add File: f\n+a")
                .is_err_and(|error| error.message.contains("End Patch"))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_patch_adds_and_removes_just_its_own_lines(
            file in "([ab é]?\n){0,6}",
            hunks in "((@@|@@ a|@@ é|[-+ ][abé]?|é|\\*\\*\\* End of File)\n){0,7}",
        ) {
            if let Ok(result) = patched(&file, &hunks) {
                let count = |mark| hunks.lines().filter(|line| line.starts_with(mark)).count();
                prop_assert_eq!(result.lines().count() + count('-'), file.lines().count() + count('+'));
            }
        }
    }
}
