//! Trees of agents: their mail, their limits, and what is left of them after a fault.

mod basics;
mod crash;
mod forks;
mod limits;
mod mail;
mod property;
mod reference;
mod stopping;
mod storage;

use std::path::PathBuf;

use rusqlite::Connection;

use crate::support::*;

/// A number from the environment, for a longer run.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

/// The arguments of `send_message` and `followup_task`.
fn letter(target: &str, message: &str) -> Value {
    json!({"target": target, "message": message})
}

/// The mail that an agent has read, oldest first.
fn mail_in(request: &Request) -> Vec<&str> {
    let is_mail =
        |text: &str| ["[Task from", "[Message from", "[Result from"].iter().any(|it| text.starts_with(it));
    let texts = request.entries.iter().filter_map(|entry| match entry {
        Entry::Text { role, text } if role == "user" && is_mail(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

/// Returns once the agent is in `wait_agent`.
#[track_caller]
fn begin_wait(client: &Client, agent: &Puppet, arguments: Value) {
    let reply = Reply::call("wait_agent", arguments);
    let call = reply.call_ids().remove(0);
    agent.answer(reply);
    client.wait("item/started", json!({"item": {"callId": call}}));
}

/// Spawns as a client does, and returns the child's thread.
#[track_caller]
fn spawn_under(client: &Client, parent: &str, name: &str) -> String {
    let params = json!({"threadId": parent, "taskName": name, "message": format!("TASK-OF-{name}")});
    text(&client.request("agent/spawn", params)["agent"]["threadId"]).into()
}

#[track_caller]
fn read_agent(client: &Client, thread: &str) -> Value {
    client.request("agent/read", json!({"threadId": thread}))["agent"].take()
}

#[track_caller]
fn status(client: &Client) -> Value {
    client.request("server/status", json!({}))
}

fn database_file(project: &Project) -> PathBuf {
    let folder = std::fs::read_dir(project.home.join("workspaces")).unwrap().next().unwrap();
    folder.unwrap().path().join("state.db")
}

fn database(project: &Project) -> Connection {
    Connection::open(database_file(project)).unwrap()
}

fn column(db: &Connection, sql: &str) -> Vec<String> {
    db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
