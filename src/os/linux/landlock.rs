//! The part of the sandbox that bounds files, signals and root's rights.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use crate::os::Bounds;

/// The newest rights that are used. An older kernel enforces those that it knows.
const RIGHTS: ABI = ABI::V6;
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// 0 without Landlock.
pub(super) fn version() -> i64 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no memory.
    super::check(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, ASK_VERSION) })
        .unwrap_or(0)
}

/// With `has_mounts`, what is hidden or read-only is so already.
pub(super) fn rules(bounds: &Bounds, has_mounts: bool) -> io::Result<RulesetCreated> {
    let (mut readable, mut writable) = (Vec::new(), DEVICES.map(PathBuf::from).to_vec());
    if has_mounts {
        readable.push("/".into());
        writable.extend(bounds.writable.iter().cloned().chain(["/dev/ptmx".into(), "/dev/pts".into()]));
    } else {
        all_but(Path::new("/"), &[&bounds.hidden[..], &["/dev/pts".into()]].concat(), &mut readable);
        let barred = [&bounds.hidden[..], &bounds.read_only].concat();
        bounds.writable.iter().for_each(|folder| all_but(folder, &barred, &mut writable));
    }
    let ruleset = || {
        Ruleset::default()
            .handle_access(AccessFs::from_all(RIGHTS))?
            .scope(Scope::from_all(RIGHTS))?
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(RIGHTS)))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(RIGHTS)))
    };
    ruleset().map_err(io::Error::other)
}

/// Landlock can only allow, so leaving something out means listing everything around it.
fn all_but(path: &Path, barred: &[PathBuf], allowed: &mut Vec<PathBuf>) {
    if !barred.iter().any(|barred| barred.starts_with(path)) {
        allowed.push(path.into());
    } else if !barred.iter().any(|barred| barred == path) {
        let entries = path.read_dir().into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())) {
            all_but(&entry.path(), barred, allowed);
        }
    }
}

pub(super) fn enforce(rules: RulesetCreated) -> io::Result<()> {
    if rules.restrict_self().map_err(io::Error::other)?.ruleset == RulesetStatus::NotEnforced {
        return Err(io::ErrorKind::Unsupported.into());
    }
    // Root keeps what ordinary work on files and ports needs. With no new privileges, `exec` gives no more.
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::FSETID
        | CapabilitySet::SETGID
        | CapabilitySet::SETUID
        | CapabilitySet::NET_BIND_SERVICE;
    let mut sets = capabilities(None)?;
    (sets.effective, sets.permitted, sets.inheritable) =
        (sets.effective & kept, sets.permitted & kept, CapabilitySet::empty());
    Ok(set_capabilities(None, sets)?)
}
