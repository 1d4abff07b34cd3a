//! MCP servers, played by `server.py`.

mod approvals;
mod calls;
mod faults;
mod http;
mod writes;

use crate::support::*;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/mcp/server.py");

/// Adds a stdio server.
fn with_server(project: Project, name: &str, arguments: &[&str]) -> Project {
    let arguments = json!([&[SERVER], arguments].concat());
    project.config(&format!("mcp.'{name}' = {{ command = 'python3', args = {arguments} }}"))
}

/// Has one server, `s`.
fn project() -> Project {
    with_server(Project::new(), "s", &["plain"])
}

/// The server's process ids, environment and arguments.
fn look(agent: &Puppet) -> Value {
    let output = agent.call("mcp__s__look", json!({}));
    serde_json::from_str(&output).expect(&output)
}

fn offered(agent: &Puppet) -> Vec<String> {
    agent.request().tools.iter().filter(|name| name.starts_with("mcp__")).cloned().collect()
}

/// Waits until the server has made this file.
fn wait_for_file(client: &Client, path: &str) {
    client.wait_where("change/recorded", |event| {
        event["changes"].as_array().unwrap().iter().any(|change| change["path"] == path)
    });
}
