//! Which tools an agent gets: those that the config and its role leave it.

use std::sync::Arc;

use super::Team;
use super::tree::Tree;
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
        self.check_tool_names(named, "the config's agent.tools")?;
        let is_named = |name: &str| named.is_some_and(|named| named.iter().any(|other| other == name));
        let mut tools = self.team()?.tools().to_vec();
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

    /// Fails if `source` names something that is neither built in nor could be an MCP server's.
    pub(super) fn check_tool_names(&self, names: Option<&[String]>, source: &str) -> Result<()> {
        let Some(names) = names else { return Ok(()) };
        let team = self.team()?;
        let exists = |name: &String| {
            name.starts_with(Mcp::PREFIX) || team.tools().iter().any(|tool| tool.spec().name() == name)
        };
        match names.iter().find(|name| !exists(name)) {
            Some(unknown) => {
                Err(ErrorKind::Config.because(format!("{source} names `{unknown}`, which is no tool")))
            }
            None => Ok(()),
        }
    }

    fn team(&self) -> Result<Arc<Team>> {
        self.team.upgrade().ok_or_else(|| ErrorKind::WrongState.because("warpweft is shutting down"))
    }
}
