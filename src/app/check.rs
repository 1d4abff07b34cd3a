//! Examines what this machine offers the workspace, and says how to get what it lacks.

use super::{App, Handle};
use crate::os::{self, Features};
use crate::protocol::method::ServerCheck;
use crate::protocol::{Check, Checkup, Health, Result};
use crate::shell::Shell;
use crate::workspace::Workspace;

impl Handle for ServerCheck {
    async fn handle(self, app: &App) -> Result<Checkup> {
        let shell = &app.services.shell;
        let mut checks = vec![sandbox(shell).await?, attribution(shell).await?];
        checks.extend(app.workspace().run(|workspace| Ok([watches(workspace), database(workspace)])).await?);
        checks.extend(faulty_settings(app));
        Ok(Checkup { checks })
    }
}

/// Settings that load, but would fail a turn or a server's start.
fn faulty_settings(app: &App) -> impl Iterator<Item = Check> {
    let tools = app.team.check_configured_tools().err().map(|cause| {
        Health::Failed.of("tools", format!("{cause}\nFix: use the names that docs/config.md lists."))
    });
    let servers = app.services.config.mcp.iter();
    let servers =
        servers.filter(|(_, server)| server.command.is_some() == server.url.is_some()).map(|(name, _)| {
            let message = format!(
                "the server `{name}` cannot start\nFix: give it either `command` or `url` in the config."
            );
            Health::Failed.of("mcp", message)
        });
    tools.into_iter().chain(servers)
}

async fn sandbox(shell: &Shell) -> Result<Check> {
    let problem = match (shell.sandbox().await?, shell.features().await?) {
        ("off", _) => "off: commands run unconfined and unasked\n\
                       Fix: remove `sandbox = \"off\"` from the config."
            .into(),
        (_, Features { sandbox: Err(cause), .. }) => format!(
            "none: {cause}\nEvery command asks first, except plain reading.\n\
             Fix: use Linux 6.2 or later with `landlock` in its `lsm=` list. In a container of your own, \
             `shell.sandbox = \"off\"` stops the questions."
        ),
        (_, Features { namespaces: Err(cause), .. }) => format!(
            "Landlock alone: {cause}\n\
             Commands have no loopback. Git's hooks and config and .warpweft are put back after each one.\n\
             Fix: allow user namespaces, by an AppArmor profile with `userns,` on Ubuntu, the sysctl \
             user.max_user_namespaces, or the container's seccomp profile."
        ),
        _ => return Ok(Health::Ok.of("sandbox", "Landlock, seccomp and namespaces")),
    };
    Ok(Health::Warning.of("sandbox", problem))
}

async fn attribution(shell: &Shell) -> Result<Check> {
    if shell.supervises().await? {
        return Ok(Health::Ok.of("attribution", "supervised: each write by a command has its exact author"));
    }
    let (cause, fix) = match &shell.features().await?.supervision {
        Ok(()) => ("the config turns supervision off", "remove `supervise = false` from the config"),
        Err(cause) => (
            cause.as_str(),
            "use Linux 5.19 or later, with kernel.yama.ptrace_scope at most 1, outside any container that \
             holds the seccomp listener",
        ),
    };
    let cost = "Overlapping commands share the blame for a write, and ignored files are not kept.";
    Ok(Health::Warning.of("attribution", format!("observed: {cause}\n{cost}\nFix: {fix}.")))
}

fn watches(workspace: &Workspace) -> Check {
    let (files, folders) = match workspace.watcher.size() {
        Ok(size) => size,
        Err(cause) => return Health::Failed.of("watches", cause),
    };
    let size = format!("files: {files}, folders: {folders}");
    let (problem, setting) = match (workspace.watcher.try_watching(), os::watch_limit()) {
        (Err(cause), _) => (cause.to_string(), "max_user_instances"),
        (_, Some(limit)) if folders > limit => (format!("only {limit} can be watched"), "max_user_watches"),
        (_, Some(limit)) => {
            return Health::Ok.of("watches", format!("{size}, of {limit} for all your programs"));
        }
        (_, None) => return Health::Ok.of("watches", size),
    };
    let advice = format!("The workspace is rescanned instead.\nFix: raise fs.inotify.{setting} with sysctl.");
    Health::Warning.of("watches", format!("{size}; {problem}\n{advice}"))
}

fn database(workspace: &Workspace) -> Check {
    match workspace.store().verify() {
        Ok(()) => Health::Ok.of("database", workspace.store().file().display()),
        Err(cause) => Health::Failed.of("database", cause),
    }
}
