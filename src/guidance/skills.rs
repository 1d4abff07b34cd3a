//! Skills, in the Agent Skills format. An agent is given their descriptions, and loads one when it needs it.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Guidance, Place, document, entries, markdown_file};
use crate::protocol::{Error, ErrorKind, Result};

const MAX_LISTED_FILES: usize = 100;

pub struct Skill {
    /// That of its folder, which the format requires `name` to repeat.
    pub name: String,
    pub description: String,
    instructions: String,
    folder: PathBuf,
}

/// The format's other keys, and other tools' own, are ignored.
#[derive(Deserialize)]
struct FrontMatter {
    description: String,
}

impl Guidance {
    /// In order of name.
    pub fn skills(&self) -> Vec<Skill> {
        self.skill_folders()
            .into_iter()
            .filter_map(|(name, place)| self.usable(self.load_skill(name, place)))
            .collect()
    }

    pub fn has_skills(&self) -> bool {
        !self.skill_folders().is_empty()
    }

    /// A skill's instructions, or one of its other files.
    pub fn open_skill(&self, name: &str, file: Option<&str>) -> Result<String> {
        let found =
            self.skill_folders().into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        let (name, place) = found.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("there is no skill {name:?}: use one that the environment lists"))
        })?;
        let is_repository = place.is_repository;
        let Skill { instructions, folder, .. } = self.load_skill(name, place)?;
        let folder = dunce::canonicalize(&folder).map_err(|cause| Error::file(folder.display(), cause))?;
        let Some(file) = file else { return Ok(format!("{instructions}{}", list_files(&folder))) };
        match dunce::canonicalize(folder.join(file)) {
            Ok(real) if real.starts_with(&folder) => self.read(&real, is_repository),
            _ => Err(Error::file(file, "is no file of this skill")),
        }
    }

    /// The project's wins over the user's of the same name.
    fn skill_folders(&self) -> Vec<(String, Place)> {
        let root = self.workspace.root();
        let projects =
            [root.join(".warpweft/skills"), root.join(".agents/skills")].map(|folder| (folder, true));
        let users = [self.home.config.join("skills")]
            .into_iter()
            .chain(std::env::home_dir().map(|home| home.join(".agents/skills")));
        let mut skills = Vec::new();
        for (parent, is_repository) in projects.into_iter().chain(users.map(|folder| (folder, false))) {
            for folder in entries(&parent).into_iter().filter(|folder| folder.is_dir()) {
                skills.push((
                    folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase(),
                    Place { folder, is_repository },
                ));
            }
        }
        skills.sort_by(|a, b| a.0.cmp(&b.0));
        skills.dedup_by(|later, first| later.0 == first.0);
        skills
    }

    fn load_skill(&self, name: String, Place { folder, is_repository }: Place) -> Result<Skill> {
        let file = markdown_file(&folder, "SKILL")
            .ok_or_else(|| Error::file(folder.display(), "has no SKILL.md"))?;
        let parsed = document::parse(&self.read(&file, is_repository)?);
        let (FrontMatter { description }, instructions) =
            parsed.map_err(|cause| Error::file(file.display(), cause))?;
        Ok(Skill { name, description: document::one_line(&description), instructions, folder })
    }
}

fn list_files(folder: &Path) -> String {
    let walk = ignore::WalkBuilder::new(folder).parents(false).sort_by_file_name(Ord::cmp).build().flatten();
    let others =
        walk.filter(|entry| entry.path().is_file() && !entry.file_name().eq_ignore_ascii_case("SKILL.md"));
    let name = |entry: ignore::DirEntry| Some(entry.path().strip_prefix(folder).ok()?.display().to_string());
    match others.take(MAX_LISTED_FILES).filter_map(name).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => names,
        names => format!(
            "\n\n[This skill is in {}. Read its other files with this tool: {names}]",
            folder.display()
        ),
    }
}
