//! Which paths an agent may use. A ledger path is relative, uses `/`, and has no symlink in it.

use std::io;
use std::path::{Path, PathBuf};

use super::Folder;
use crate::protocol::{Error, Result};

/// Folders whose contents can make something run later.
const PROTECTED: [&str; 2] = [".git", ".warpweft"];

impl Folder {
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
    pub fn resolve_for_write(&self, path: &str) -> Result<String> {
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
    pub fn is_behind_symlink(&self, path: &str) -> bool {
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
