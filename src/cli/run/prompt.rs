//! Asks for approvals on the terminal, one at a time. Only a line typed after a question is shown
//! can answer it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::screen::Screen;
use crate::cli::text::{self, BOLD, DIM, YELLOW, paint};
use crate::protocol::{Approval, Decision};

/// The keyboard, also when stdin held the task.
const KEYBOARD: &str = if cfg!(windows) { "CONIN$" } else { "/dev/tty" };
const CHOICES: &str = "Run it? [y]es, [a]lways in this thread, [N]o: ";

pub struct Prompt {
    keyboard: Option<Arc<File>>,
    waiting: VecDeque<(Approval, oneshot::Sender<Decision>)>,
    /// Where the answer to the question on the screen goes.
    asked: Option<oneshot::Sender<Decision>>,
    /// A read cannot be cancelled, so one may outlive its question.
    reading: Option<JoinHandle<io::Result<String>>>,
}

impl Prompt {
    pub fn new(screen: &Screen) -> Self {
        let keyboard = screen.is_terminal().then(|| File::open(KEYBOARD).ok()).flatten().map(Arc::new);
        Self { keyboard, waiting: VecDeque::new(), asked: None, reading: None }
    }

    pub fn is_open(&self) -> bool {
        self.asked.is_some()
    }

    pub fn push(&mut self, approval: Approval, answer: oneshot::Sender<Decision>, screen: &mut Screen) {
        if self.keyboard.is_some() {
            self.waiting.push_back((approval, answer));
        } else {
            let denied = format!("denied, with no terminal to ask on: {}", text::exact(&approval.command));
            screen.log(&format!("{}  {}", text::name(&approval.agent_path), paint(YELLOW, denied)));
        }
    }

    /// Takes back a question whose agent has stopped, and shows the next one.
    pub fn advance(&mut self, screen: &mut Screen) {
        if self.asked.take_if(|answer| answer.is_closed()).is_some() {
            screen.write(&format!("\n{}\n", paint(DIM, "The agent stopped, so the command did not run.")));
        }
        self.waiting.retain(|(_, answer)| !answer.is_closed());
        if !self.is_open()
            && let Some((approval, answer)) = self.waiting.pop_front()
        {
            screen.draw(&[]);
            screen.write(&question(&approval));
            self.ask(answer, screen);
        }
    }

    /// The next line typed, or nothing at the end of input. Safe to cancel.
    pub async fn typed(&mut self) -> String {
        let Some(reading) = &mut self.reading else { return std::future::pending().await };
        let line = reading.await;
        self.reading = None;
        line.ok().and_then(Result::ok).unwrap_or_default()
    }

    pub fn answer(&mut self, line: &str, screen: &mut Screen) {
        let Some(answer) = self.asked.take() else { return };
        let decision = match line.trim().to_lowercase().as_str() {
            "y" | "yes" => Decision::Allow,
            "a" | "always" => Decision::Always,
            "" | "n" | "no" => Decision::Deny,
            _ => return self.ask(answer, screen),
        };
        screen.write(if line.ends_with('\n') { "\n" } else { "\n\n" });
        // The agent may have stopped meanwhile.
        let _ = answer.send(decision);
    }

    fn ask(&mut self, answer: oneshot::Sender<Decision>, screen: &mut Screen) {
        let Some(keyboard) = self.keyboard.clone() else { return };
        #[cfg(unix)]
        let _ = rustix::termios::tcflush(&keyboard, rustix::termios::QueueSelector::IFlush);
        // Stale input goes before the question shows, so that a quick answer is not taken for it.
        self.reading.take_if(|reading| reading.is_finished());
        screen.write(&paint(BOLD, CHOICES));
        self.asked = Some(answer);
        self.reading.get_or_insert_with(|| {
            tokio::task::spawn_blocking(move || {
                let mut line = String::new();
                BufReader::new(keyboard).read_line(&mut line).map(|_| line)
            })
        });
    }
}

/// The whole command. Its size comes last, where a long command cannot push it off the screen.
fn question(approval: &Approval) -> String {
    let gutter = paint(YELLOW, "  │ ");
    let lines: Vec<String> = approval
        .command
        .split('\n')
        .map(|line| format!("{gutter}{}\n", paint(BOLD, text::exact(line))))
        .collect();
    let size = [text::count(lines.len(), "line"), text::count(approval.command.chars().count(), "character")];
    format!(
        "\n{} asks to run a command ({}):\n{}  {}\n",
        text::name(&approval.agent_path),
        text::exact(&approval.reason),
        lines.concat(),
        paint(DIM, format!("└ {}", size.join(", "))),
    )
}
