//! `warpweft threads` and `warpweft show`.

use super::*;

/// Runs a task to its answer, and returns the short id of its thread.
fn finished(project: &Project, args: &[&str], answer: &str) -> String {
    let run = start(project, &[&["run"], args].concat());
    project.agent("/root").say(answer);
    word_after(&run.ends(0).stderr, "--resume").into()
}

#[test]
fn threads_are_listed_forked_renamed_and_deleted_by_short_id() {
    let project = Project::new();
    assert_has(&exits(1, &project, &["show"]).stderr, &["no threads"]);
    let first = finished(&project, &["FIRST-TASK"], "FIRST-ANSWER");
    let fork = stdout(&project, &["threads", "fork", &first]).trim().to_owned();
    stdout(&project, &["threads", "rename", &fork, "THE-FORK"]);
    let list = stdout(&project, &["threads"]);
    let rows: Vec<&str> = list.lines().skip(1).collect();
    assert_has(rows[0], &[&fork, "THE-FORK"]);
    assert_has(rows[1], &[&first, "completed", "FIRST-TASK"]);

    stdout(&project, &["threads", "delete", &first]);
    assert_has(&exits(1, &project, &["show", &first]).stderr, &[&first]);
    let run = start(&project, &["run", "--resume", &fork, "MORE"]);
    assert!(project.agent("/root").request().has("FIRST-ANSWER"));
    project.agent("/root").say("Done.");
    run.ends(0);
}

#[test]
fn an_id_that_fits_several_threads_is_refused() {
    let project = Project::new();
    let server = project.serve();
    let ids: Vec<String> = (0..17).map(|_| server.start_thread()).collect();
    let alike = |id: &String| ids.iter().filter(|other| other[35..] == id[35..]).count() > 1;
    let id = ids.iter().find(|id| alike(id)).unwrap();
    assert_has(&exits(2, &project, &["threads", "delete", &id[35..]]).stderr, &["more than one", id]);
}

#[test]
fn show_reads_a_tree_that_another_process_is_running() {
    let scene = Scene::new();
    let (done, busy) = (scene.spawn("done"), scene.spawn("busy"));
    assert_ok(&busy.call("spawn_agent", json!({"task_name": "deep", "message": "DEEP-TASK"})));
    scene.project.agent("/root/busy/deep").request();
    done.answer(Reply::say("CHILD-ANSWER").usage(2000, 500));
    scene.client.wait("agent/result", json!({"path": "/root/done"}));

    let project = &scene.project;
    let tree = stdout(project, &["show", &scene.thread]);
    let rows: Vec<&str> = tree.lines().skip(3).collect();
    assert_has(rows[0], &["/root ", "running", "1 unread"]);
    assert_has(rows[1], &["├─ /root/busy ", "running"]);
    assert_has(rows[2], &["│  └─ /root/busy/deep"]);
    assert_has(rows[3], &["└─ /root/done", "completed", "2.5k tokens"]);
    assert_has(
        &stdout(project, &["show", "/root/done"]),
        &["Task from /root", "TASK-OF-done", "CHILD-ANSWER"],
    );
    assert_has(&exits(1, project, &["show", "/root/nobody"]).stderr, &["/root/nobody"]);
    assert_has(&exits(1, project, &["run", "--resume", "last", "MORE"]).stderr, &["process"]);
    assert!(scene.root.call("list_agents", json!({})).contains("/root/busy"));
}

#[test]
fn exports_hold_the_whole_transcript() {
    let project = Project::new();
    let answer = "Use:\n```sh\nmake\n```";
    let id = finished(&project, &["THE-TASK"], answer);
    finished(&project, &["A-NEWER-TASK"], "Other.");
    let markdown = stdout(&project, &["show", &id, "--format", "markdown"]);
    assert_has(&markdown, &["## `/root`", "THE-TASK", &format!("### Answer\n\n````\n{answer}\n````\n")]);
    let export = stdout_json(&project, &["show", &format!("{id}/root"), "--format", "json"]);
    assert!(text(&export["thread"]["id"]).ends_with(&id));
    assert_eq!(export["agents"][0]["items"].as_array().unwrap().last().unwrap()["text"], answer);
}

#[test]
fn a_transcript_names_the_user_as_the_sender_of_the_users_mail() {
    let scene = Scene::new();
    scene.client.request("agent/send", json!({"threadId": scene.thread, "message": "BY-HAND"}));
    scene.root.call("list_agents", json!({}));
    assert_has(&stdout(&scene.project, &["show", "/root"]), &["Message from the user\n  BY-HAND"]);
}
