//! The paths by which a command could leave behind something that later runs outside the sandbox.
//!
//! Those that exist are mounted read-only where that is possible. The rest are put back after the
//! command, and what was found there is set aside, since the user may have written it.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::protocol::Timestamp;
use crate::repository::git_folder;

/// In a git folder: what git runs, and what tells it where its config is.
const IN_GIT_FOLDER: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
const MODULES: &str = ".git/modules";
const WORK_TREES: &str = ".git/worktrees";
const MAX_DEPTH: usize = 8;

#[derive(Clone, PartialEq)]
enum Node {
    File(Vec<u8>, fs::Permissions),
    Link(PathBuf),
    Folder(BTreeMap<PathBuf, Node>),
    /// Too deep, too large or not readable: it stands for any such thing, and cannot be put back.
    Opaque,
}

/// `None` for a path that is not there.
type Nodes = BTreeMap<PathBuf, Option<Node>>;

/// Those of the running commands, oldest first.
#[derive(Clone, Default)]
pub(super) struct Snapshots(Arc<Mutex<Vec<Weak<Mutex<Nodes>>>>>);

/// The protected paths that no mount guards, as they were before a command.
pub(super) struct Snapshot {
    root: PathBuf,
    nodes: Arc<Mutex<Nodes>>,
    all: Snapshots,
    /// The paths for mounts to guard.
    pub mounted: Vec<PathBuf>,
    /// Whether the command is known to have written nothing where submodules' repositories are.
    spared_modules: Arc<AtomicBool>,
}

fn protected_paths(root: &Path) -> Vec<PathBuf> {
    let mut paths = vec![root.join(".warpweft")];
    // A file or symlink here says where the git folder is.
    paths.extend(Some(root.join(".git")).filter(|git| git.is_file() || git.is_symlink()));
    let git = git_folder(root).and_then(|git| git.canonicalize().ok());
    if let Some(git) = git.filter(|git| git.starts_with(root)) {
        add_git_folder(&git, &mut paths, MAX_DEPTH);
    }
    paths
}

fn add_git_folder(git: &Path, paths: &mut Vec<PathBuf>, depth: usize) {
    paths.extend(IN_GIT_FOLDER.map(|name| git.join(name)));
    let mut nested = vec![(git.join("modules"), depth), (git.join("worktrees"), depth)];
    while let Some((folder, depth)) = nested.pop() {
        for entry in folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()))
        {
            if entry.path().join("HEAD").exists() {
                add_git_folder(&entry.path(), paths, depth - 1);
            } else {
                nested.push((entry.path(), depth - 1));
            }
        }
    }
}

impl Snapshots {
    pub fn take(&self, root: &Path, has_mounts: bool) -> Snapshot {
        let mut running = self.0.lock();
        let can_mount = |path: &PathBuf| has_mounts && path.canonicalize().is_ok_and(|real| real == *path);
        let (mounted, rest): (Vec<_>, Vec<_>) = protected_paths(root).into_iter().partition(can_mount);
        let nodes = Arc::new(Mutex::new(
            rest.into_iter().map(|path| (path.clone(), read(&path, MAX_DEPTH))).collect(),
        ));
        running.retain(|nodes| nodes.strong_count() > 0);
        running.push(Arc::downgrade(&nodes));
        Snapshot { root: root.into(), nodes, all: self.clone(), mounted, spared_modules: Arc::default() }
    }
}

impl Snapshot {
    /// For a supervisor to call with each path that the command writes.
    pub fn witness(&self) -> impl Fn(&Path) + Send + use<> {
        let (modules, is_spared) = (self.root.join(MODULES), self.spared_modules.clone());
        is_spared.store(true, Ordering::Relaxed);
        move |written| {
            is_spared.fetch_and(!written.starts_with(&modules), Ordering::Relaxed);
        }
    }

    /// Whether a new path belongs to a work tree that was added, or to a submodule that the user added. A
    /// command that gets past the supervisor gains no more than with a nested repository in the work tree.
    fn may_stay(&self, new: &Path) -> bool {
        let is_of_work_tree = new.ends_with("commondir")
            && new.ancestors().nth(2) == Some(&self.root.join(WORK_TREES))
            && matches!(read(new, 0), Some(Node::File(bytes, _)) if bytes == b"../..\n");
        is_of_work_tree
            || (self.spared_modules.load(Ordering::Relaxed) && new.starts_with(self.root.join(MODULES)))
    }

    /// Returns a line for the model on each path that had changed.
    pub fn put_back(self, state: &Path) -> Vec<String> {
        let running = self.all.0.lock();
        let mut nodes = self.nodes.lock();
        // A command that began meanwhile may have taken this one's writes for the original.
        let later = running.iter().skip_while(|other| other.as_ptr() != Arc::as_ptr(&self.nodes)).skip(1);
        later.filter_map(Weak::upgrade).for_each(|other| other.lock().clone_from(&nodes));
        for new in protected_paths(&self.root).into_iter().filter(|path| !self.mounted.contains(path)) {
            if !self.may_stay(&new) {
                nodes.entry(new).or_default();
            }
        }
        let aside = state.join("set-aside").join(Timestamp::now().0.to_string());
        let mut lines = Vec::new();
        for (path, before) in &*nodes {
            let name = path.strip_prefix(&self.root).unwrap_or(path);
            // With its whole repository gone or behind a new symlink, there is no place to put it back.
            let has_place =
                path.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real == parent));
            let Some(found) = Some(read(path, MAX_DEPTH)).filter(|found| has_place && found != before) else {
                continue;
            };
            let restore = || {
                if let Some(found) = &found {
                    fs::create_dir_all(aside.join(name).parent().unwrap_or(&aside))?;
                    write(&aside.join(name), found)?;
                    if matches!(found, Node::Folder(_)) {
                        fs::remove_dir_all(path)
                    } else {
                        fs::remove_file(path)
                    }?;
                }
                before.as_ref().map_or(Ok(()), |before| write(path, before))
            };
            lines.push(match restore() {
                Ok(()) => format!("{} may not be changed from the sandbox, and was put back. What was there is in {}.", name.display(), aside.display()),
                Err(cause) => format!("{} was changed during a sandboxed command and could not be put back ({cause}): check it before you run git.", name.display()),
            });
        }
        lines
    }
}

fn read(path: &Path, depth: usize) -> Option<Node> {
    const MAX_BYTES: u64 = 32 << 20;
    let metadata = path.symlink_metadata().ok()?;
    let child = |entry: fs::DirEntry| Some((entry.file_name().into(), read(&entry.path(), depth - 1)?));
    let node = match metadata.file_type() {
        kind if kind.is_symlink() => path.read_link().map(Node::Link),
        kind if kind.is_file() && metadata.len() <= MAX_BYTES => {
            fs::read(path).map(|bytes| Node::File(bytes, metadata.permissions()))
        }
        kind if kind.is_dir() => Ok(Node::Folder(
            path.read_dir().into_iter().flatten().flatten().filter(|_| depth > 0).filter_map(child).collect(),
        )),
        _ => Ok(Node::Opaque),
    };
    Some(node.unwrap_or(Node::Opaque))
}

fn write(path: &Path, node: &Node) -> io::Result<()> {
    match node {
        Node::File(bytes, permissions) => {
            fs::write(path, bytes).and_then(|()| fs::set_permissions(path, permissions.clone()))
        }
        Node::Link(target) => crate::os::symlink(target, path),
        Node::Folder(children) => fs::create_dir(path)
            .and_then(|()| children.iter().try_for_each(|(name, child)| write(&path.join(name), child))),
        Node::Opaque => Ok(()),
    }
}
