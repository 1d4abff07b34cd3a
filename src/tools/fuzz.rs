//! The fuzz target for patches.

use crate::workspace::Edit;

/// The input is a patch, a NUL and a file. A patch that applies adds and removes just its own lines.
pub fn patches(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (patch, file) = input.split_once('\0').unwrap_or((&input, "a\nb\n"));
    for edit in super::patch::parse(patch).unwrap_or_default() {
        let [lenient, strict] = [false, true].map(|strict| edit.edit.apply(file, strict));
        assert!(strict.is_err() || strict == lenient);
        let (Edit::Patch(hunks), Ok(patched)) = (&edit.edit, lenient) else { continue };
        let marked = |wanted| {
            let lines = hunks.iter().flat_map(|hunk| &hunk.lines);
            lines.filter(move |(mark, _)| *mark == wanted).map(|(_, line)| line.as_str())
        };
        assert_eq!(words(patched.split('\n').chain(marked('-'))), words(file.split('\n').chain(marked('+'))));
    }
}

/// The lines that are not blank, without the spaces that a patch may get wrong, in any order.
fn words<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut lines: Vec<&str> = lines.map(str::trim).filter(|line| !line.is_empty()).collect();
    lines.sort_unstable();
    lines
}
