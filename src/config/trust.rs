//! What a workspace's own `.warpweft/config.toml` may set.
//!
//! It comes from whoever wrote the repository. Until the user trusts it, as it now reads, it can
//! only make limits and the sandbox tighter.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::{ApprovalPolicy, Config, Home, Sandbox};
use crate::protocol::{Error, Result, Version};

pub fn workspace_config(workspace: &Path) -> PathBuf {
    workspace.join(".warpweft/config.toml")
}

impl Home {
    fn trust_file(&self, workspace: &Path) -> PathBuf {
        let workspace = dunce::canonicalize(workspace).unwrap_or_else(|_| workspace.into());
        self.workspaces()
            .join(format!("{:.32}.trusted", Version::of(workspace.as_os_str().as_encoded_bytes())))
    }

    pub(super) fn trusts(&self, workspace: &Path, config: &str) -> bool {
        std::fs::read(self.trust_file(workspace))
            .is_ok_and(|trusted| trusted == Version::of(config.as_bytes()).0)
    }

    /// Trusts the workspace for as long as its config has this text, or with `None` no longer.
    pub fn set_trust(&self, workspace: &Path, config: Option<&str>) -> Result<()> {
        let file = self.trust_file(workspace);
        let done = match config {
            Some(text) => std::fs::create_dir_all(self.workspaces())
                .and_then(|()| std::fs::write(&file, Version::of(text.as_bytes()).0)),
            None if file.exists() => std::fs::remove_file(&file),
            None => Ok(()),
        };
        done.map_err(|cause| Error::file(file.display(), cause))
    }
}

/// Removes the settings that need trust, and returns their names.
pub(super) fn keep_tightening(settings: &mut Table, own: &Config, theirs: &Config) -> Vec<String> {
    let strictness = |sandbox| {
        [Sandbox::Off, Sandbox::Workspace, Sandbox::ReadOnly].iter().position(|&other| other == sandbox)
    };
    let own_limits = Table::try_from(own.limits).unwrap_or_default();
    let is_tightening = |table: &str, key: &str, value: &Value| match (table, key) {
        ("limits", _) => value.as_integer() <= own_limits.get(key).and_then(Value::as_integer),
        ("shell", "sandbox") => strictness(theirs.shell.sandbox) >= strictness(own.shell.sandbox),
        ("shell", "approval") => {
            theirs.shell.approval == ApprovalPolicy::Never || own.shell.approval == ApprovalPolicy::Ask
        }
        ("shell", "network") => theirs.shell.network <= own.shell.network,
        _ => false,
    };
    let mut ignored = Vec::new();
    settings.retain(|table, value| {
        let Value::Table(keys) = value else {
            ignored.push(table.to_string());
            return false;
        };
        keys.retain(|key, value| {
            let is_kept = is_tightening(table, key, value);
            ignored.extend((!is_kept).then(|| format!("{table}.{key}")));
            is_kept
        });
        true
    });
    ignored
}
