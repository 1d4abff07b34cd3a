//! Follows a tree's events until it is quiet: shows them, asks for approvals, and stops it on a signal.

use std::cell::Cell;
use std::collections::VecDeque;
use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::time::MissedTickBehavior;

use super::progress::Progress;
use super::prompt::Prompt;
use super::{Screen, Signals};
use crate::cli::client::Client;
use crate::cli::text::{self, CYAN, DIM, paint};
use crate::cli::{output, tree};
use crate::outbox::Outgoing;
use crate::protocol::method::TurnInterrupt;
use crate::protocol::{Agent, Event, Result, Status, ThreadId};

const FRAME: Duration = Duration::from_millis(100);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub struct Follower<'a> {
    client: &'a Client,
    root: ThreadId,
    screen: Screen,
    prompt: Prompt,
    /// Set when events go to stdout as JSON, in place of the log and the live tree.
    json: Option<tokio::io::Stdout>,
    started: Instant,
    pub progress: Progress,
}

impl<'a> Follower<'a> {
    pub async fn new(client: &'a Client, root: ThreadId, screen: Screen, json: bool) -> Result<Self> {
        Ok(Self {
            client,
            root,
            prompt: Prompt::new(&screen),
            screen,
            json: json.then(tokio::io::stdout),
            started: Instant::now(),
            progress: Progress::new(root, client.tree(root).await?),
        })
    }

    /// Returns whether a signal stopped the tree. A second signal ends the wait for its last events.
    pub async fn follow(&mut self, signals: &mut Signals) -> Result<bool> {
        let (client, thread_id) = (self.client, self.root);
        let muted = Cell::new(self.json.is_some());
        let stopped = async {
            let mut following = pin!(self.until_quiet(&muted));
            tokio::select! {
                outcome = &mut following => return outcome.map(|()| false),
                () = signals.next() => {}
            }
            // That each agent's work now breaks off is no news.
            muted.set(true);
            let stopping = async {
                client.call(TurnInterrupt { thread_id, subtree: true }).await?;
                client.outbox.close();
                Ok(())
            };
            tokio::select! {
                outcome = async { tokio::try_join!(stopping, following) } => outcome.map(|_| true),
                () = signals.next() => Ok(true),
            }
        };
        let stopped = stopped.await;
        self.prompt.advance(&mut self.screen);
        self.screen.draw(&[]);
        stopped
    }

    async fn until_quiet(&mut self, muted: &Cell<bool>) -> Result<()> {
        let live = self.screen.is_live() && self.json.is_none();
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                messages = self.client.outbox.take() => {
                    let Some(messages) = messages else { return Ok(()) };
                    if self.take_in(messages, muted.get()).await? {
                        return Ok(());
                    }
                }
                line = self.prompt.typed() => self.prompt.answer(&line, &mut self.screen),
                _ = frames.tick(), if live && !self.prompt.is_open() => {
                    let rows = self.rows(self.client.tree(self.root).await?);
                    self.screen.draw(&rows);
                }
            }
            self.prompt.advance(&mut self.screen);
            if !live && !self.prompt.is_open() {
                self.screen.draw(&[]);
            }
        }
    }

    /// Returns whether the tree is quiet. When `muted`, events add nothing to the log.
    async fn take_in(&mut self, messages: VecDeque<Outgoing>, muted: bool) -> Result<bool> {
        let (mut quiet, mut json) = (false, String::new());
        for message in messages {
            match message {
                Outgoing::Approval(approval, answer) => self.prompt.push(approval, answer, &mut self.screen),
                Outgoing::Encoded(line) => self.screen.log(&line),
                Outgoing::Event(event) => {
                    quiet |= event == Event::ThreadQuiet { thread_id: self.root };
                    if self.json.is_some() {
                        json += &(output::json(&event)? + "\n");
                    }
                    if let Some(line) = self.progress.note(event).filter(|_| !muted) {
                        self.screen.log(&line);
                    }
                }
            }
        }
        // A slow reader holds back the agents, but not the handling of signals.
        if let Some(stdout) = &mut self.json {
            output::written(stdout.write_all(json.as_bytes()).await)?;
            output::written(stdout.flush().await)?;
        }
        Ok(quiet)
    }

    /// The live tree. If it is too tall, agents that are at rest give way first.
    fn rows(&self, mut agents: Vec<Agent>) -> Vec<String> {
        let elapsed = self.started.elapsed();
        let spinner = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let running = agents.iter().filter(|agent| agent.status == Status::Running).count();
        let totals = format!(
            "{running} of {} running · {} · {} · Ctrl-C stops",
            text::count(agents.len(), "agent"),
            text::tokens(tree::usage(&agents)),
            humantime::format_duration(Duration::from_secs(elapsed.as_secs())),
        );
        if agents.len() > self.screen.room() {
            agents.retain(|agent| agent.status == Status::Running || agent.path.is_root());
            agents.truncate(self.screen.room());
        }
        let activity = |agent: &Agent| {
            (agent.status == Status::Running).then(|| self.progress.activity(agent.thread_id))
        };
        let mut rows = vec![String::new()];
        rows.extend(tree::lines(&agents, activity));
        rows.push(format!("{} {}", paint(CYAN, spinner), paint(DIM, totals)));
        rows
    }
}
