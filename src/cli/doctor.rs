//! `warpweft doctor`: says what works here, and how to fix what does not.

use std::process::ExitCode;

use super::client::{Client, current_folder};
use super::output::say;
use super::text::{BOLD, GREEN, RED, YELLOW, indent, paint, plain};
use crate::app::Options;
use crate::config::{Config, Home};
use crate::protocol::method::*;
use crate::protocol::{Check, Health, PageParams, ProviderProblem, Result};

/// Fails if a check does. A warning is no failure.
pub async fn run() -> Result<ExitCode> {
    let mut has_failed = false;
    examine(|check| {
        has_failed |= check.health == Health::Failed;
        show(&check)
    })
    .await?;
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn examine(mut report: impl FnMut(Check) -> Result<()>) -> Result<()> {
    let home = Home::find()?;
    let (file, config) = (home.config_file(), Config::load(&home, &current_folder()?, false));
    report(match &config {
        Ok(_) if file.exists() => Health::Ok.of("config", file.display()),
        Ok(_) => Health::Ok.of("config", format!("the defaults, as there is no {}", file.display())),
        Err(cause) => Health::Failed.of(
            "config",
            format!("{cause}\nUntil that is fixed, the model is not checked and the defaults apply below."),
        ),
    })?;
    let has_config = config.is_ok();
    let options =
        Options { workspace: current_folder()?, config: config.unwrap_or_default(), home, watch: false };
    let client = match Client::open(options) {
        Ok(client) => client,
        Err(cause) => {
            return report(Health::Failed.of("database", format!("{cause}\nThe other checks need it.")));
        }
    };
    client.call(ServerCheck {}).await?.checks.into_iter().try_for_each(&mut report)?;
    if has_config {
        models(&client).await?.into_iter().try_for_each(report)?;
    }
    client.close().await;
    Ok(())
}

/// Each provider is asked for its list of models, which costs no tokens.
async fn models(client: &Client) -> Result<Vec<Check>> {
    let (mut page, mut default) = (PageParams::default(), None);
    let mut problems = loop {
        let listed = client.call(ModelList { page: page.clone() }).await?;
        default = default.or(listed.page.data.into_iter().find(|model| model.is_default));
        page.cursor = listed.page.next_cursor;
        if default.is_some() || page.cursor.is_none() {
            break listed.problems;
        }
    };
    let chosen = match default {
        None => Health::Failed.of(
            "model",
            "none is chosen\nFix: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or `model` in the config.",
        ),
        Some(model) => match problems.extract_if(.., |problem| problem.provider == model.provider).next() {
            Some(ProviderProblem { status: Some(404 | 405), .. }) => Health::Warning.of(
                "model",
                format!(
                    "{}: its server answers, but has no list of models to check it against\n\
                     Fix: if `warpweft run` fails too, check the provider's `base_url`.",
                    model.id
                ),
            ),
            Some(problem) => Health::Failed.of("model", format!("{}: {}", model.id, problem.message)),
            None => Health::Ok.of("model", format!("{}: its provider answers", model.id)),
        },
    };
    let others = problems
        .iter()
        .map(|problem| Health::Warning.of("provider", format!("{}: {}", problem.provider, problem.message)));
    Ok([chosen].into_iter().chain(others).collect())
}

fn show(Check { name, health, message }: &Check) -> Result<()> {
    const MARGIN: usize = 19;
    let mark = match health {
        Health::Ok => paint(GREEN, "ok  "),
        Health::Warning => paint(YELLOW, "warn"),
        Health::Failed => paint(RED, "FAIL"),
    };
    let message = indent(&" ".repeat(MARGIN), &plain(message));
    say(format!("{mark}  {}  {}", paint(BOLD, format!("{name:11}")), message.trim_start()))
}
