//! A running command, on pipes or on a pseudo-terminal, whose output a test can wait for.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, ioctl_tiocsctty, kill_process, setsid};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::watched::{Describe, Watched};

pub struct Process {
    child: Child,
    input: Option<File>,
    streams: Arc<Watched<Streams>>,
}

#[derive(Debug)]
pub struct Ended {
    /// On a terminal, all that it was sent.
    pub stdout: String,
    pub stderr: String,
}

#[derive(Default)]
struct Streams {
    bytes: [Vec<u8>; 2],
    open: usize,
}

impl Streams {
    fn texts(&self) -> [String; 2] {
        self.bytes.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into())
    }
}

impl Describe for Streams {
    fn describe(&self) -> String {
        self.texts().join("\n--- stderr\n")
    }
}

/// The tests may themselves run under `nohup` or in a script's background, which a child would inherit.
fn heed_signals(command: &mut Command) {
    // SAFETY: between fork and exec this makes only system calls and allocates nothing.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
}

impl Process {
    pub fn piped(command: &mut Command) -> Self {
        Self::writing_to(Stdio::piped(), command)
    }

    pub fn writing_to(stdout: impl Into<Stdio>, command: &mut Command) -> Self {
        heed_signals(command);
        let mut child = command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn().unwrap();
        let input = child.stdin.take().map(OwnedFd::from).map(File::from);
        let outputs = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        Self::watch(child, input, outputs)
    }

    /// In a session of its own, so that Ctrl-C and `/dev/tty` mean this terminal.
    pub fn on_terminal(mut command: Command) -> Self {
        let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
        let name = ptsname(&ours, []).unwrap().into_string().unwrap();
        let theirs = || File::options().read(true).write(true).open(&name).unwrap();
        command.env("TERM", "xterm").env("NO_COLOR", "1").stdin(theirs()).stdout(theirs()).stderr(theirs());
        heed_signals(&mut command);
        let terminal = theirs();
        // SAFETY: between fork and exec this makes two system calls and allocates nothing.
        unsafe { command.pre_exec(move || Ok(setsid().and_then(|_| ioctl_tiocsctty(&terminal))?)) };
        Self::watch(command.spawn().unwrap(), Some(ours.try_clone().unwrap().into()), [Some(ours), None])
    }

    fn watch(child: Child, input: Option<File>, outputs: [Option<OwnedFd>; 2]) -> Self {
        let streams = Arc::<Watched<Streams>>::default();
        for (index, output) in outputs.into_iter().enumerate() {
            let Some(mut output) = output.map(File::from) else { continue };
            let streams = streams.clone();
            streams.with(|streams| streams.open += 1);
            std::thread::spawn(move || {
                let mut buffer = [0; 8192];
                while let Ok(count @ 1..) = output.read(&mut buffer) {
                    streams.with(|streams| streams.bytes[index].extend(&buffer[..count]));
                }
                streams.with(|streams| streams.open -= 1);
            });
        }
        Self { child, input, streams }
    }

    pub fn send(&self, input: &str) {
        self.input.as_ref().unwrap().write_all(input.as_bytes()).unwrap();
    }

    pub fn close_stdin(&mut self) {
        self.input = None;
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits until the output holds `text` this many times.
    #[track_caller]
    pub fn wait_for(&self, times: usize, text: &str) {
        self.streams
            .wait(text, |streams| (streams.texts().concat().matches(text).count() >= times).then_some(()));
    }

    /// Waits for a whole line of stdout that holds `text`.
    #[track_caller]
    pub fn line_with(&self, text: &str) -> String {
        self.streams.wait(text, |streams| {
            let [stdout, _] = streams.texts();
            stdout
                .split_inclusive('\n')
                .find(|line| line.ends_with('\n') && line.contains(text))
                .map(Into::into)
        })
    }

    #[track_caller]
    pub fn ends(mut self, code: i32) -> Ended {
        let [stdout, stderr] =
            self.streams.wait("the exit", |streams| (streams.open == 0).then(|| streams.texts()));
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{stdout}\n--- stderr\n{stderr}");
        Ended { stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
