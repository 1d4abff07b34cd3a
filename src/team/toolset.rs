//! Which tools an agent gets: those that the config and its role leave it.

use std::sync::Arc;

use super::Team;
use super::tree::Tree;
use crate::guidance::Role;
use crate::model::Model;
use crate::protocol::{ErrorKind, Result};
use crate::store::Identity;
use crate::tools::{Mcp, Toolset, TurnContext};

impl Tree {
    pub(super) async fn toolset(
        &self,
        identity: &Identity,
        model: &Model,
        turn: &TurnContext,
    ) -> Result<Toolset> {
        let (config, mcp) = (&self.services.config, &self.services.mcp);
        let named = config.agent.tools.as_deref();
        let team = self.team()?;
        team.check_configured_tools()?;
        let is_named = |name: &str| named.is_some_and(|named| named.iter().any(|other| other == name));
        let mut tools = team.tools().to_vec();
        tools.extend(mcp.tools(turn).await);
        tools.retain(|tool| named.is_none() || is_named(tool.spec().name()));
        [named, identity.tools.as_deref()]
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|name| mcp.check_name(name));

        let mut hidden = vec![if model.prefers_patch() { "edit_file" } else { "apply_patch" }];
        hidden.retain(|name| !is_named(name));
        if !self.services.guidance.has_skills() {
            hidden.push("skill");
        }
        if identity.path.depth() >= config.limits.max_depth {
            hidden.push("spawn_agent");
        }
        Ok(Toolset::new(tools, hidden).narrowed_to(identity.tools.as_deref()))
    }

    /// Fails if a role's `tools` has a name that is no tool's.
    pub(super) fn check_role(&self, role: &Role) -> Result<()> {
        let Some(names) = &role.tools else { return Ok(()) };
        self.team()?.check_tool_names(names, &format!("the file of the role {}", role.name))
    }

    fn team(&self) -> Result<Arc<Team>> {
        self.team.upgrade().ok_or_else(|| ErrorKind::WrongState.because("warpweft is shutting down"))
    }
}

impl Team {
    /// Fails if the config's `agent.tools` has a name that is no tool's.
    pub fn check_configured_tools(&self) -> Result<()> {
        let names = self.services.config.agent.tools.as_deref().unwrap_or_default();
        self.check_tool_names(names, "the config's agent.tools")
    }

    /// Fails if `source` names something that is neither built in nor could be an MCP server's.
    fn check_tool_names(&self, names: &[String], source: &str) -> Result<()> {
        let exists = |name: &String| {
            name.starts_with(Mcp::PREFIX) || self.tools().iter().any(|tool| tool.spec().name() == name)
        };
        match names.iter().find(|name| !exists(name)) {
            Some(unknown) => {
                Err(ErrorKind::Config.because(format!("{source} names `{unknown}`, which is no tool")))
            }
            None => Ok(()),
        }
    }
}
