//! Every row of the write table, for each tool that writes.

use super::*;

#[derive(Clone, Copy, Debug)]
enum Tool {
    Write,
    Edit,
    Patch,
}

const TOOLS: [Tool; 3] = [Tool::Write, Tool::Edit, Tool::Patch];

impl Tool {
    /// Makes a line `MINE`, as an agent does that remembers the first twenty lines.
    fn set(self, agent: &Puppet, line: usize) -> String {
        match self {
            Self::Write => agent.write(FILE, &lines(&[(line, "MINE")])),
            Self::Edit => agent.edit(FILE, &format!("line {line}\n"), "MINE\n"),
            Self::Patch => agent.call("apply_patch", update(FILE, &format!("-line {line}\n+MINE\n"))),
        }
    }
}

fn update(path: &str, hunk: &str) -> Value {
    patch(&format!("*** Update File: {path}\n@@\n{hunk}"))
}

fn add(content: &str) -> String {
    format!("*** Add File: {FILE}\n{}", content.lines().map(|line| format!("+{line}\n")).collect::<String>())
}

const DELETE: &str = "*** Delete File: f.txt\n";

/// For each tool and each kind of other author: the root reads, and then line 2 becomes `THEIRS`.
fn after_another_author(tools: &[Tool], story: impl Fn(&Scene, Tool, &str)) {
    for &tool in tools {
        let by_agent = scene();
        set_line(&by_agent.spawn("a"), 2, "THEIRS");
        story(&by_agent, tool, "/root/a");

        let by_program = scene();
        by_program.project.write(FILE, lines(&[(2, "THEIRS")]));
        story(&by_program, tool, "an outside program");
    }
}

#[test]
fn a_file_that_was_never_read_is_not_written_whole() {
    let Scene { root, project, client, .. } = &Scene::of(project());
    assert_refused(&root.write(FILE, "new\n"), &["read it first"]);
    assert_refused(&root.call("apply_patch", patch(&add("new"))), &["read it first"]);
    assert_refused(&root.call("apply_patch", patch(&(DELETE.to_owned() + &add("new")))), &["read it first"]);
    assert_eq!(project.read(FILE), lines(&[]));
    assert_no_conflict(client);
}

#[test]
fn a_file_at_the_base_is_written_and_both_versions_are_kept() {
    for tool in TOOLS {
        let Scene { root, project, client, thread } = &scene();
        assert_eq!(tool.set(root, 18), "Updated f.txt.");
        assert_eq!(project.read(FILE), lines(&[(18, "MINE")]));
        let change = recorded(client, FILE);
        assert_fits(
            &change,
            json!({"cause": "tool", "authors": [{"agentPath": "/root", "threadId": thread}]}),
        );
        assert_eq!(client.content(&change["before"]), lines(&[]));
        assert_eq!(client.content(&change["after"]), project.read(FILE));
    }
}

#[test]
fn a_change_elsewhere_is_kept_and_shown() {
    after_another_author(&TOOLS, |scene, tool, author| {
        let output = tool.set(&scene.root, 3);
        assert_ok(&output);
        assert_has(&output, &[author, "-line 2", "+THEIRS"]);
        assert_eq!(scene.project.read(FILE), lines(&[(2, "THEIRS"), (3, "MINE")]));
        assert_no_conflict(&scene.client);
    });
}

#[test]
fn a_change_of_the_same_lines_is_a_conflict() {
    after_another_author(&TOOLS, |Scene { root, project, client, .. }, tool, author| {
        assert_refused(&tool.set(root, 2), &["nothing was written", author, "2\tTHEIRS", "conflict 1"]);
        assert_eq!(project.read(FILE), lines(&[(2, "THEIRS")]));
        let conflict = only_conflict(client);
        assert_fits(&conflict, json!({"kind": "refused", "path": FILE, "ranges": [{"start": 1, "end": 2}]}));
        let sides = ["base", "current", "proposed"].map(|side| client.content(&conflict[side]));
        assert_eq!(sides, [lines(&[]), lines(&[(2, "THEIRS")]), lines(&[(2, "MINE")])]);
    });
}

#[test]
fn an_edit_whose_context_changed_is_merged() {
    let Scene { root, project, .. } = &scene();
    project.write(FILE, lines(&[(2, "THEIRS")]));
    assert_has(&root.edit(FILE, "line 2\nline 3\nline 4\n", "line 2\nline 3\nFOUR\n"), &["+THEIRS"]);
    assert_has(&root.call("apply_patch", update(FILE, "-line 1\n+ONE\n line 2\n")), &["+THEIRS"]);
    assert_eq!(project.read(FILE), lines(&[(1, "ONE"), (2, "THEIRS"), (4, "FOUR")]));
}

#[test]
fn an_edit_whose_text_now_occurs_twice_lands_where_it_was_meant() {
    for tool in [Tool::Edit, Tool::Patch] {
        let Scene { root, project, .. } = &scene();
        project.write(FILE, lines(&[(2, "line 18")]));
        assert_ok(&tool.set(root, 18));
        assert_eq!(project.read(FILE), lines(&[(2, "line 18"), (18, "MINE")]));
    }
}

#[test]
fn an_edit_whose_line_changed_does_not_stray_to_a_like_one() {
    let functions = |load, save| format!("def load():\n  return {load}\ndef save():\n  return {save}\n");
    let hunk = patch("*** Update File: f.txt\n@@ def load():\n-  return None\n+  return MINE\n");
    let Scene { root, project, .. } = &Scene::of(Project::new().file(FILE, functions("None", "None")));
    root.read(FILE);
    project.write(FILE, functions("THEIRS", "None"));
    assert_refused(&root.edit(FILE, "None", "MINE"), &["2 places"]);
    assert_refused(&root.call("apply_patch", hunk.clone()), &["same lines"]);
    assert_eq!(project.read(FILE), functions("THEIRS", "None"));

    project.write(FILE, functions("None", "THEIRS"));
    assert_ok(&root.call("apply_patch", hunk));
    assert_eq!(project.read(FILE), functions("MINE", "THEIRS"));
}

#[test]
fn an_edit_takes_no_part_of_a_word_that_has_grown() {
    let Scene { root, project, .. } = &scene();
    for theirs in ["line 30", "line 3.5", "outline 3"] {
        project.write(FILE, lines(&[(3, theirs)]));
        assert_refused(&root.edit(FILE, "line 3", "line 5"), &["same lines", theirs]);
    }
    project.write(FILE, lines(&[(3, "line 3. THEIRS")]));
    assert_ok(&root.edit(FILE, "line 3", "MINE"));
    assert_eq!(project.read(FILE), lines(&[(3, "MINE. THEIRS")]));
}

#[test]
fn a_patch_does_not_undo_anothers_indentation() {
    let Scene { root, project, .. } = &scene();
    project.write(FILE, lines(&[(2, "    line 2")]));
    assert_refused(&Tool::Patch.set(root, 2), &["same lines"]);
    assert_eq!(project.read(FILE), lines(&[(2, "    line 2")]));
}

#[test]
fn a_file_made_during_the_turn_can_be_edited_unread() {
    for tool in [Tool::Edit, Tool::Patch] {
        let scene = Scene::new();
        assert_eq!(scene.spawn("a").write(FILE, &lines(&[])), "Created f.txt.");
        assert_has(&tool.set(&scene.root, 5), &["Updated", "/root/a"]);
        assert_eq!(scene.project.read(FILE), lines(&[(5, "MINE")]));
    }
}

#[test]
fn a_file_deleted_meanwhile_is_a_conflict_until_the_agent_has_seen_it_gone() {
    for tool in TOOLS {
        let Scene { root, project, client, .. } = &scene();
        std::fs::remove_file(project.path(FILE)).unwrap();
        assert_refused(&tool.set(root, 2), &["was deleted by an outside program"]);
        assert!(!project.exists(FILE));
        assert_eq!(client.content(&only_conflict(client)["proposed"]), lines(&[(2, "MINE")]));

        assert_refused(&root.read(FILE), &["does not exist"]);
        assert_eq!(root.write(FILE, "anew\n"), "Created f.txt.");
        assert_no_conflict(client);
    }
}

#[test]
fn a_file_created_meanwhile_is_a_conflict() {
    let Scene { root, project, client, .. } = &scene();
    assert_eq!(root.call("apply_patch", patch(DELETE)), "Deleted f.txt.");
    project.write(FILE, "theirs\n");
    assert_refused(&root.write(FILE, "mine\n"), &["was created by an outside program"]);
    assert_refused(&root.call("apply_patch", patch(&add("mine"))), &["was created by"]);
    assert_eq!(project.read(FILE), "theirs\n");
    assert_eq!(client.content(&only_conflict(client)["proposed"]), "mine\n");
}

#[test]
fn a_stale_rewrite_by_patch_loses_nothing() {
    let rewrite = add(&lines(&[(18, "MINE")]));
    for patches in [vec![rewrite.clone()], vec![DELETE.to_owned() + &rewrite], vec![DELETE.into(), rewrite]] {
        after_another_author(&[Tool::Patch], |Scene { root, project, client, .. }, _, author| {
            for hunks in &patches {
                let output = root.call("apply_patch", patch(hunks));
                if hunks == DELETE {
                    assert_refused(&output, &[author, "so it was not deleted"]);
                    assert_fits(&only_conflict(client), json!({"proposed": null}));
                }
            }
            assert_eq!(project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]));
            assert_no_conflict(client);
        });
    }
}

#[test]
fn a_moved_file_takes_the_other_authors_lines_along() {
    let Scene { root, project, .. } = &scene();
    project.write(FILE, lines(&[(2, "THEIRS")]));
    let hunks = "*** Update File: f.txt\n*** Move to: new/g.txt\n@@\n-line 9\n+MINE\n";
    assert_ok(&root.call("apply_patch", patch(hunks)));
    assert_ok(&root.write("new/g.txt", &lines(&[(9, "AGAIN")])));
    assert_eq!(project.read("new/g.txt"), lines(&[(2, "THEIRS"), (9, "AGAIN")]));
    assert!(!project.exists(FILE));
}

#[test]
fn a_patch_with_one_bad_file_writes_none() {
    let Scene { root, project, client, .. } = &scene();
    project.write(FILE, lines(&[(2, "THEIRS")]));
    project.write("z", "a file, so no folder");
    for (last, cause) in [
        ("*** Update File: f.txt\n@@\n-line 2\n+MINE\n", "same lines"),
        ("*** Update File: f.txt\n@@\n-no such line\n+MINE\n", "not in the file"),
        ("*** Add File: z/y\n+y\n", "z/y"),
    ] {
        assert_refused(&root.call("apply_patch", patch(&format!("*** Add File: a\n+a\n{last}"))), &[cause]);
        assert!(!project.exists("a"));
    }
    assert!(!changed_paths(client).contains(&"a".into()));
}
