//! The product's own folders.

use std::path::PathBuf;

use etcetera::BaseStrategy;

use crate::protocol::{ErrorKind, Result};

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

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }
}
