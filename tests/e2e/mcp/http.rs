//! Streamable HTTP servers.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::*;

/// The server ends when its stdin closes.
fn serve(token: &str) -> (Child, Scene) {
    let mut python = Command::new("python3");
    let mut server =
        python.args([SERVER, "http"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let settings = format!(
        "url = 'http://127.0.0.1:{port}/mcp?key=query-secret', bearer_token_env = 'TOKEN', headers.X-Team = 'blue'"
    );
    let project = Project::new().config(&format!("mcp.s = {{ {settings} }}"));
    (server, Scene::of(project.env("TOKEN", token).env("WARPWEFT_LOG", "trace")))
}

#[test]
fn a_server_gets_its_token_and_headers_and_its_loss_is_an_error() {
    let (mut server, scene) = serve("right-token");
    assert_eq!(scene.root.call("mcp__s__cancelled", json!({})), "0");
    assert_eq!(scene.root.call("shell", json!({"command": "echo \"[$TOKEN]\""})).trim(), "[]");
    server.wait().unwrap();
    for _ in 0..2 {
        assert_refused(&scene.root.call("mcp__s__cancelled", json!({})), &["`s`", "refused"]);
    }
}

#[test]
fn a_session_that_the_server_has_lost_is_made_again() {
    let (mut server, scene) = serve("right-token");
    assert_eq!(scene.root.call("mcp__s__cancelled", json!({"restart": true})), "0");
    assert_refused(&scene.root.call("mcp__s__cancelled", json!({})), &["session"]);
    assert_eq!(scene.root.call("mcp__s__cancelled", json!({})), "0");
    server.wait().unwrap();
}

#[test]
fn a_wrong_or_missing_token_is_reported_without_any_secret() {
    for (token, fact) in [("wrong-token", "401"), ("", "TOKEN")] {
        let (mut server, scene) = serve(token);
        let warning = scene.client.wait("window/showMessage", json!({}));
        assert_has(text(&warning["message"]), &["`s`", fact]);
        scene.client.stop();
        let all = format!("{warning} {}", scene.client.stderr());
        assert!(!all.contains("wrong-token") && !all.contains("query-secret"), "{all}");
        server.wait().unwrap();
    }
}
