//! Compares and merges whole versions of a file, where `None` is no file. Nothing here touches the disk.

use std::collections::HashSet;

use super::text::{self, Merge, Side, Text};
use crate::protocol::{Error, ErrorKind, LineRange, Result, Version};
use crate::store::{Blob, Store};

/// The text of a file. One that does not exist is empty.
pub(super) fn text_of(path: &str, file: Option<&Blob>) -> Result<Text> {
    file.map_or(Ok(Text::default()), |blob| Text::decode(&blob.bytes))
        .map_err(|cause| Error::file(path, cause))
}

/// `body` in the encoding and line ends of `like`.
pub(super) fn rewritten(path: &str, like: &Text, body: &str) -> Result<Blob> {
    if body.len() > text::MAX_TEXT_BYTES {
        return Err(Error::file(path, format!("would be over {} MiB", text::MAX_TEXT_BYTES >> 20)));
    }
    like.rewrite(body).map(Blob::new).map_err(|cause| Error::file(path, cause))
}

/// A view is stored in its file's form, so that it has the file's version when the texts are equal.
pub(super) fn as_base(like: &Text, body: String) -> Blob {
    Blob::new(like.rewrite(&body).unwrap_or_else(|_| body.into_bytes()))
}

/// All of them as text, if all are. A missing file is empty.
pub(super) fn texts<const N: usize>(files: [Option<&Blob>; N]) -> Option<[Text; N]> {
    files.into_iter().map(|file| text_of("", file).ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn hunks(old: Option<&Blob>, new: Option<&Blob>) -> Vec<(LineRange, usize)> {
    let Some([old, new]) = texts([old, new]).filter(|_| old.is_some() && new.is_some()) else {
        return Vec::new();
    };
    let hunks = text::hunks(&text::lines(&old.body), &text::lines(&new.body));
    hunks
        .into_iter()
        .map(|hunk| (LineRange { start: hunk.old.start, end: hunk.old.end }, hunk.new.len()))
        .collect()
}

/// The lines of `old` that `new` changes. Empty unless both are text.
pub(super) fn changed_lines(old: Option<&Blob>, new: Option<&Blob>) -> Vec<LineRange> {
    hunks(old, new).into_iter().map(|(range, _)| range).collect()
}

/// The lines with words that `file` has and `other` lacks.
pub(super) fn lines_only_in(file: Option<&Blob>, other: Option<&Blob>) -> HashSet<String> {
    let [file, other] = [file, other].map(|file| text_of("", file).unwrap_or_default().body);
    let other: HashSet<&str> = other.lines().collect();
    let only = file.lines().filter(|line| line.contains(char::is_alphanumeric) && !other.contains(line));
    only.map(String::from).collect()
}

/// Where lines of `old` are in `new`.
pub(super) fn moved_ranges(ranges: &[LineRange], old: Option<&Blob>, new: Option<&Blob>) -> Vec<LineRange> {
    let hunks = hunks(old, new);
    let moved = |range: &LineRange| {
        let above = hunks.iter().filter(|(old, _)| old.end <= range.start);
        let shift = above.map(|(old, new)| *new as isize - (old.end - old.start) as isize).sum();
        LineRange {
            start: range.start.saturating_add_signed(shift),
            end: range.end.saturating_add_signed(shift),
        }
    };
    ranges.iter().map(moved).collect()
}

/// An empty range is the gap between two lines, and overlaps the same gap.
pub(super) fn overlap(a: &[LineRange], b: &[LineRange]) -> bool {
    a.iter().any(|a| b.iter().any(|b| a == b || (a.start < b.end && b.start < a.end)))
}

/// What to do where the two sides of a merge meet.
#[derive(Clone, Copy)]
pub(super) enum Merging {
    /// Nobody asked for it, so it must be clean and leave the syntax whole.
    Unasked,
    /// The user asked for it, or it is never written. Only changes of the same lines clash.
    Lenient,
    /// This side wins each clash.
    Preferring(Side),
}

/// The file with the changes from `base` to `wanted`, where `None` is no file. A clash gives `None`.
pub(super) fn merge_files(
    path: &str,
    [base, file, wanted]: [Option<&Blob>; 3],
    merging: Merging,
) -> Result<Option<Option<Blob>>> {
    if file == base || wanted == base || file == wanted {
        return Ok(Some(if file == base { wanted } else { file }.cloned()));
    }
    let (Some(_), Some(_), Some([base, file, wanted])) = (file, wanted, texts([base, file, wanted])) else {
        let Merging::Preferring(side) = merging else { return Ok(None) };
        return Ok(Some(if side == Side::Current { file } else { wanted }.cloned()));
    };
    let merged = match merging {
        Merging::Unasked if file.is_unicode() != wanted.is_unicode() => None,
        Merging::Unasked => text::safe_merge(path, &base.body, &file.body, &wanted.body),
        Merging::Lenient => Merge::lenient(&base.body, &file.body, &wanted.body).clean(),
        Merging::Preferring(side) => Some(Merge::new(&base.body, &file.body, &wanted.body).preferring(side)),
    };
    merged.map(|body| rewritten(path, &file, &body).map(Some)).transpose()
}

/// Whether `file` has all the changes from `base` to `wanted`.
pub(super) fn has_changes([base, file, wanted]: [Option<&Blob>; 3]) -> bool {
    let has_lines =
        |[base, file, wanted]: [Text; 3]| Merge::lenient(&base.body, &file.body, &wanted.body).adds_nothing();
    file == wanted
        || (file != base
            && file.is_some()
            && wanted.is_some()
            && texts([base, file, wanted]).is_some_and(has_lines))
}

/// A version as lines that each end in `\n`. One that is no text, or was not kept, is a single line that
/// stands for all its bytes.
#[derive(Clone, Default)]
pub(super) struct Content {
    pub version: Option<Version>,
    pub blob: Option<Blob>,
    pub is_text: bool,
    /// Legacy bytes are only guessed at, so their lines cannot be carried into a Unicode version or back.
    pub is_unicode: bool,
    pub body: String,
}

impl Content {
    pub fn of(blob: Option<Blob>) -> Self {
        Self::new(blob.as_ref().map(|blob| blob.version), blob)
    }

    pub fn new(version: Option<Version>, blob: Option<Blob>) -> Self {
        let text = text_of("", blob.as_ref()).ok().filter(|_| version.is_none() || blob.is_some());
        let (is_text, is_unicode) = (text.is_some(), text.as_ref().is_some_and(Text::is_unicode));
        let mut body = text.map_or_else(|| version.map(String::from).unwrap_or_default(), |text| text.body);
        if !body.is_empty() && !body.ends_with('\n') {
            body.push('\n');
        }
        Self { version, blob, is_text, is_unicode, body }
    }

    pub fn load(store: &Store, version: Option<Version>) -> Result<Self> {
        match store.content(version) {
            Err(cause) if cause.kind == ErrorKind::NotFound => Ok(Self::new(version, None)),
            blob => Ok(Self::new(version, blob?)),
        }
    }

    pub fn lines(&self) -> Vec<&str> {
        text::lines(&self.body)
    }

    /// Whether the two differ at most in line ends, which git may convert.
    pub fn is_same(&self, other: &Self) -> bool {
        self.version.is_some() == other.version.is_some() && self.body == other.body
    }

    /// `body` in this version's encoding and line ends.
    pub fn rewritten(&self, path: &str, body: &str) -> Result<Blob> {
        let like = text_of(path, self.blob.as_ref())?;
        let lacks_final_newline = !like.body.is_empty() && !like.body.ends_with('\n');
        rewritten(path, &like, body.strip_suffix('\n').filter(|_| lacks_final_newline).unwrap_or(body))
    }
}
