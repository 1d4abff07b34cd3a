//! An agent's address in its tree, and the rules for names.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Result};

const ROOT: &str = "/root";
const MAX_NAME: usize = 64;

/// `/root`, or a path below it such as `/root/research`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct AgentPath(String);

impl AgentPath {
    pub fn root() -> Self {
        Self(ROOT.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0 == ROOT
    }

    /// The last segment.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The root is at depth 0.
    pub fn depth(&self) -> usize {
        self.0.matches('/').count().saturating_sub(1)
    }

    /// Whether this is `ancestor` or lies below it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        self.0.strip_prefix(&ancestor.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn child(&self, name: &str) -> Result<Self> {
        let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if !plain || name.is_empty() || name.len() > MAX_NAME || name == "root" {
            return Err(Error::invalid(format!(
                "{name:?} cannot name an agent: use 1 to {MAX_NAME} lower-case letters, digits and \
                 underscores, and not \"root\""
            )));
        }
        Ok(Self(format!("{self}/{name}")))
    }

    /// The path that `target` names for this agent: a full path, or one below this agent.
    pub fn resolve(&self, target: &str) -> Result<Self> {
        let (start, rest) = match target.strip_prefix("/root/") {
            _ if target == ROOT => return Ok(Self::root()),
            Some(rest) => (Self::root(), rest),
            None if target.starts_with('/') || target == "root" => {
                return Err(Error::invalid(format!(
                    "{target:?} is no agent path: full paths start with {ROOT}"
                )));
            }
            None => (self.clone(), target),
        };
        rest.split('/').try_fold(start, |path, name| path.child(name))
    }
}

impl fmt::Display for AgentPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_resolve_below_the_sender_or_from_the_root() {
        let sender = AgentPath::root().child("a").unwrap();
        for (target, path) in
            [("b", "/root/a/b"), ("b/c", "/root/a/b/c"), ("/root/b", "/root/b"), ("/root", "/root")]
        {
            assert_eq!(sender.resolve(target).unwrap().as_str(), path);
        }
        for target in ["", "..", "../b", "./b", "B", "a-b", "root", "/rooted", "/root/", "/root/root", "a//b"]
        {
            assert!(sender.resolve(target).is_err(), "{target}");
        }
    }

    #[test]
    fn a_shared_prefix_is_no_ancestry() {
        let [a, ab] = ["a", "ab"].map(|name| AgentPath::root().child(name).unwrap());
        assert!(!ab.is_within(&a));
        assert!(a.child("b").unwrap().is_within(&a));
    }
}
