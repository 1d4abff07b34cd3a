//! The bounds of a sandboxed command, from the config and the workspace.

use std::path::{Path, PathBuf};

use super::Shell;
use crate::os::{Bounds, Launch};
use crate::protocol::{Error, ErrorKind, Result};

/// What a command may write in the workspace.
pub(super) enum Access {
    None,
    /// For programs that are known only to read. Git LFS stores a file even to compare it.
    Caches,
    AllBut(Vec<PathBuf>),
}

impl Shell {
    pub(super) fn confine(&self, launch: &mut Launch, access: Access) -> Result<()> {
        let root = self.workspace.root().to_owned();
        let shared_temp = std::env::temp_dir();
        let shared_temp =
            shared_temp.canonicalize().map_err(|cause| Error::file(shared_temp.display(), cause))?;
        let hidden = self.workspace.folder.hidden.iter().filter(|path| path.exists()).cloned().collect();
        let mut bounds = Bounds {
            writable: vec![shared_temp.clone()],
            hidden,
            network: self.config.shell.network,
            ..Bounds::default()
        };
        // Python's locks and much else live here.
        bounds.writable.extend(Path::new("/dev/shm").canonicalize());
        if matches!(access, Access::Caches) {
            let cache = root.join(".git/lfs");
            bounds.writable.extend(cache.canonicalize().ok().filter(|real| *real == cache));
        }
        if let Access::AllBut(protected) = access {
            bounds.protected = protected;
            bounds.writable.push(root);
            for folder in &self.config.shell.writable {
                bounds.writable.extend(
                    expand(folder)?.and_then(|folder| self.workspace.root().join(folder).canonicalize().ok()),
                );
            }
        } else {
            bounds.read_only.push(root);
        }
        // Without mounts, nothing new can be made in a folder that holds something barred.
        let is_split =
            bounds.hidden.iter().chain(&bounds.read_only).any(|barred| barred.starts_with(&shared_temp));
        let has_mounts = self.features.get().is_some_and(|features| features.namespaces.is_ok());
        let temp =
            if is_split && !has_mounts { own_temp(&shared_temp, &self.workspace)? } else { shared_temp };
        launch.environment.push(("TMPDIR".into(), Some(temp)));
        launch.bounds = Some(bounds);
        Ok(())
    }
}

/// `~` is the user's home.
fn expand(folder: &str) -> Result<Option<PathBuf>> {
    match Path::new(folder).strip_prefix("~") {
        Ok(rest) => Ok(std::env::home_dir().map(|home| home.join(rest))),
        Err(_) if folder.starts_with(['~', '$']) || folder.is_empty() => Err(ErrorKind::Config.because(
            format!("shell.writable has {folder:?}: write a plain path, or one that starts with ~/"),
        )),
        Err(_) => Ok(Some(folder.into())),
    }
}

fn own_temp(shared: &Path, workspace: &crate::workspace::Workspace) -> Result<PathBuf> {
    let name = workspace.store().folder().file_name().unwrap_or_default();
    let folder = shared.join(format!("warpweft-{}", name.display()));
    std::fs::create_dir_all(&folder).map_err(|cause| Error::file(folder.display(), cause))?;
    Ok(folder)
}
