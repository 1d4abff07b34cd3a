//! Finds the uncommitted work that a script's git commands would throw away.

use std::path::Path;
use std::time::Duration;

use tokio::io::AsyncReadExt;

use super::bounds::Access;
use super::policy::Discard;
use super::{Script, Shell};
use crate::os::Process;
use crate::protocol::{Error, Result};
use crate::workspace::{Actor, AtRisk};

const STATUS: &str = "git --no-optional-locks -c core.fsmonitor=false status --porcelain -z --no-renames \
                      --ignore-submodules=all 2>/dev/null";
const STATUS_TIMEOUT: Duration = Duration::from_secs(30);

impl Shell {
    /// Where git cannot tell, nothing is listed, and the check after the command is what protects the work.
    pub async fn work_at_risk(&self, actor: &Actor, script: &Script, folder: &Path) -> Result<AtRisk> {
        let (mut changed, mut ignored) = (Vec::new(), Vec::new());
        for discard in &script.discards {
            for entry in self.status(folder, discard).await?.split(|&byte| byte == 0) {
                match str::from_utf8(entry).ok().and_then(|entry| entry.split_at_checked(3)) {
                    Some(("!! ", path)) => ignored.push(path.to_owned()),
                    Some(("?? ", path)) if discard.untracked => changed.push(path.to_owned()),
                    Some((_, path)) if discard.tracked => changed.push(path.to_owned()),
                    _ => {}
                }
            }
        }
        if changed.is_empty() && ignored.is_empty() {
            return Ok(AtRisk::default());
        }
        let (actor, folder) = (actor.clone(), folder.to_owned());
        self.workspace
            .run(move |workspace| workspace.commands.work_at_risk(&actor, &folder, &changed, ignored))
            .await
    }

    /// `git status` runs the filters in the repository's config, which a command may have written,
    /// so it is confined like a command.
    async fn status(&self, folder: &Path, discard: &Discard) -> Result<Vec<u8>> {
        let untracked = if discard.untracked || discard.ignored { "all" } else { "no" };
        let ignored = if discard.ignored { "matching" } else { "no" };
        let paths = shlex::try_join(discard.pathspecs.iter().map(String::as_str))
            .map_err(|cause| Error::invalid(cause.to_string()))?;
        let mut launch = self.launch(
            format!("{STATUS} --untracked-files={untracked} --ignored={ignored} -- {paths}"),
            folder.into(),
        );
        if self.features().await?.sandbox.is_ok() {
            self.confine(&mut launch, Access::Caches)?;
        }
        let failed = |cause| Error::file("git status", cause);
        let (mut process, mut pipes) = Process::spawn(launch).map_err(failed)?;
        let mut listing = Vec::new();
        tokio::try_join!(
            process.run(tokio::time::sleep(STATUS_TIMEOUT)),
            pipes.output.read_to_end(&mut listing)
        )
        .map_err(failed)?;
        Ok(listing)
    }
}
