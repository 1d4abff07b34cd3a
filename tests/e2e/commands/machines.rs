//! The kinds of machine that users have, made by restricting the server's process before it starts.

use std::os::unix::process::CommandExt;
use std::process::Command;

use super::*;

const NOBODY: &str = "65534";

#[derive(Clone, Copy)]
pub struct Machine {
    name: &'static str,
    start: fn(&str) -> Command,
    is_unprivileged: bool,
    /// A field of `server/status`, and the value that this machine forces.
    forces: Option<(&'static str, &'static str)>,
}

const PLAIN: Machine =
    Machine { name: "plain", start: |binary| Command::new(binary), is_unprivileged: false, forces: None };
pub const NO_LANDLOCK: Machine = Machine {
    name: "no Landlock",
    start: |binary| filtered(Command::new(binary), libc::SYS_landlock_create_ruleset, fails(libc::ENOSYS)),
    forces: Some(("sandbox", "none")),
    ..PLAIN
};
pub const NO_NAMESPACES: Machine = Machine {
    name: "no user namespaces",
    start: |binary| without_namespaces(Command::new(binary)),
    forces: Some(("sandbox", "landlock")),
    ..PLAIN
};
pub const LISTENER_TAKEN: Machine = Machine {
    name: "seccomp listener taken",
    start: |binary| filtered(Command::new(binary), libc::SYS_acct, libc::SECCOMP_RET_USER_NOTIF),
    forces: Some(("attribution", "observed")),
    ..PLAIN
};
const UNPRIVILEGED: [Machine; 2] = [
    Machine { name: "unprivileged", start: as_nobody, is_unprivileged: true, forces: None },
    Machine {
        name: "unprivileged, no user namespaces",
        start: |binary| without_namespaces(as_nobody(binary)),
        is_unprivileged: true,
        ..NO_NAMESPACES
    },
];

/// Each machine that has a sandbox.
pub fn all() -> impl Iterator<Item = Machine> {
    let unprivileged = UNPRIVILEGED.into_iter().filter(|_| rustix::process::geteuid().is_root());
    [PLAIN, NO_NAMESPACES, LISTENER_TAKEN].into_iter().chain(unprivileged)
}

impl Machine {
    pub fn prepare(self, project: Project) -> Project {
        eprintln!("machine: {}", self.name);
        if self.is_unprivileged {
            let owner = format!("{NOBODY}:{NOBODY}");
            assert!(
                Command::new("chown")
                    .args(["-R", &owner])
                    .arg(project.path(".."))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        project.started_by(self.start)
    }

    pub fn scene(self, project: Project) -> Scene {
        let scene = Scene::of(self.prepare(project));
        if let Some((field, value)) = self.forces {
            assert_eq!(scene.client.request("server/status", json!({}))[field], value);
        }
        scene
    }
}

fn as_nobody(binary: &str) -> Command {
    let mut command = Command::new("setpriv");
    command.args(["--reuid", NOBODY, "--regid", NOBODY, "--clear-groups", binary]);
    command
}

fn without_namespaces(command: Command) -> Command {
    filtered(command, libc::SYS_unshare, fails(libc::EPERM))
}

fn fails(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

/// Has seccomp answer one system call with `action`.
fn filtered(mut command: Command, call: i64, action: u32) -> Command {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, action),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let flags =
        if action == libc::SECCOMP_RET_USER_NOTIF { libc::SECCOMP_FILTER_FLAG_NEW_LISTENER } else { 0 };
    let install = move || {
        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // SAFETY: the kernel copies the program, which outlives the call.
        match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) } {
            ..0 => return Err(std::io::Error::last_os_error()),
            0 => {}
            // SAFETY: the descriptor is open. Without close-on-exec, the listener stays taken.
            listener => _ = unsafe { libc::fcntl(listener as i32, libc::F_SETFD, 0) },
        }
        Ok(())
    };
    // SAFETY: `install` only makes system calls.
    unsafe { command.pre_exec(install) };
    command
}
