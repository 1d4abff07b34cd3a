//! The steps in which an agent runs a command or a job. The model works out what each program writes.

use std::fs::{self, File};
use std::io::Write as _;
use std::path::PathBuf;

use rustix::fs::{CWD, Mode, mkfifoat};

use super::authorship::{Actor, Actors};
use super::edits::{Filter, join};
use super::rules::{Kind, Output, Repair, Write};
use super::story::{Story, notices};
use super::{Files, Path};
use crate::support::*;

/// One process reads the file `$1`, filters it through the remaining arguments, and writes it when let go.
const SLOW_READER: &str = r#"file=$1 gate=$2; shift 2
IFS= read -rd '' old < "$file"
IFS= read -rd '' new < <(printf %s "$old" | "$@")
echo "waiting at $gate."
read -r < "$TMPDIR/$gate"
printf %s "$new" > "$file"
"#;

/// A program that has read a file and waits to write it. There is at most one.
pub struct SlowReader {
    pub path: Path,
    agent: usize,
    input: String,
    output: String,
    runs_as: Process,
    gate: File,
}

enum Process {
    Command { call: String },
    Job { id: u32 },
}

impl SlowReader {
    pub fn waiting_agent(&self) -> Option<usize> {
        matches!(self.runs_as, Process::Command { .. }).then_some(self.agent)
    }

    pub fn is_overtaken(&self, files: &Files) -> bool {
        files.get(self.path) != Some(&self.input)
    }
}

impl Story<'_> {
    pub fn type_in_command(&mut self, agent: usize, path: Path) {
        let (mut command, output) = self.plan_typing(agent, path);
        if self.dice.one_in(4) {
            // Another process reads the file, which shows the agent nothing.
            command = format!("cksum {path} > /dev/null 2>&1; {command}");
        }
        let text = output.text.clone().unwrap();
        let write = self.run(agent, &command, Kind::Typed, vec![output]);
        let is_base =
            self.becomes_base(&write.outputs[0]) && write.suspects.is_empty() && self.unsaved(path).is_none();
        self.remember(agent, path, text, is_base);
        self.check(write);
    }

    fn plan_typing(&mut self, agent: usize, path: Path) -> (String, Output) {
        let output = self.compose(agent, path);
        (format!("cat > {path} <<'EOF'\n{}EOF", output.text.as_ref().unwrap()), output)
    }

    /// Starts a command that writes a file and never ends.
    pub fn write_and_hang(&mut self, agent: usize, path: Path) -> Write {
        let ((command, output), (gate, _file)) = (self.plan_typing(agent, path), self.make_gate());
        let command = format!("{command}\necho 'waiting at {gate}.'; read -r <> $TMPDIR/{gate}");
        self.begin(agent, "shell", json!({"command": command}));
        self.wait_at(&gate);
        self.blur_base(agent, path);
        let (writer, suspects) = (Actor::Agent(agent), Actors::from([Actor::Outside]));
        Write { writer, suspects, kind: Kind::Typed, outputs: vec![output], result: None }
    }

    pub fn filter(&mut self, agent: usize, path: Path) {
        let Some(Filter { script, output }) = self.plan_filter(path) else { return self.append(agent, path) };
        let command = match script {
            None => format!("sort -o {path} {path}"),
            Some(script) if self.dice.one_in(4) => {
                format!("sed '{script}' {path} > $TMPDIR/new && mv $TMPDIR/new {path}")
            }
            Some(script) => format!("sed -i '{script}' {path}"),
        };
        self.run_and_check(agent, &command, Kind::Reader, vec![Output::exact(path, Some(output))]);
    }

    fn plan_filter(&mut self, path: Path) -> Option<Filter> {
        let input = self.files.get(path).filter(|text| text.lines().count() > 1)?;
        Some(self.dice.filter(input))
    }

    pub fn append(&mut self, agent: usize, path: Path) {
        let line = self.dice.line();
        let text = format!("{}{line}\n", self.files.get(path).map_or("", String::as_str));
        let command = format!("echo '{line}' >> {path}");
        self.run_and_check(agent, &command, Kind::Reader, vec![Output::exact(path, Some(text))]);
    }

    /// Moves a line to the end of another file.
    pub fn carry_line(&mut self, agent: usize, from: Path) {
        let mut lines = Vec::from_iter(self.files.get(from).into_iter().flat_map(|text| text.lines()));
        let Some((to, target)) = self.files.iter().find(|(path, _)| **path != from && lines.len() > 2) else {
            return self.append(agent, from);
        };
        let number = self.dice.rng.usize(1..=lines.len());
        let command = format!("sed -n {number}p {from} >> {to}; sed -i {number}d {from}");
        let target = format!("{target}{}\n", lines.remove(number - 1));
        let outputs = vec![Output::exact(from, Some(join(lines))), Output::exact(to, Some(target))];
        self.run_and_check(agent, &command, Kind::Reader, outputs);
    }

    pub fn write_blindly(&mut self, agent: usize, path: Path) {
        let recent = self.history.iter().rev().take(self.dice.rng.usize(2..10));
        let stale = recent.filter_map(|files| files.get(path)).next_back().cloned();
        // Without supervision, a copy of what the editor held a moment ago cannot be told from its save.
        let is_open = self.buffer.as_ref().is_some_and(|buffer| buffer.path == path);
        let stale = stale.filter(|_| self.is_supervised || !is_open);
        let committed = self.head.as_ref().and_then(|head| head.get(path)).cloned();
        let (command, text) = match (self.dice.rng.u8(..10), stale, committed) {
            (0..6, Some(stale), _) => {
                fs::write(self.temporary("copy"), &stale).unwrap();
                (format!("cp $TMPDIR/copy {path}"), Some(stale))
            }
            (6, _, Some(committed)) => (format!("git show HEAD:{path} > {path}"), Some(committed)),
            (7, ..) => (format!("rm -f {path}"), None),
            _ => {
                let (first, last) = (self.dice.numbers(8), self.dice.numbers(1));
                let text = join((first..=last).map(|number| format!("    item({number})")));
                (format!("seq -f '    item(%g)' {first} {last} > {path}"), Some(text))
            }
        };
        self.run_and_check(agent, &command, Kind::Blind, vec![Output::exact(path, text)]);
    }

    /// Git runs from a script, where no look at the command's text can find it.
    pub fn discard(&mut self, agent: usize, path: Path) {
        let Some(mut restored) = self.head.clone().filter(|head| head.contains_key(path)) else {
            return self.write_blindly(agent, path);
        };
        let script = match self.dice.rng.u8(..4) {
            0 => "git reset -q --hard".into(),
            1 => "git -c user.name=test -c user.email=test@example.com stash -q".into(),
            choice => {
                restored.retain(|restored, _| *restored == path);
                format!("git {} -q -- {path}", if choice == 2 { "checkout" } else { "restore" })
            }
        };
        self.tell(format!("tidy.sh holds: {script}"));
        fs::write(self.temporary("tidy.sh"), script).unwrap();
        let output = |(path, text)| Output { path, text: Some(text), repair: Repair::PutBack };
        let outputs = restored.into_iter().map(output).collect();
        self.run_and_check(agent, "sh $TMPDIR/tidy.sh", Kind::Discard, outputs);
    }

    pub fn rename_by_command(&mut self, agent: usize, from: Path) {
        let Some(to) = self.new_name_for(from) else { return self.write_blindly(agent, from) };
        self.run(agent, &format!("mv {from} {to}"), Kind::Reader, Vec::new());
        self.check_rename(from, to);
    }

    pub fn start_slow_reader(&mut self, agent: usize, path: Path) {
        if self.slow_reader.is_some() {
            return self.release_slow_reader();
        }
        let Some(Filter { script, output }) = self.plan_filter(path) else { return self.append(agent, path) };
        fs::write(self.temporary("slow.sh"), SLOW_READER).unwrap();
        let (gate_name, gate) = self.make_gate();
        let filter = script.map_or("sort".into(), |script| format!("sed '{script}'"));
        let command = format!("bash $TMPDIR/slow.sh {path} {gate_name} {filter}");
        // The call that starts a job lasts a quarter of a second, so few slow readers are jobs.
        let runs_as = if self.dice.one_in(6) {
            let mut output = self.call(agent, "shell", json!({"command": command, "background": true}));
            let id = running_job(&output).expect(&output);
            while !output.contains("waiting at") {
                output = self.call(agent, "shell_job", json!({"id": id}));
                assert_ok(&output);
            }
            Process::Job { id }
        } else {
            let call = self.begin(agent, "shell", json!({"command": command}));
            self.wait_at(&gate_name);
            Process::Command { call }
        };
        let input = self.files[path].clone();
        self.slow_reader = Some(SlowReader { path, agent, input, output, runs_as, gate });
        self.check_nothing_is_written();
    }

    pub fn release_slow_reader(&mut self) {
        let SlowReader { path, agent, input, output, runs_as, mut gate } = self.slow_reader.take().unwrap();
        self.tell(format!("The program of {} that has read {path} goes on.", self.name(agent)));
        let suspects = self.suspects(matches!(runs_as, Process::Job { .. }));
        let result = match runs_as {
            Process::Command { call } => {
                gate.write_all(b"\n").unwrap();
                self.output(agent, &call)
            }
            Process::Job { id } => {
                let call = self.begin(agent, "shell_job", json!({"id": id}));
                gate.write_all(b"\n").unwrap();
                let output = self.output(agent, &call);
                self.await_job(agent, output)
            }
        };
        assert_ok(&result);
        self.blur_base(agent, path);
        let repair = if self.is_supervised { Repair::MergeOn(input) } else { Repair::None };
        let outputs = vec![Output { path, text: Some(output), repair }];
        self.check(Write { suspects, ..Write::by_agent(agent, Kind::SlowReader, outputs, result) });
    }

    /// Who else may be taken for the author of a write on disk. Without supervision, that is the agent of any
    /// program that is running, and during a job an outside program too.
    pub fn suspects(&self, is_job: bool) -> Actors {
        if self.is_supervised {
            return Actors::new();
        }
        let reader = self.slow_reader.as_ref();
        let has_job = is_job || reader.is_some_and(|reader| reader.waiting_agent().is_none());
        reader
            .map(|reader| Actor::Agent(reader.agent))
            .into_iter()
            .chain(has_job.then_some(Actor::Outside))
            .collect()
    }

    fn run_and_check(&mut self, agent: usize, command: &str, kind: Kind, outputs: Vec<Output>) {
        outputs.iter().for_each(|output| self.blur_base(agent, output.path));
        let write = self.run(agent, command, kind, outputs);
        self.check(write);
    }

    /// Runs a command to its end, now and then as a job.
    fn run(&mut self, agent: usize, command: &str, kind: Kind, outputs: Vec<Output>) -> Write {
        let is_job = self.dice.one_in(10);
        let mut result = self.call(agent, "shell", json!({"command": command, "background": is_job}));
        if is_job {
            result = self.await_job(agent, result);
        }
        assert_ok(&result);
        Write { suspects: self.suspects(is_job), ..Write::by_agent(agent, kind, outputs, result) }
    }

    /// Returns all that the agent is told from this output until the job's end.
    fn await_job(&mut self, agent: usize, mut output: String) -> String {
        let mut told = String::new();
        loop {
            assert_ok(&output);
            told += &format!("{output}\n{}\n", notices(&self.agents[agent].puppet.request()));
            let Some(id) = running_job(&output) else { return told };
            output = self.call(agent, "shell_job", json!({"id": id}));
        }
    }

    /// A named pipe in the commands' temp folder. A line written to it lets its reader go on.
    fn make_gate(&mut self) -> (String, File) {
        let name = format!("gate{}", self.dice.numbers(1));
        let path = self.temporary(&name);
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).unwrap();
        (name, File::options().read(true).write(true).open(path).unwrap())
    }

    fn wait_at(&self, gate: &str) {
        let words = format!("waiting at {gate}.");
        self.scene.client.wait_where("item/delta", |delta| text(&delta["text"]).contains(&words));
    }

    /// The file that commands know as `$TMPDIR/name`.
    fn temporary(&self, name: &str) -> PathBuf {
        self.scene.project.home.with_file_name("tmp").join(name)
    }
}

fn running_job(output: &str) -> Option<u32> {
    output.lines().find_map(|line| line.strip_prefix("[Job ")?.strip_suffix(" is running.]")?.parse().ok())
}
