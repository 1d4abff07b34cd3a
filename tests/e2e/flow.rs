//! The order of requests, their cancellation, and a client that falls behind.

use crate::support::*;

#[test]
fn requests_of_one_thread_run_in_the_order_sent() {
    let project = Project::new();
    let client = project.serve();
    let thread = client.start_thread();
    let mut sent = vec![client.send("turn/start", input(&thread, "go"))];
    for round in 0..20 {
        sent.push(client.send("thread/rename", json!({"threadId": thread, "name": format!("name {round}")})));
        sent.push(client.send("agent/read", json!({"threadId": thread})));
    }
    sent.push(client.send("turn/interrupt", json!({"threadId": thread})));
    sent.iter().for_each(|&id| drop(client.reply(id).unwrap()));

    assert!(client.answered().ends_with(&sent));
    let threads = client.list("thread/list", json!({}));
    assert_fits(&threads[0], json!({"name": "name 19", "status": "interrupted"}));
}

#[test]
fn a_waiting_request_can_be_cancelled_and_holds_up_no_other_thread() {
    let editor = json!({"workspace": {"applyEdit": true, "workspaceEdit": {"documentChanges": true}}});
    let scene = Scene::with_capabilities(Project::new().file("f.txt", numbered_lines(9)), editor);
    let (client, thread, uri) = (&scene.client, &scene.thread, scene.project.uri("f.txt"));
    scene.root.edit("f.txt", "line 1", "first");
    scene.end_turn("done");
    let other = client.start_thread();
    // An undo in an unsaved buffer lasts until the editor has applied it.
    let unsaved = scene.project.read("f.txt") + "typed\n";
    let document = json!({"uri": uri, "languageId": "plaintext", "version": 1, "text": unsaved});
    client.notify("textDocument/didOpen", json!({"textDocument": document}));
    let blocked = client.send("change/undo", json!({"threadId": thread}));
    let edit = client.question("workspace/applyEdit");
    let queued = client.send("thread/rename", json!({"threadId": thread, "name": "cancelled"}));
    let last = client.send("thread/resume", json!({"threadId": thread}));
    client.request("thread/rename", json!({"threadId": other, "name": "other"}));

    client.notify("$/cancelRequest", json!({"id": queued}));
    let error = client.reply(queued).unwrap_err();
    assert_eq!((error.code, error.kind.as_str()), (-32800, "cancelled"));
    edit.answer(json!({"applied": true}));
    client.reply(blocked).unwrap();
    assert_eq!(client.reply(last).unwrap()["thread"]["name"], Scene::PROMPT);
    assert!(client.answered().ends_with(&[queued, blocked, last]));
}

#[test]
fn a_client_that_stops_reading_stops_the_stream() {
    let scene = Scene::of(Project::new().format(Format::Chat));
    scene.client.pause(true);
    // Far more than the sockets and pipes on the way can hold.
    let mut flood = scene.root.pace(Reply::deltas(vec!["x".repeat(1 << 16); 400]));
    assert!(flood.stalls(), "the server took in all that it could not pass on");

    scene.client.pause(false);
    scene.client.request("turn/interrupt", json!({"threadId": scene.thread}));
    assert_eq!(scene.client.turn_end(&scene.thread)["status"], "interrupted");
}

#[test]
fn a_client_that_falls_behind_misses_nothing() {
    let scene = Scene::of(Project::new().format(Format::Chat));
    let deltas: Vec<_> = (0..300).map(|number| format!("{number:<1000}")).collect();
    scene.client.pause(true);
    scene.root.answer(Reply::deltas(&deltas).and_call("list_files", json!({})));
    scene.root.request();
    scene.client.pause(false);
    scene.end_turn("!");
    let streamed: String = scene.client.seen("item/delta").iter().map(|delta| text(&delta["text"])).collect();
    assert!(streamed == deltas.concat() + "!");
}

#[test]
fn a_server_whose_client_stopped_reading_still_ends_with_its_input() {
    let scene = Scene::new();
    scene.client.pause(true);
    scene.root.answer(Reply::say(&"x".repeat(500_000)).and_call("list_files", json!({})));
    scene.root.request();
    scene.client.close_stdin();
    scene.root.wait_hung_up();
}
