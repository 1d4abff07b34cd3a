//! What agents are told of others' work: each fact once, and briefly.

use super::story::*;
use super::*;

#[test]
fn a_formatter_over_forty_files_is_one_line_for_the_writer_the_author_and_the_parent() {
    let scene @ Scene { root, client, .. } = &Scene::new();
    let (author, writer) = (scene.spawn("a"), scene.spawn("b"));
    let add = |number| format!("*** Add File: src/a_module_with_a_long_name_{number}.py\n+value={number}\n");
    assert_ok(&author.call("apply_patch", patch(&(10..50).map(add).collect::<String>())));
    let result = writer.call("shell", json!({"command": "sed -i 's/=/ = /' src/*.py"}));
    assert_eq!(replacements(client).len(), 40);
    assert_no_conflict(client);
    assert_eq!(result.lines().filter(|line| line.contains(".py")).count(), 1, "{result}");
    scene.finish(&writer, "done");

    for (message, name) in [(result, "/root/a"), (news(&author), "/root/b"), (news(root), "/root/a")] {
        let names_files = |line: &&str| line.to_lowercase().contains("replaced") && line.contains(".py");
        let told = Vec::from_iter(message.lines().filter(names_files));
        assert!(told.len() == 1 && told[0].len() < 400 && message.len() < 2200, "{message}");
        assert_has(told[0], &[name, "40"]);
    }
    assert_eq!(news(&author), "");
}

#[test]
fn an_agent_that_had_finished_is_told_in_its_next_turn() {
    let scene @ Scene { root, project, client, .. } = &scene();
    set_line(root, 2, THEIRS.1);
    scene.end_turn("done");
    project.write(FILE, lines(&[]));
    settle(project, client);
    scene.next_turn("go on");
    let request = root.request().text();
    assert_has(request.split_once(Scene::PROMPT).unwrap().1, &["replaced"]);
    assert_eq!(news(root), "");
}

#[test]
fn two_edits_in_one_response_show_the_other_authors_diff_once() {
    let Scene { root, project, .. } = &Author::RunningAgent.adds_line(project());
    let edit = |old| ("edit_file", json!({"path": FILE, "old_text": old, "new_text": "MINE"}));
    let outputs = root.calls([edit("line 12"), edit("line 18")]);
    assert_eq!(outputs.each_ref().map(|output| output.matches("+THEIRS").count()), [1, 0], "{outputs:?}");
    assert_eq!(project.read(FILE), lines(&[THEIRS, (12, "MINE"), (18, "MINE")]));
}

#[test]
fn a_notice_leaves_out_files_that_only_the_agents_programs_touched() {
    let files = ["copied", "formatted", "generated", "shown"];
    let scene @ Scene { root, .. } = &Scene::new();
    let child = scene.spawn("a");
    for path in ["copied", "formatted", "shown"] {
        assert_ok(&child.write(path, "x=1\n\nend\n"));
    }
    for command in ["sed -i 's/=/ = /' formatted; cp copied generated", "cat shown"] {
        assert_ok(&root.call("shell", json!({"command": command})));
    }
    files.iter().for_each(|path| assert_ok(&child.edit(path, "end", "end\nTHEIRS")));
    let notice = news(root);
    assert_eq!(files.map(|path| notice.contains(path)), [false, false, false, true], "{notice}");
}
