//! The edits that tools ask for, applied to text.

use super::encoding::{MAX_TEXT_BYTES, to_lf};
use super::words::is_name;

const SEVERAL_PLACES: &str = "a hunk matches several places: read the file again";

pub enum Edit {
    Replace {
        old: String,
        new: String,
        all: bool,
    },
    Patch(Vec<PatchHunk>),
    /// With `keep_ending`, a file that has no final newline gets none: a patch cannot say that.
    Whole {
        text: String,
        keep_ending: bool,
    },
    Delete,
}

/// One `@@` section of a patch. Its lines have no line ends.
#[derive(Debug, Default, PartialEq)]
pub struct PatchHunk {
    /// Lines to find first, each after the one before.
    pub anchors: Vec<String>,
    /// Each line with its mark: ` `, `-` or `+`.
    pub lines: Vec<(char, String)>,
    pub at_end: bool,
}

impl Edit {
    /// The edited text, or what the model should do instead. `strict` is for a file that changed
    /// under the agent: each old text must then occur exactly once, to the last space.
    pub fn apply(&self, body: &str, strict: bool) -> Result<String, String> {
        match self {
            Self::Replace { old, new, all } => replace(body, &to_lf(old), &to_lf(new), *all && !strict),
            Self::Patch(hunks) => patch(body, hunks, strict),
            Self::Whole { text, keep_ending } => {
                let text = to_lf(text.trim_start_matches('\u{FEFF}'));
                let trim = *keep_ending && lacks_final_newline(body);
                Ok(text.strip_suffix('\n').filter(|_| trim).unwrap_or(&text).into())
            }
            Self::Delete => Ok(String::new()),
        }
    }

    /// Whether a match in `current` could be something else than what the agent meant in `known`: the
    /// survivor of several places, or a part of a word that has grown, as `3` is of `30`.
    pub fn may_stray(&self, known: &str, current: &str) -> bool {
        match self {
            Self::Replace { old, .. } => {
                let old = &*to_lf(old);
                known.find(old) != known.rfind(old)
                    || (cuts_word(known, old) == Some(false) && cuts_word(current, old) == Some(true))
            }
            Self::Patch(hunks) => patch(known, hunks, true).is_err_and(|cause| cause == SEVERAL_PLACES),
            Self::Whole { .. } | Self::Delete => true,
        }
    }
}

/// Whether the first `part` in `body` begins or ends inside a name or number. `None` if there is none.
fn cuts_word(body: &str, part: &str) -> Option<bool> {
    let (before, after) = body.split_once(part)?;
    let has_decimals = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_numeric));
    Some(
        (before.ends_with(is_name) && part.starts_with(is_name))
            || (part.ends_with(is_name) && (after.starts_with(is_name) || has_decimals)),
    )
}

fn lacks_final_newline(body: &str) -> bool {
    !body.is_empty() && !body.ends_with('\n')
}

fn replace(body: &str, old: &str, new: &str, all: bool) -> Result<String, String> {
    if old.is_empty() {
        return Err("old_text is empty: give the text to replace, or use write_file for a new file".into());
    }
    let count = body.matches(old).count();
    let overlapping = count == 1 && body.find(old) != body.rfind(old);
    if count == 0 {
        Err("old_text is not in the file: read the file again and copy the text exactly, without line numbers".into())
    } else if (count > 1 || overlapping) && !all {
        Err(format!(
            "old_text matches {} places: add the lines around it to make it unique, or set replace_all",
            count.max(2)
        ))
    } else if count.saturating_mul(new.len()) > 4 * MAX_TEXT_BYTES {
        Err("the result would be too large".into())
    } else {
        Ok(body.replace(old, new))
    }
}

fn patch(body: &str, hunks: &[PatchHunk], strict: bool) -> Result<String, String> {
    let file: Vec<&str> = body.split_terminator('\n').collect();
    let (mut result, mut copied, mut cursor) = (Vec::new(), 0, 0);
    for hunk in hunks {
        let mut anchor_line = None;
        for anchor in &hunk.anchors {
            let line = find(&file, &[anchor], cursor, false).ok_or_else(|| missing(&[anchor]))?.0;
            (anchor_line, cursor) = (Some(line), line + 1);
        }
        let old: Vec<&str> =
            hunk.lines.iter().filter(|(mark, _)| *mark != '+').map(|(_, line)| line.as_str()).collect();
        let start = if old.is_empty() {
            if anchor_line.is_some() && !hunk.at_end { cursor } else { file.len() }
        } else {
            // Models often repeat the anchor as the hunk's first line.
            let found = find(&file, &old, anchor_line.unwrap_or(cursor), hunk.at_end);
            match found.ok_or_else(|| missing(&old))? {
                (_, false) if strict => return Err(SEVERAL_PLACES.into()),
                (start, _) if strict && file[start..][..old.len()] != old => return Err(missing(&old)),
                (start, _) => start,
            }
        };
        result.extend(&file[copied..start]);
        cursor = start;
        for (mark, line) in &hunk.lines {
            match mark {
                '+' => result.push(line.as_str()),
                '-' => {}
                _ => result.push(file[cursor]),
            }
            cursor += usize::from(*mark != '+');
        }
        copied = cursor;
    }
    result.extend(&file[copied..]);
    let ending = if result.is_empty() || lacks_final_newline(body) { "" } else { "\n" };
    Ok(result.join("\n") + ending)
}

/// Where `wanted` first occurs from `start` on, and whether only there. Spaces at the ends of lines
/// count unless that leaves no match.
fn find(file: &[&str], wanted: &[&str], start: usize, at_end: bool) -> Option<(usize, bool)> {
    let last = file.len().checked_sub(wanted.len())?;
    let trims: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    trims.into_iter().find_map(|trim| {
        let matches = |&at: &usize| wanted.iter().zip(&file[at..]).all(|(a, b)| trim(a) == trim(b));
        let mut places = (if at_end { last.max(start) } else { start }..=last).filter(matches);
        places.next().map(|first| (first, places.next().is_none()))
    })
}

fn missing(lines: &[&str]) -> String {
    let shown = lines.iter().take(5).map(|line| format!("{line:.200}\n")).collect::<String>();
    format!(
        "these lines of the patch are not in the file, or not in this order; read the file again:\n{shown}"
    )
}
