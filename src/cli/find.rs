//! Finds what the user named in short: a thread, an agent, a turn or a version.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::absolute;

use super::client::Client;
use crate::protocol::*;

/// The name of the newest thread.
pub const LAST: &str = "last";

/// The thread whose id ends with `name`.
pub async fn thread(client: &Client, name: &str) -> Result<Thread> {
    let mut threads = client.threads().await?;
    if name == LAST {
        let none = || ErrorKind::NotFound.because("this folder has no threads; `warpweft run` starts one");
        return threads.drain(..).next().ok_or_else(none);
    }
    threads.retain(|thread| ends_with(thread.id, name));
    only(threads.into_iter().map(|thread| (thread.id, thread)), "thread", name, "warpweft threads")
}

/// The agent named `THREAD/root/path`. Without the path it is the root, and without the thread it
/// is in the newest thread that has this path.
pub async fn agent(client: &Client, name: &str) -> Result<(Thread, Agent)> {
    let (thread_name, path) = name.split_at(name.find('/').unwrap_or(name.len()));
    let path = if path.is_empty() { AgentPath::root() } else { AgentPath::root().resolve(path)? };
    let threads = if name.starts_with('/') {
        client.threads().await?
    } else {
        vec![thread(client, thread_name).await?]
    };
    for thread in threads {
        if let Some(agent) = client.tree(thread.id).await?.into_iter().find(|agent| agent.path == path) {
            return Ok((thread, agent));
        }
    }
    Err(ErrorKind::NotFound.because(format!("no agent {name}; `warpweft show` lists a thread's agents")))
}

/// The turn that changed files and whose id ends with `name`, with its thread.
pub async fn turn(client: &Client, name: &str) -> Result<(ThreadId, TurnId)> {
    let authors = client.changes(None).await?.into_iter().flat_map(|change| change.authors);
    let turns = authors.filter_map(|author| match author {
        Author::Agent { thread_id, turn_id, .. } if ends_with(turn_id, name) => {
            Some((turn_id, (thread_id, turn_id)))
        }
        _ => None,
    });
    only(turns, "turn", name, "warpweft changes")
}

/// The version that starts with `name`, among those of a file's changes and open conflicts. A whole
/// hash may be a version of any file.
pub async fn version(client: &Client, path: &str, name: &str) -> Result<Version> {
    if let Ok(version) = Version::try_from(name.to_owned()) {
        return Ok(version);
    }
    let changed =
        client.changes(Some(path)).await?.into_iter().flat_map(|change| [change.before, change.after]);
    let clashing =
        client.conflicts().await?.into_iter().filter(|it| absolute(&it.path).ok() == absolute(path).ok());
    let versions = changed.chain(clashing.flat_map(|it| [it.base, it.current, it.proposed])).flatten();
    let versions = versions.filter(|version| !name.is_empty() && version.to_string().starts_with(name));
    let listing = format!("warpweft changes {path}");
    only(versions.map(|version| (version, version)), &format!("version of {path}"), name, &listing)
}

fn ends_with(id: impl Display, name: &str) -> bool {
    !name.is_empty() && id.to_string().ends_with(name)
}

/// The one match, which may come several times under its id.
fn only<T>(
    matches: impl Iterator<Item = (impl Display, T)>,
    what: &str,
    name: &str,
    listing: &str,
) -> Result<T> {
    let mut matches: BTreeMap<String, T> = matches.map(|(id, found)| (id.to_string(), found)).collect();
    if matches.len() > 1 {
        let ids = matches.into_keys().collect::<Vec<_>>().join("\n  ");
        return Err(Error::invalid(format!("{name:?} fits more than one {what}:\n  {ids}")));
    }
    let none = || ErrorKind::NotFound.because(format!("no {what} fits {name:?}; `{listing}` lists them"));
    matches.pop_first().map(|(_, found)| found).ok_or_else(none)
}
