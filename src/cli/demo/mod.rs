//! `warpweft demo`: the real runtime on a temp project, with a scripted model and a scripted user.
//! It ends by checking the file and the ledger, and fails if any edit is missing.

mod model;
mod story;

use std::path::Path;
use std::process::ExitCode;

use super::client::Client;
use super::diff;
use super::output::say;
use super::run::{Follower, INTERRUPTED, Screen, Signals};
use super::text::{self, BOLD, DIM, GREEN, RED, indent, paint, plain};
use crate::app::Options;
use crate::config::{Config, Home};
use crate::protocol::method::{AgentRead, ConflictResolve, ThreadStart, TurnStart};
use crate::protocol::{Choice, Error, ErrorKind, Input, Result};
use model::Model;
use story::*;

const INTRODUCTION: &str = "\
The model is scripted and so is the user: this needs no key and no network.
The agents, their mail, the merges and the ledger are the real runtime.
Token counts are estimates. It works in a temp folder and removes it afterwards.";

const NEXT: &str = "To run a real team, set ANTHROPIC_API_KEY or OPENAI_API_KEY, then: warpweft run TASK";

pub async fn run() -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let no_folder = |cause| Error::file("the temp folder", cause);
    let temp = tempfile::Builder::new().prefix("warpweft-demo-").tempdir().map_err(no_folder)?;
    let (workspace, home) = (temp.path().join("project"), Home::at(temp.path().join("home")));
    [&workspace, &home.config].into_iter().try_for_each(std::fs::create_dir).map_err(no_folder)?;
    let file = workspace.join(FILE);
    save(&file, ORIGINAL)?;

    let model = Model::start().await?;
    let config =
        format!("model = 'demo/scripted'\n[providers.demo]\napi = 'chat'\nbase_url = '{}'", model.url()?);
    save(&home.config_file(), &config)?;
    let client = Client::open(Options {
        config: Config::load(&home, &workspace, false)?,
        workspace,
        home,
        watch: true,
    })?;

    let story = Story { client: &client, model, file: &file, pace: Pace(Screen::stdout().is_terminal()) };
    let code = present(story, &mut signals).await;
    client.outbox.close();
    client.close().await;
    code
}

async fn present(mut story: Story<'_>, signals: &mut Signals) -> Result<ExitCode> {
    let (client, file, pace) = (story.client, story.file, story.pace);
    say(format!("{}\n{INTRODUCTION}\n\n{}", paint(BOLD, "warpweft demo"), listing(ORIGINAL)))?;
    say(format!("\n{} {TASK}", paint(BOLD, "Task:")))?;

    let thread_id = client.call(ThreadStart::default()).await?.thread.id;
    let mut follower = Follower::new(client, thread_id, Screen::stdout(), false).await?;
    let input = vec![Input::Text { text: TASK.into() }];
    client
        .call(TurnStart {
            thread_id,
            input,
            model: None,
            effort: None,
            read_only: false,
            wake_parents: false,
        })
        .await?;
    let playing = async {
        pace.pause(4.0).await;
        story.play().await
    };
    let stopped = tokio::select! {
        stopped = follower.follow(signals) => stopped?,
        Err(error) = playing => return Err(error),
    };
    if stopped {
        return Ok(INTERRUPTED.into());
    }
    let root = client.call(AgentRead { thread_id }).await?.agent;
    let Some(answer) = &follower.progress.answer else {
        return Err(ErrorKind::Internal.because(root.reason.unwrap_or("the root gave no answer".into())));
    };
    say(format!("{}  {}", text::name(&root.path), plain(answer)))?;
    tokio::select! {
        code = settle(client, file, pace) => code,
        () = signals.next() => Ok(INTERRUPTED.into()),
    }
}

/// Resolves the conflict as the user, and checks that every edit can still be found.
async fn settle(client: &Client, file: &Path, pace: Pace) -> Result<ExitCode> {
    let none = || ErrorKind::Internal.because("the clashing edit opened no conflict");
    let conflict = client.conflicts().await?.pop().ok_or_else(none)?;
    pace.pause(2.0).await;
    let heading = "5. You keep your timeout. The rest of the refused edit is merged in.";
    say(format!(
        "\n{}\n{}",
        paint(BOLD, heading),
        paint(DIM, format!("warpweft conflicts resolve {} current", conflict.id))
    ))?;
    client.call(ConflictResolve { conflict_id: conflict.id, choice: Choice::Current, text: None }).await?;
    let on_disk = std::fs::read_to_string(file).map_err(|cause| Error::file(file.display(), cause))?;
    pace.pause(1.5).await;
    say(format!("\n{}", listing(&on_disk)))?;
    pace.pause(3.0).await;

    let stored =
        async |version, text: &str| diff::bytes(client, version).await.map(|it| it == text.as_bytes());
    let checks = [
        (on_disk.contains(USER_TIMEOUT.1), "your TIMEOUT = 30 is in the file".into()),
        (on_disk.contains(DOCSTRING.1), format!("the docstring by {DOCS} is in the file")),
        (on_disk.contains(RETRY.1), format!("the retry by {RETRIES} is in the file")),
        (
            stored(conflict.proposed, &edited(&[RETRY, AGENT_TIMEOUT])).await?,
            format!("its TIMEOUT = 2 is stored, in version {}", text::short_version(conflict.proposed)),
        ),
        (
            stored(conflict.base, ORIGINAL).await?,
            format!("the original is stored, as version {}", text::short_version(conflict.base)),
        ),
    ];
    say(format!("\n{}", paint(BOLD, "6. The demo checks the file on disk and the ledger.")))?;
    for (passed, claim) in &checks {
        say(format!("  {} {claim}", if *passed { paint(GREEN, "✓") } else { paint(RED, "✗") }))?;
    }
    if !checks.iter().all(|(passed, _)| *passed) {
        return Err(ErrorKind::Internal.because("an edit was lost"));
    }
    say(format!("\n{}\n{}", paint(GREEN.bold(), "Nothing was lost."), paint(DIM, NEXT)))?;
    Ok(ExitCode::SUCCESS)
}

fn listing(content: &str) -> String {
    format!("  {}\n{}", paint(BOLD, FILE), indent(&paint(DIM, "  │ "), &plain(content)))
}
