//! `AGENTS.md` files: the user's own, the project's, and those of single folders.

use std::path::Path;

use super::{Guidance, markdown_file};

impl Guidance {
    /// Those that hold everywhere in the workspace, the most general first.
    pub fn general_instructions(&self) -> Vec<String> {
        let (root, top) = (self.workspace.root(), self.work_tree());
        let mut folders: Vec<&Path> = root.ancestors().take_while(|folder| folder.starts_with(top)).collect();
        folders.reverse();
        let users = self
            .instructions_in(&self.home.config, false)
            .map(|text| format!("[The user's standing instructions]\n{text}"));
        let projects = folders.into_iter().filter_map(|folder| {
            let text = self.instructions_in(folder, true)?;
            Some(format!("[The project's instructions, from AGENTS.md in {}]\n{text}", folder.display()))
        });
        users.into_iter().chain(projects).collect()
    }

    /// Those of one folder below the workspace's own.
    pub fn folder_instructions(&self, folder: &str) -> Option<String> {
        let text = self.instructions_in(&self.workspace.root().join(folder), true)?;
        Some(format!(
            "[Instructions for the files under {folder}/, from its AGENTS.md. There they come before the project's.]\n{text}"
        ))
    }

    fn instructions_in(&self, folder: &Path, is_repository: bool) -> Option<String> {
        let text = self.usable(self.read(&markdown_file(folder, "AGENTS")?, is_repository))?;
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}
