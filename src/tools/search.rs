//! The tools that find files and lines. They skip what git ignores, and see unsaved buffers.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use globset::{GlobBuilder, GlobSet};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use ignore::WalkState;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect, Tool, tool};
use crate::protocol::{Error, Result};
use crate::workspace::Workspace;

const MAX_FILES: usize = 1000;
const MAX_MATCHES: usize = 200;
/// How much of a line is shown, and how much of that comes before the match if the line is cut.
const SHOWN_CHARS: usize = 300;
const LEAD_BYTES: usize = 100;
/// The longest line that is searched.
const MAX_LINE_BYTES: usize = 64 << 20;

/// List the files of the workspace that git does not ignore.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListFiles {
    /// Such as `*.rs` or `src/**`.
    glob: Option<String>,
}

/// Find the lines that match a regular expression, as path:line:text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Rust syntax; `(?i)` ignores case.
    pattern: String,
    /// Only files that match this.
    glob: Option<String>,
}

pub(super) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![
        tool("list_files", Effect::Reads, |arguments, call: Call| async move {
            call.workspace().run(move |_| list(arguments, &call)).await
        }),
        tool("search", Effect::Reads, |arguments, call: Call| async move {
            call.workspace().run(move |_| search(arguments, &call)).await
        }),
    ]
}

fn list(ListFiles { glob }: ListFiles, call: &Call) -> Result<String> {
    let found = Mutex::new(Vec::new());
    each_file(call, glob.as_deref(), || {
        |path: String, _: &Path| {
            found.lock().push(path);
            WalkState::Continue
        }
    })?;
    let mut files = found.into_inner();
    let left_out = files.len().saturating_sub(MAX_FILES);
    if left_out > 0 {
        // The shallowest files say most about a project.
        files
            .select_nth_unstable_by_key(MAX_FILES, |path| memchr::memchr_iter(b'/', path.as_bytes()).count());
        files.truncate(MAX_FILES);
    }
    files.sort_unstable();
    Ok(match left_out {
        _ if files.is_empty() => "No files match.".into(),
        0 => files.join("\n"),
        _ => format!("{}\n[{left_out} more; narrow the glob]", files.join("\n")),
    })
}

fn search(Search { pattern, glob }: Search, call: &Call) -> Result<String> {
    let matcher =
        RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&pattern);
    let matcher = matcher
        .map_err(|cause| Error::invalid(format!("the pattern is no valid regular expression: {cause}")))?;
    let workspace: &Workspace = &call.workspace();
    let unsaved: BTreeMap<String, String> = workspace
        .buffers
        .open_paths()
        .into_iter()
        .filter_map(|path| Some((workspace.buffers.unsaved_text(&path)?, path)))
        .map(|(text, path)| (path, text))
        .collect();
    let (found, count) = (Mutex::new(BTreeMap::new()), AtomicUsize::new(0));
    each_file(call, glob.as_deref(), || {
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_LINE_BYTES))
            .build();
        let (matcher, unsaved, found, count) = (matcher.clone(), &unsaved, &found, &count);
        move |path: String, file: &Path| {
            let mut lines = String::new();
            let sink = Lossy(|number, line: &str| {
                let has_room = count.fetch_add(1, Ordering::Relaxed) < MAX_MATCHES;
                Ok(has_room
                    && writeln!(lines, "{path}:{number}:{}", excerpt(line.trim_end(), &matcher)).is_ok())
            });
            // A file that cannot be read has no matches.
            let _ = match unsaved.get(&path) {
                Some(text) => searcher.search_slice(&matcher, text.as_bytes(), sink),
                None => searcher.search_path(&matcher, file, sink),
            };
            if !lines.is_empty() {
                found.lock().insert(path, lines);
            }
            if count.load(Ordering::Relaxed) > MAX_MATCHES { WalkState::Quit } else { WalkState::Continue }
        }
    })?;
    let lines: String = found.into_inner().into_values().collect();
    Ok(match count.into_inner() {
        0 => "No matches.".into(),
        1..=MAX_MATCHES => lines,
        _ => lines + "[more matches not shown; narrow the pattern or the glob]",
    })
}

fn excerpt(line: &str, matcher: &RegexMatcher) -> String {
    if line.chars().nth(SHOWN_CHARS).is_none() {
        return line.into();
    }
    let found = matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
    let (before, rest) = line.split_at(line.floor_char_boundary(found.saturating_sub(LEAD_BYTES)));
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!(
        "{}{rest:.SHOWN_CHARS$}{}",
        mark(!before.is_empty()),
        mark(rest.chars().nth(SHOWN_CHARS).is_some())
    )
}

/// Visits the files that match `glob` on several threads, each with a visitor of its own.
fn each_file<V>(call: &Call, glob: Option<&str>, mut visitor: impl FnMut() -> V) -> Result<()>
where
    V: FnMut(String, &Path) -> WalkState + Send,
{
    let workspace = &call.workspace();
    let glob = glob.map(|glob| {
        Path::new(glob).strip_prefix(workspace.root()).ok().and_then(Path::to_str).unwrap_or(glob)
    });
    let glob = glob
        .map(|glob| glob.trim_start_matches("./").trim_end_matches('/'))
        .filter(|glob| !["", "."].contains(glob));
    let (start, matcher) = match glob {
        Some(glob) => aim(workspace, glob).map(|(start, matcher)| (start, Some(matcher)))?,
        None => (String::new(), None),
    };
    let (matcher, mut walk) = (&matcher, workspace.folder.walk(&workspace.root().join(&start)));
    // An ignored path that the glob names is walked too, unless the walk starts in an ignored folder anyway.
    if let Some(named) = glob.and_then(|glob| workspace.folder.resolve(glob).ok())
        && let Ok(found) = workspace.root().join(&named).metadata()
        && workspace.folder.is_ignored(&named, found.is_dir())
        && !workspace.folder.is_ignored(&start, true)
    {
        walk.add(workspace.root().join(named));
    }
    walk.build_parallel().run(|| {
        let mut visit = visitor();
        Box::new(move |entry| {
            let file = entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
            match file.as_ref().and_then(|file| Some((workspace.folder.relative(file.path())?, file.path())))
            {
                _ if call.turn.cancel.is_cancelled() => WalkState::Quit,
                Some((path, file)) if matcher.as_ref().is_none_or(|matcher| matcher.is_match(&path)) => {
                    visit(path, file)
                }
                _ => WalkState::Continue,
            }
        })
    });
    if call.turn.cancel.is_cancelled() { Err(Error::invalid("the turn was interrupted")) } else { Ok(()) }
}

/// Where the walk starts, and what the real paths in it must match. Starting at the glob's own folder saves
/// the rest of the walk, and reaches into an ignored one.
///
/// As in `.gitignore`, a glob with no `/` matches at any depth, and a folder covers what is in it.
fn aim(workspace: &Workspace, glob: &str) -> Result<(String, GlobSet)> {
    let literal = glob.split(['*', '?', '[', '{']).next().unwrap_or_default();
    let (folder, rest) = literal.rfind('/').map_or(("", glob), |end| (&glob[..=end], &glob[end + 1..]));
    let start = workspace.folder.resolve(folder)?;
    let prefix = match start.as_str() {
        _ if !glob.contains('/') => "**/".into(),
        "" => String::new(),
        start => globset::escape(start) + "/",
    };
    // Brackets are a class of characters, or part of a name such as `app/[id]`.
    let as_name = format!("{prefix}{}", rest.replace('[', "[[]"));
    let matcher = compile([format!("{prefix}{rest}"), as_name.clone()])
        .or_else(|error| if rest.contains(']') { compile([as_name]) } else { Err(error) })?;
    Ok((start, matcher))
}

fn compile(globs: impl IntoIterator<Item = String>) -> Result<GlobSet> {
    let globs = globs.into_iter().flat_map(|glob| [format!("{glob}/**"), glob]);
    let globs = globs.map(|glob| GlobBuilder::new(&glob).literal_separator(true).build());
    let set = globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
    set.map_err(|cause| Error::invalid(format!("the glob is invalid: {}", cause.kind())))
}
