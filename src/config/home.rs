//! The product's own folders.

use std::path::PathBuf;

use etcetera::BaseStrategy;

use crate::protocol::{ErrorKind, Result};

/// Where the usual programs keep credentials, below the user's home.
const CREDENTIALS: [&str; 20] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".password-store",
    ".cargo/credentials.toml",
    ".cargo/credentials",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".local/share/keyrings",
    ".cache/huggingface/token",
    ".codex/auth.json",
    ".claude/.credentials.json",
];

#[derive(Clone, Debug)]
pub struct Home {
    /// Holds `config.toml`.
    pub config: PathBuf,
    /// Holds the database of each workspace.
    pub state: PathBuf,
}

impl Home {
    pub fn at(folder: PathBuf) -> Self {
        Self { config: folder.clone(), state: folder }
    }

    /// `$WARPWEFT_HOME`, or else the platform's usual folders.
    pub fn find() -> Result<Self> {
        let lost = |cause: &dyn std::fmt::Display| {
            ErrorKind::Config
                .because(format!("no folder for settings and state ({cause}): set WARPWEFT_HOME"))
        };
        if let Some(folder) = std::env::var_os("WARPWEFT_HOME").filter(|folder| !folder.is_empty()) {
            return std::path::absolute(folder).map(Self::at).map_err(|cause| lost(&cause));
        }
        let base = etcetera::choose_base_strategy().map_err(|cause| lost(&cause))?;
        Ok(Self { config: base.config_dir().join("warpweft"), state: base.data_dir().join("warpweft") })
    }

    /// What no agent may read. Some lie inside others, for a workspace that is inside the outer one.
    pub fn secrets(&self) -> impl Iterator<Item = PathBuf> {
        let own = [self.config.clone(), self.config_file(), self.state.clone(), self.workspaces()];
        let user = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
        own.into_iter().chain(user.into_iter().flat_map(|home| CREDENTIALS.map(|name| home.join(name))))
    }

    pub fn workspaces(&self) -> PathBuf {
        self.state.join("workspaces")
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }
}
