//! Lists a folder and compares it with the ledger by stamps alone. No file is read here.

use std::collections::HashMap;
use std::path::PathBuf;

use ignore::{DirEntry, WalkState};
use parking_lot::Mutex;

use crate::protocol::{Error, ErrorKind, Result, Timestamp};
use crate::store::Store;
use crate::workspace::folder::{Folder, disk};

const MAX_FILES: usize = 500_000;
const MAX_BASELINE_BYTES: u64 = 8 << 30;
const STAMPS_PER_QUERY: usize = 4096;

#[derive(Default)]
pub(super) struct Listing {
    pub files: Vec<String>,
    pub folders: Vec<PathBuf>,
}

fn too_large(what: String) -> Error {
    ErrorKind::Limit.because(format!(
        "the workspace has over {what}: open a smaller folder, or list data and build folders in .gitignore"
    ))
}

pub(super) fn list(workspace: &Folder, folder: &str, threads: usize) -> Result<Listing> {
    let listing = Mutex::new(Listing::default());
    let visit = |entry: Result<DirEntry, ignore::Error>| {
        let Some((kind, path)) = entry.ok().and_then(|entry| Some((entry.file_type()?, entry.into_path())))
        else {
            return WalkState::Continue;
        };
        let file = kind.is_file().then(|| workspace.relative(&path)).flatten();
        let mut listing = listing.lock();
        listing.files.extend(file);
        listing.folders.extend(kind.is_dir().then_some(path));
        if listing.files.len() > MAX_FILES { WalkState::Quit } else { WalkState::Continue }
    };
    let start = if folder.is_empty() { workspace.root.clone() } else { workspace.root.join(folder) };
    let mut walk = workspace.walk(&start);
    if threads == 1 {
        walk.build().map(visit).find(|state| *state == WalkState::Quit);
    } else {
        walk.threads(threads).build_parallel().run(|| Box::new(visit));
    }
    let listing = listing.into_inner();
    if listing.files.len() > MAX_FILES { Err(too_large(format!("{MAX_FILES} files"))) } else { Ok(listing) }
}

/// Those of `files` that are gone, or no longer have the stamp given.
pub(super) fn stale_files(
    workspace: &Folder,
    files: &[(String, i64)],
    threads: usize,
) -> Result<Vec<String>> {
    let now = Timestamp::now();
    let stale_size = |(path, stamp): &(String, i64)| match disk::metadata(&workspace.root.join(path)).ok()? {
        Some(metadata) if *stamp != 0 && disk::stamp(&metadata, now) == *stamp => None,
        found => Some((
            path.clone(),
            found.map(|metadata| metadata.len()).filter(|&size| size <= disk::MAX_STORED_BYTES).unwrap_or(0),
        )),
    };
    let check = |part: &[(String, i64)]| part.iter().filter_map(stale_size).collect::<Vec<_>>();
    let mut parts = files.chunks(files.len().div_ceil(threads).max(1));
    let stale: Vec<(String, u64)> = std::thread::scope(|scope| {
        let own = parts.next().unwrap_or_default();
        let others: Vec<_> = parts.map(|part| scope.spawn(move || check(part))).collect();
        check(own)
            .into_iter()
            .chain(others.into_iter().flat_map(|thread| thread.join().unwrap_or_default()))
            .collect()
    });
    if stale.iter().map(|(_, size)| size).sum::<u64>() > MAX_BASELINE_BYTES {
        return Err(too_large(format!("{} GiB of files", MAX_BASELINE_BYTES >> 30)));
    }
    Ok(stale.into_iter().map(|(path, _)| path).collect())
}

/// The ledger's stamps for the files under `folder`, read in short queries.
pub(super) fn known_stamps(store: &Store, folder: &str) -> Result<HashMap<String, i64>> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let (mut known, mut last) = (HashMap::new(), String::new());
    loop {
        let page = store.read(|db| db.stamps(&prefix, &last, STAMPS_PER_QUERY))?;
        let is_last = page.len() < STAMPS_PER_QUERY;
        last = page.keys().max().cloned().unwrap_or_default();
        known.extend(page);
        if is_last {
            return Ok(known);
        }
    }
}
