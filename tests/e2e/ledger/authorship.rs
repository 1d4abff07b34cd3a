//! A line keeps its author when a program reformats, renames or moves it. A later replacement shows whose it is.

use super::story::*;
use super::*;

const THEIR_LINE: &str = "total=add( price,tax )";

/// Removes every line with `price` as an outside program, and asserts that this one was `/root/a`'s.
/// `/root/b` may have a row as the line's modifier, since a guessed descent never removes a replacement.
#[track_caller]
fn assert_still_theirs(Scene { project, client, .. }: &Scene, path: &str, line: &str) {
    let content = project.read(path);
    project.write(path, String::from_iter(content.split_inclusive('\n').filter(|it| !it.contains("price"))));
    settle(project, client);
    let change = &client.list("change/list", json!({"path": path}))[0];
    let mut rows = replacements(client);
    rows.retain(|row| row["changeId"] == change["id"] && row["authors"][0]["agentPath"] != "/root/b");
    let expected = json!({
        "path": path,
        "writers": [{"kind": "external"}],
        "authors": [{"agentPath": "/root/a"}],
        "removed": [{"text": line}],
    });
    assert_fits(&json!(rows), json!([expected]));
}

fn scene(project: Project) -> Scene {
    let theirs = lines(&[(2, &format!("line 2\n{THEIR_LINE}"))]);
    Author::FinishedAgent.writes(project.file("g", "first\nlast\n"), FILE, &theirs)
}

#[cfg(target_os = "linux")]
#[test]
fn an_author_survives_another_agents_formatter_rename_and_move() {
    let format = "sed -i 's/=/ = /; s/( /(/; s/ )/)/; s/,/, /' f.txt";
    let carry = "sed -n /price/p f.txt >> g; sed -i /price/d f.txt";
    for (commands, path, line) in [
        (&[format][..], FILE, "total = add(price, tax)"),
        (&["sed -i s/total/amount/ f.txt"], FILE, "amount=add( price,tax )"),
        (&["sort -o f.txt f.txt"], FILE, THEIR_LINE),
        (&["mv f.txt h"], "h", THEIR_LINE),
        (&[carry], "g", THEIR_LINE),
        (&[format, carry, "mv g h"], "h", "total = add(price, tax)"),
    ] {
        for supervise in [false, true] {
            eprintln!("{commands:?}, supervise = {supervise}");
            let scene = scene(project().config(&format!("shell.supervise = {supervise}")));
            let other = scene.spawn("b");
            commands.iter().for_each(|command| assert_ok(&other.call("shell", json!({"command": command}))));
            scene.finish(&other, "done");
            assert_still_theirs(&scene, path, line);
        }
    }
}

#[test]
fn an_author_survives_the_users_formatter_and_rename() {
    for (script, path, line) in [
        ("sed 's/=/ = /' f.txt > ../new; mv ../new f.txt", FILE, "total = add( price,tax )"),
        ("mv f.txt h", "h", THEIR_LINE),
    ] {
        let scene @ Scene { project, client, .. } = &scene(project());
        user_runs(project, script);
        settle(project, client);
        assert_still_theirs(scene, path, line);
    }
}

#[test]
fn an_author_survives_a_patch_that_moves_the_file_and_a_crash() {
    let mut scene = scene(project());
    assert_ok(&scene.root.call("apply_patch", patch("*** Update File: f.txt\n*** Move to: h\n")));
    assert_replaced(&scene.client, &[]);
    scene.crash_and_resume();
    assert_still_theirs(&scene, "h", THEIR_LINE);
}
