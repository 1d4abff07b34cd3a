//! Roles. One gives a child instructions and a model, and can only narrow what it may do.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Guidance, Place, document, entries};
use crate::protocol::{Effort, Error, Result};

pub const DEFAULT_ROLE: &str = "default";

const BUILT_IN: [(&str, &str, bool); 3] = [
    (DEFAULT_ROLE, "", false),
    ("worker", include_str!("../prompts/roles/worker.md"), false),
    ("explorer", include_str!("../prompts/roles/explorer.md"), true),
];

#[derive(Default)]
pub struct Role {
    pub name: String,
    pub description: String,
    pub instructions: String,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub read_only: bool,
    /// The only tools that it gets.
    pub tools: Option<Vec<String>>,
}

/// A misspelt key is an error, since it may have been meant to narrow the role.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FrontMatter {
    name: Option<String>,
    description: String,
    model: Option<String>,
    effort: Option<Effort>,
    #[serde(default)]
    read_only: bool,
    tools: Option<Names>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of tool names")]
enum Names {
    List(Vec<String>),
    Line(String),
}

impl Guidance {
    /// The roles that files define, in order of name. One that fails the `check` counts as broken.
    pub fn custom_roles(&self, check: impl Fn(&Role) -> Result<()>) -> Vec<Role> {
        self.role_files()
            .iter()
            .filter_map(|(name, file, place)| self.usable(self.load_role(name, file, *place)))
            .filter(|role| self.usable(check(role)).is_some())
            .collect()
    }

    pub fn role(&self, name: &str) -> Result<Role> {
        let name = name.trim().to_lowercase();
        if let Some((_, instructions, read_only)) = BUILT_IN.into_iter().find(|(known, ..)| *known == name) {
            return Ok(Role { name, instructions: instructions.into(), read_only, ..Role::default() });
        }
        let files = self.role_files();
        let Some((_, file, is_repository)) = files.iter().find(|(known, ..)| *known == name) else {
            let known: Vec<&str> =
                BUILT_IN.iter().map(|role| role.0).chain(files.iter().map(|role| role.0.as_str())).collect();
            return Err(Error::invalid(format!(
                "there is no agent_type {name:?}: use one of {}",
                known.join(", ")
            )));
        };
        self.load_role(&name, file, *is_repository)
    }

    /// Name, file, and whether it is the repository's. The user's own wins over one of the same name.
    fn role_files(&self) -> Vec<(String, PathBuf, bool)> {
        let places = [
            Place { folder: self.home.config.join("roles"), is_repository: false },
            Place { folder: self.workspace.root().join(".warpweft/roles"), is_repository: true },
        ];
        let mut files = Vec::new();
        for Place { folder, is_repository } in places {
            for file in entries(&folder)
                .into_iter()
                .filter(|file| file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")))
            {
                files.push((
                    file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase(),
                    file,
                    is_repository,
                ));
            }
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        files.dedup_by(|later, first| later.0 == first.0);
        files
    }

    fn load_role(&self, name: &str, file: &Path, is_repository: bool) -> Result<Role> {
        let broken = |cause: String| Error::file(file.display(), cause);
        let (front, instructions): (FrontMatter, _) =
            document::parse(&self.read(file, is_repository)?).map_err(broken)?;
        if BUILT_IN.iter().any(|role| role.0 == name) {
            return Err(broken("has the name of a built-in role: rename the file".into()));
        }
        if let Some(other) = front.name.filter(|other| other.to_lowercase() != name) {
            return Err(broken(format!("says `name: {other}`, but a role is named after its file")));
        }
        if front.model.is_some() && is_repository && !self.is_trusted {
            return Err(broken(
                "chooses a model, which an untrusted workspace may not: see `warpweft trust`".into(),
            ));
        }
        let tools = front.tools.map(|names| match names {
            Names::List(names) => names,
            Names::Line(line) => {
                line.split([',', ' ']).filter(|name| !name.is_empty()).map(String::from).collect()
            }
        });
        let FrontMatter { description, model, effort, read_only, .. } = front;
        Ok(Role {
            name: name.into(),
            description: document::one_line(&description),
            instructions,
            model,
            effort,
            read_only,
            tools,
        })
    }
}
