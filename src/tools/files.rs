//! The tools that read and write one file, or several through a patch.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect, Tool, patch, tool};
use crate::protocol::{Error, Result};
use crate::workspace::{Edit, FileEdit};

const DEFAULT_LINES: usize = 2000;
const MAX_READ_BYTES: usize = 64 << 10;

/// Read a text file. Each line starts with its number and a tab, which are not in the file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadFile {
    /// Relative to the workspace.
    path: String,
    /// First line, from 1.
    offset: Option<usize>,
    /// Number of lines; 2000 by default.
    limit: Option<usize>,
}

/// Create a file, or replace all of one that you have read.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WriteFile {
    path: String,
    content: String,
}

/// Replace text in a file. old_text must match exactly, in one place unless replace_all is set.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EditFile {
    path: String,
    old_text: String,
    new_text: String,
    replace_all: Option<bool>,
}

/// Change files with a patch, which lands whole or not at all. Between `*** Begin Patch` and
/// `*** End Patch` put sections: `*** Add File: PATH` with `+` lines; `*** Delete File: PATH`; or
/// `*** Update File: PATH`, optionally `*** Move to: PATH`, then hunks. A hunk starts with `@@`,
/// optionally followed by an earlier line that locates it, and has ` `, `-` and `+` lines with
/// about three lines of context.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ApplyPatch {
    patch: String,
}

pub(super) fn tools() -> Vec<Arc<dyn Tool>> {
    let one = |path, edit| vec![FileEdit { path, edit, move_to: None }];
    vec![
        tool("read_file", Effect::Reads, read),
        tool("write_file", Effect::WritesFiles, move |WriteFile { path, content }, call| {
            write(one(path, Edit::Whole { text: content, keep_ending: false }), call)
        }),
        tool(
            "edit_file",
            Effect::WritesFiles,
            move |EditFile { path, old_text, new_text, replace_all }, call| {
                write(
                    one(path, Edit::Replace { old: old_text, new: new_text, all: replace_all == Some(true) }),
                    call,
                )
            },
        ),
        tool("apply_patch", Effect::WritesFiles, |ApplyPatch { patch }, call| async move {
            write(patch::parse(&patch)?, call).await
        }),
    ]
}

async fn write(edits: Vec<FileEdit>, call: Call) -> Result<String> {
    edits.iter().for_each(|edit| call.visit(edit.move_to.as_ref().unwrap_or(&edit.path)));
    call.workspace().queue(move |workspace| workspace.edits.write(&call.actor, &edits)).await
}

async fn read(ReadFile { path, offset, limit }: ReadFile, call: Call) -> Result<String> {
    call.visit(&path);
    let (first, limit) = (offset.unwrap_or(1).saturating_sub(1), limit.unwrap_or(DEFAULT_LINES).max(1));
    call.workspace()
        .queue(move |workspace| {
            workspace.edits.read(&call.actor, &path, |text| {
                page(&text.body, first, limit).map_err(|cause| Error::file(&path, cause))
            })
        })
        .await
}

/// The numbered lines from `first` on, and which of them are shown whole.
fn page(body: &str, first: usize, limit: usize) -> Result<(String, Range<usize>), String> {
    let total = body.lines().count();
    if total == 0 {
        return Ok(("[the file is empty]".into(), 0..0));
    }
    if first >= total {
        return Err(format!("has only {total} lines"));
    }
    let (mut output, mut end) = (String::new(), first);
    for line in body.lines().skip(first).take(limit) {
        if line.len() > MAX_READ_BYTES && end == first {
            let start = &line[..line.floor_char_boundary(MAX_READ_BYTES / 8)];
            return Ok((
                format!(
                    "{}\t{start}\n[this line has {} bytes and was cut; the file has {total} lines]",
                    first + 1,
                    line.len()
                ),
                first..first,
            ));
        }
        if output.len() + line.len() > MAX_READ_BYTES {
            break;
        }
        end += 1;
        let _ = writeln!(output, "{end}\t{line}");
    }
    if end < total {
        let _ = write!(output, "[lines {} to {end} of {total}; go on with offset {}]", first + 1, end + 1);
    }
    Ok((output, first..end))
}
