//! A scratch workspace and home, with a config that points at a scripted model.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use url::Url;

use super::{Client, Format, Model, Puppet, schema};

pub struct Project {
    pub model: Model,
    pub workspace: PathBuf,
    /// `$WARPWEFT_HOME`.
    pub home: PathBuf,
    config: Value,
    env: Vec<(String, String)>,
    /// Makes the command that starts the given binary.
    starter: fn(&str) -> Command,
    scratch: TempDir,
}

impl Project {
    /// Speaks Responses, with `sandbox = "off"`. Each format has a provider of its name.
    pub fn new() -> Self {
        let scratch = TempDir::with_prefix("warpweft-").unwrap();
        let [workspace, home, ..] = ["workspace", "home", "user", "tmp"].map(|name| {
            fs::create_dir(scratch.path().join(name)).unwrap();
            scratch.path().join(name).canonicalize().unwrap()
        });
        let model = Model::start();
        let mut config = json!({"shell": {"sandbox": "off"}});
        for api in Format::ALL.map(Format::name) {
            config["providers"][api] =
                json!({"api": api, "base_url": model.url(), "context_window": 10_000_000});
        }
        Self {
            model,
            workspace,
            home,
            config,
            env: Vec::new(),
            starter: |binary| Command::new(binary),
            scratch,
        }
        .format(Format::Responses)
    }

    pub fn format(self, format: Format) -> Self {
        self.config(&format!("model = '{}'", format.model()))
    }

    /// Lays TOML such as `limits.max_running = 1` over the config.
    pub fn config(mut self, overrides: &str) -> Self {
        overlay(&mut self.config, toml::from_str(overrides).unwrap());
        schema::check_config(&self.config).unwrap();
        fs::write(self.config_file(), toml::to_string(&self.config).unwrap()).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn started_by(self, starter: fn(&str) -> Command) -> Self {
        Self { starter, ..self }
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    pub fn config_file(&self) -> PathBuf {
        self.home.join("config.toml")
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.workspace.join(path)
    }

    pub fn uri(&self, path: &str) -> String {
        Url::from_file_path(self.path(path)).unwrap().into()
    }

    /// Writes as an outside program would. It renames, so the watcher never sees half a file.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let (draft, file) = (self.scratch.path().join("draft"), self.path(path));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, file).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    pub fn agent(&self, path: &str) -> Puppet {
        self.model.agent(path)
    }

    /// The binary, in the workspace, with nothing of this process's environment but `PATH`.
    pub fn command(&self) -> Command {
        let mut command = (self.starter)(env!("CARGO_BIN_EXE_warpweft"));
        command
            .current_dir(&self.workspace)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("HOME", self.scratch.path().join("user"))
            .env("TMPDIR", self.scratch.path().join("tmp"))
            .env("WARPWEFT_HOME", &self.home)
            .envs(self.env.clone());
        command
    }

    /// A server that is not initialized. Each call starts another process on this workspace.
    pub fn launch(&self) -> Client {
        Client::launch(self.command().arg("serve"))
    }

    pub fn initialize_params(&self, capabilities: Value) -> Value {
        let root = Url::from_file_path(&self.workspace).unwrap();
        json!({"processId": null, "rootUri": root.as_str(), "capabilities": capabilities})
    }

    /// An initialized server whose baseline is complete.
    #[track_caller]
    pub fn serve(&self) -> Client {
        self.serve_with(json!({}))
    }

    #[track_caller]
    pub fn serve_with(&self, capabilities: Value) -> Client {
        let client = self.launch();
        client.request("initialize", self.initialize_params(capabilities));
        client.notify("initialized", json!({}));
        client.wait("workspace/ready", json!({}));
        client
    }
}

fn overlay(base: &mut Value, top: Value) {
    match top {
        Value::Object(table) => table.into_iter().for_each(|(key, value)| overlay(&mut base[key], value)),
        value => *base = value,
    }
}
