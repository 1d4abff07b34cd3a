//! The user's settings, and where they and the stored state live.

mod home;
mod load;
mod mcp;
mod trust;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::Effort;
pub use home::Home;
pub use mcp::{McpApproval, McpServer};
pub use trust::workspace_config;

/// The contents of `config.toml`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The model, as `provider/model`.
    pub model: Option<String>,
    /// How much models reason, unless a thread says. Without it, the provider decides.
    pub reasoning_effort: Option<Effort>,
    /// Providers by name. One named like a built-in provider replaces it.
    pub providers: BTreeMap<String, Provider>,
    /// MCP servers by name.
    pub mcp: BTreeMap<String, McpServer>,
    pub agent: AgentConfig,
    pub limits: Limits,
    pub shell: ShellConfig,
    /// Whether the workspace's own files may do all that the user's can.
    #[serde(skip)]
    pub is_trusted: bool,
    /// Names the workspace's settings that were ignored.
    #[serde(skip)]
    pub warning: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub api: Api,
    /// Such as `http://127.0.0.1:11434/v1`.
    pub base_url: String,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    /// In tokens, for all its models. Without it, each model's own.
    pub context_window: Option<u64>,
    /// The most tokens in one response. Without it, the provider decides; the `anthropic` API gets 32,000.
    pub max_output_tokens: Option<u64>,
    /// How long the provider may send nothing before the request is tried again. The default is 600.
    pub stall_seconds: Option<std::num::NonZeroU32>,
}

/// A provider's wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
}

/// Narrows what every agent is given, to suit a small model.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    /// Replaces the built-in instructions and the description of the environment.
    pub instructions: Option<String>,
    /// The only tools to offer.
    pub tools: Option<Vec<String>>,
}

/// Limits per tree.
#[derive(Clone, Copy, Debug, Deserialize, serde::Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Children in a turn at once.
    pub max_running: std::num::NonZeroU32,
    /// Turns that may wait for a slot. With 0, a start past `max_running` is refused.
    pub max_queued: usize,
    /// Children whose history is in memory.
    pub max_resident: std::num::NonZeroU32,
    /// Open children.
    pub max_agents: usize,
    /// Levels below the root.
    pub max_depth: usize,
    /// Unread mail per mailbox. A result always fits.
    pub max_mail: usize,
    /// Output plus new input, since the user last wrote.
    pub max_tokens: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_running: const { std::num::NonZeroU32::new(8).unwrap() },
            max_queued: 64,
            max_resident: const { std::num::NonZeroU32::new(32).unwrap() },
            max_agents: 128,
            max_depth: 3,
            max_mail: 256,
            max_tokens: 5_000_000,
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ShellConfig {
    pub sandbox: Sandbox,
    pub approval: ApprovalPolicy,
    /// Whether sandboxed commands may use the network.
    pub network: bool,
    /// More folders that sandboxed commands may write, such as `~/.cargo`.
    pub writable: Vec<String>,
    /// Whether to pause a command's writes to learn their exact author, where the system allows it.
    pub supervise: bool,
}

impl Default for ShellConfig {
    fn default() -> Self {
        Self {
            sandbox: Sandbox::Workspace,
            approval: ApprovalPolicy::Ask,
            network: false,
            writable: Vec::new(),
            supervise: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    /// Agents may write nothing in the workspace.
    ReadOnly,
    /// Agents may write in the workspace and the temp folder.
    Workspace,
    /// Commands run unconfined and unasked.
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalPolicy {
    Ask,
    /// What would ask is denied.
    Never,
}
