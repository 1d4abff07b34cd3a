//! What the runtime says to models. The instructions are the same for every agent, so prompt caches
//! hit across a tree; whatever is particular to one agent comes after what it inherits.

use std::fmt::Write;

use super::Host;
use crate::config::Config;
use crate::protocol::{AgentPath, ContextKind, Input, Item, ItemBody};
use crate::tools::Services;

const INSTRUCTIONS: &str = concat!(include_str!("../prompts/base.md"), include_str!("../prompts/team.md"));
const SKILLS: &str = "Skills. Load one with the skill tool before you do what it covers.";
const CHILD: &str = include_str!("../prompts/child.md");
/// Histories store these words, and a compaction finds the notice by them.
const INTERRUPTED: &str = "[Your turn was interrupted here:";

pub fn instructions(config: &Config) -> &str {
    config.agent.instructions.as_deref().unwrap_or(INSTRUCTIONS)
}

/// Where the agent works, and what people have written for it there. Empty if the config's own instructions
/// replace the first, and nobody has written anything.
pub(super) fn environment(services: &Services, host: &dyn Host) -> String {
    let (guidance, config) = (&services.guidance, &services.config.agent);
    let offers = |tool: &str| config.tools.as_ref().is_none_or(|named| named.iter().any(|name| name == tool));
    let list = |heading: &str, rows: Vec<(String, String)>| {
        let rows: String =
            rows.iter().map(|(name, description)| format!("\n- {name}: {description}")).collect();
        (!rows.is_empty()).then(|| format!("[{heading}]{rows}"))
    };
    let place = format!(
        "[Environment]\nWorkspace: {}\nSystem: {}",
        services.workspace.root().display(),
        std::env::consts::OS
    );
    let roles = list(
        "More values for agent_type",
        guidance
            .custom_roles(|role| host.check_role(role))
            .into_iter()
            .map(|role| (role.name, role.description))
            .collect(),
    );
    let skills =
        list(SKILLS, guidance.skills().into_iter().map(|skill| (skill.name, skill.description)).collect());
    config
        .instructions
        .is_none()
        .then_some(place)
        .into_iter()
        .chain(roles.filter(|_| offers("spawn_agent")))
        .chain(skills.filter(|_| offers("skill")))
        .chain(guidance.general_instructions())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Tells a child who it is.
pub fn identity(
    path: &AgentPath,
    nickname: &str,
    parent: &AgentPath,
    role: &str,
    write_scopes: &[Vec<String>],
) -> Item {
    let mut text = CHILD
        .replace("{path}", path.as_str())
        .replace("{nickname}", nickname)
        .replace("{parent}", parent.as_str());
    for globs in write_scopes {
        let _ = write!(text, "\nYou may write only files that match: {}\n", globs.join(", "));
    }
    Item::context(ContextKind::Identity, format!("{text}\n{role}").trim_end())
}

/// Tells an agent that its turn did not get to finish.
pub fn interruption(reason: &str) -> Item {
    let text = format!("{INTERRUPTED} {reason}. Take up what it left undone only if you are asked to.]");
    Item::context(ContextKind::Notice, text)
}

pub(super) fn is_interruption(item: &Item) -> bool {
    matches!(&item.body, ItemBody::Context { kind: ContextKind::Notice, text } if text.starts_with(INTERRUPTED))
}

/// The user's input as one text. Histories store it, and the VS Code chat finds attachments by these words.
pub fn user_text(input: &[Input]) -> String {
    let part = |input: &Input| match input {
        Input::Text { text } => text.clone(),
        Input::Image(_) => "[The user attached an image]".into(),
        Input::File { path } => format!("[The user points at the file {path}]"),
        Input::Selection { path, start_line, end_line, text } => {
            format!(
                "[The user selected lines {start_line} to {end_line} of {path}]\n{text}\n[End of selection]"
            )
        }
    };
    input.iter().map(part).collect::<Vec<_>>().join("\n\n")
}
