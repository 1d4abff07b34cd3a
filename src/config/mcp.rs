//! The settings of one MCP server.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

/// An MCP server. It has either a `command` or a `url`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    /// The program of a stdio server. It is started in the workspace.
    pub command: Option<String>,
    pub args: Vec<String>,
    /// Environment variables to set for the program.
    pub env: BTreeMap<String, String>,
    /// Environment variables to pass on to the program, by name.
    pub env_vars: Vec<String>,
    /// The address of a streamable HTTP server.
    pub url: Option<String>,
    /// The environment variable that holds the bearer token.
    pub bearer_token_env: Option<String>,
    /// Sent with every HTTP request.
    pub headers: BTreeMap<String, String>,
    /// How long the start, and each call, may take. The default is 60.
    pub timeout_seconds: Option<NonZeroU32>,
    /// The only tools to offer, by the server's names for them.
    pub tools: Option<Vec<String>>,
    pub approval: McpApproval,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum McpApproval {
    /// A call asks first, unless its tool is declared read-only.
    #[default]
    Ask,
    /// No call asks.
    Allow,
}
