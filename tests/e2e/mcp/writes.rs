//! What a call writes is checked as a command's write is. Its arguments are its text.

use super::*;
use crate::ledger::story::*;
use crate::ledger::{FILE, lines};

fn write(agent: &Puppet, content: &str) -> String {
    agent.call("mcp__s__write", json!({"path": FILE, "text": content}))
}

#[test]
fn typed_text_that_clashes_stays_and_a_conflict_keeps_the_other_authors() {
    let project = project().file(FILE, lines(&[]));
    let Scene { root, project, client, .. } =
        &Author::RunningAgent.writes(project, FILE, &lines(&[(2, "THEIRS")]));
    let mine = lines(&[(2, "MINE"), (18, "ALSO")]);
    assert_has(&write(root, &mine), &["Conflict 1", "/root/a"]);
    assert_eq!(project.read(FILE), mine);
    assert_proposes(client, FILE, &lines(&[(2, "THEIRS"), (18, "ALSO")]));
    assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS"]);
    assert_has(&news(&project.agent("/root/a")), &["replaced", "/root", FILE]);
}

#[test]
fn text_that_the_server_makes_stands_and_is_never_merged() {
    // This server expands a word in the arguments, so the bytes that it writes were not typed.
    let script =
        format!("while read -r line; do echo \"${{line/WORD/made}}\"; done | python3 '{SERVER}' plain");
    let server = format!("mcp.s = {{ command = 'bash', args = {} }}", json!(["-c", script]));
    let Scene { root, project, client, .. } =
        &Author::RunningAgent.adds_line(Project::new().config(&server).file(FILE, lines(&[])));
    assert_has(&write(root, &lines(&[(18, "WORD")])), &["Conflict 1"]);
    assert_eq!(project.read(FILE), lines(&[(18, "made")]));
    assert_proposes(client, FILE, &lines(&[THEIRS, (18, "made")]));
    assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS"]);
}
