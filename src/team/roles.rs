//! Roles. One adds instructions to a child, and can only narrow what it may do.

use crate::protocol::{Error, Result};

pub(super) const DEFAULT: &str = "default";

pub(super) struct Role {
    pub name: &'static str,
    pub instructions: &'static str,
    pub read_only: bool,
}

const ROLES: [Role; 3] = [
    Role { name: DEFAULT, instructions: "", read_only: false },
    Role { name: "worker", instructions: include_str!("../prompts/roles/worker.md"), read_only: false },
    Role { name: "explorer", instructions: include_str!("../prompts/roles/explorer.md"), read_only: true },
];

impl Role {
    pub fn find(name: &str) -> Result<&'static Self> {
        let unknown = || {
            Error::invalid(format!(
                "there is no agent_type {name:?}: use one of {}",
                ROLES.map(|role| role.name).join(", ")
            ))
        };
        ROLES.iter().find(|role| role.name.eq_ignore_ascii_case(name)).ok_or_else(unknown)
    }
}
