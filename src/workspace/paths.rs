//! Which paths an agent may use. A ledger path is relative, uses `/`, and has no symlink in it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::Workspace;
use crate::protocol::{Error, Result};

/// Folders whose contents can make something run later.
const PROTECTED: [&str; 2] = [".git", ".warpweft"];

impl Workspace {
    /// The ledger path of the real file that `path` names. The file need not exist.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<String> {
        let path = path.as_ref();
        let real = real_path(&self.root.join(path)).map_err(|cause| Error::file(path.display(), cause))?;
        let outside = || {
            Error::file(
                path.display(),
                format!("is outside the workspace: use a path relative to {}", self.root.display()),
            )
        };
        self.relative(&real).ok_or_else(outside)
    }

    /// [`Self::resolve`], for a path that is to be written.
    pub(super) fn resolve_for_write(&self, path: &str) -> Result<String> {
        let resolved = self.resolve(path)?;
        match resolved
            .split('/')
            .find(|name| PROTECTED.iter().any(|folder| name.eq_ignore_ascii_case(folder)))
        {
            Some(folder) => Err(Error::file(path, format!("nothing in {folder} may be written by a tool"))),
            None => Ok(resolved),
        }
    }

    /// Whether a symlink has taken the place of one of a ledger path's folders, so that no file has that path.
    pub(super) fn is_behind_symlink(&self, path: &str) -> bool {
        path.match_indices('/').any(|(end, _)| self.root.join(&path[..end]).is_symlink())
    }

    /// `None` outside the workspace, and for a name that is not Unicode.
    pub fn relative(&self, real: &Path) -> Option<String> {
        if self.private.iter().any(|folder| real.starts_with(folder)) {
            return None;
        }
        let path = real.strip_prefix(&self.root).ok()?.to_str()?;
        Some(if cfg!(windows) { path.replace('\\', "/") } else { path.into() })
    }
}

/// Like `canonicalize`, but the end of the path may be missing, behind a symlink too.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    match (dunce::canonicalize(path), path.parent(), path.file_name()) {
        (Err(cause), Some(parent), Some(name)) if cause.kind() == io::ErrorKind::NotFound => {
            let parent = real_path(parent)?;
            let path = parent.join(name);
            path.read_link().map_or(Ok(path), |target| real_path(&parent.join(target)))
        }
        (found, ..) => found,
    }
}

/// The files that an agent may write: those that match a glob of each of its lists.
#[derive(Clone, Default)]
pub struct WriteScope(Arc<Vec<(Vec<String>, GlobSet)>>);

impl WriteScope {
    pub fn new(lists: &[Vec<String>]) -> Result<Self> {
        let compiled = lists.iter().map(|globs| Ok((globs.clone(), compile(globs)?)));
        compiled.collect::<Result<_>>().map(|lists| Self(Arc::new(lists)))
    }

    pub fn check(&self, path: &str) -> Result<()> {
        match self.0.iter().find(|(_, set)| !set.is_match(path)) {
            Some((globs, _)) => Err(Error::file(
                path,
                format!(
                    "is outside your write scope ({}): tell your parent what should change there",
                    globs.join(", ")
                ),
            )),
            None => Ok(()),
        }
    }

    /// Whether two globs may match one file. It errs towards yes.
    pub fn may_overlap(a: &str, b: &str) -> bool {
        let is_wild = |c| "*?[]{}".contains(c);
        let (a, b) = (tidy(a), tidy(b));
        let covers = |glob: &str, path: &str| compile(&[glob.into()]).is_ok_and(|set| set.is_match(path));
        let [(a_start, a_end), (b_start, b_end)] =
            [a, b].map(|glob| match (glob.find(is_wild), glob.rfind(is_wild)) {
                (Some(first), Some(last)) => (glob[..first].to_owned(), &glob[last + 1..]),
                _ if Path::new(glob).extension().is_some() => (glob.to_owned(), glob),
                _ => (format!("{glob}/"), ""),
            });
        if a_end == a || b_end == b {
            return covers(a, b) || covers(b, a);
        }
        (a_start.starts_with(&b_start) || b_start.starts_with(&a_start))
            && (a_end.ends_with(b_end) || b_end.ends_with(a_end))
    }
}

fn tidy(glob: &str) -> &str {
    glob.trim_start_matches("./").trim_end_matches('/')
}

/// A glob that names a folder covers everything in it.
fn compile(globs: &[String]) -> Result<GlobSet> {
    let invalid = |cause| Error::invalid(format!("write_scope: {cause}"));
    let mut set = GlobSetBuilder::new();
    for glob in globs.iter().map(|glob| tidy(glob)) {
        if glob.starts_with('/') || glob.starts_with("..") {
            return Err(Error::invalid(format!("write_scope: {glob} must be relative to the workspace")));
        }
        for pattern in [glob.to_owned(), format!("{glob}/**")] {
            set.add(GlobBuilder::new(&pattern).literal_separator(true).build().map_err(invalid)?);
        }
    }
    set.build().map_err(invalid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_overlap_when_one_file_could_match_both() {
        for (a, b) in
            [("src/**", "src/a.rs"), ("src", "src/x/*.rs"), ("**/*.rs", "src/**"), ("a.rs", "./a.rs")]
        {
            assert!(WriteScope::may_overlap(a, b), "{a} {b}");
        }
        for (a, b) in
            [("src/**", "docs/**"), ("**/*.rs", "**/*.md"), ("src/a.rs", "src/b.rs"), ("src", "src2")]
        {
            assert!(!WriteScope::may_overlap(a, b), "{a} {b}");
        }
    }
}
