//! The two seccomp filters: the calls that the sandbox denies, and those that supervision pauses.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use super::calls::{CALLS, Call, Flags, HARMLESS_FLAGS};
use super::check;

const RETURN: u16 = (libc::BPF_RET | libc::BPF_K) as u16;
const DENIED: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;

/// A call is matched if all the conditions of any one of its lists hold, or if it has no list.
type Matches = BTreeMap<i64, Vec<Vec<(u8, SeccompCmpOp, u64)>>>;

fn compile(matches: Matches, action: SeccompAction) -> io::Result<BpfProgram> {
    let condition = |(argument, operator, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operator, value)
    };
    let rule = |conditions: Vec<_>| {
        SeccompRule::new(conditions.into_iter().map(condition).collect::<Result<_, _>>()?)
    };
    let program = || {
        let rules = matches.into_iter().map(|(call, lists)| {
            lists.into_iter().map(rule).collect::<Result<_, _>>().map(|rules| (call, rules))
        });
        SeccompFilter::new(
            rules.collect::<Result<_, _>>()?,
            SeccompAction::Allow,
            action,
            std::env::consts::ARCH.try_into()?,
        )?
        .try_into()
    };
    program().map_err(|cause: seccompiler::BackendError| io::Error::other(cause))
}

/// Without `has_network` no socket can be made. A Unix socket never can: through one, a command
/// could have Docker, an SSH agent or a terminal act for it. Connected pairs are fine.
pub(super) fn denials(has_network: bool) -> io::Result<BpfProgram> {
    const OPEN_TREE_ATTR: i64 = 467;
    const X32_CALL: u32 = 0x4000_0000;
    let mut matches: Matches = [
        // These would go around the filter, the mounts or the hidden keys.
        libc::SYS_io_uring_setup,
        libc::SYS_mount_setattr,
        libc::SYS_open_tree,
        OPEN_TREE_ATTR,
        libc::SYS_fspick,
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
    ]
    .map(|call| (call, Vec::new()))
    .into();
    let other_family =
        [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].map(|family| (0, SeccompCmpOp::Ne, family as u64));
    matches.insert(libc::SYS_socket, if has_network { vec![other_family.into()] } else { Vec::new() });
    // A datagram pair could still send to any address.
    let datagrams =
        [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| vec![(1, SeccompCmpOp::MaskedEq(0xF), kind as u64)]);
    matches.insert(libc::SYS_socketpair, datagrams.into());
    let instruction = |code: u32, jt, jf, k| sock_filter { code: code as u16, jt, jf, k };
    // x86-64 has a second set of call numbers, which the rules would not match.
    let deny_x32 = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 0, 1, X32_CALL),
        instruction(RETURN.into(), 0, 0, DENIED),
    ];
    Ok(deny_x32.into_iter().chain(compile(matches, SeccompAction::Errno(libc::EPERM as u32))?).collect())
}

pub(super) fn pauses() -> io::Result<BpfProgram> {
    let lists = |call| match call {
        Call::Open(_, Flags::Argument(index)) => {
            vec![vec![(index as u8, SeccompCmpOp::MaskedEq(HARMLESS_FLAGS as u64), 0)]]
        }
        _ => Vec::new(),
    };
    let matches = CALLS
        .iter()
        .map(|&(number, call)| (number, lists(call)))
        .chain([(libc::SYS_io_uring_setup, Vec::new())]);
    // seccompiler has no action that notifies, and kills a 32-bit program, which here may just go unseen.
    let mut program = compile(matches.collect(), SeccompAction::Trap)?;
    for instruction in program.iter_mut().filter(|instruction| instruction.code == RETURN) {
        instruction.k = if instruction.k == libc::SECCOMP_RET_TRAP {
            libc::SECCOMP_RET_USER_NOTIF
        } else {
            libc::SECCOMP_RET_ALLOW
        };
    }
    Ok(program)
}

pub(super) fn enforce(program: &[sock_filter]) -> io::Result<()> {
    install(program, 0).map(drop)
}

/// Installs a filter, and returns the listener for its notifications.
pub(super) fn listen(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let listener = install(
        program,
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
    )?;
    // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

fn install(program: &[sock_filter], flags: libc::c_ulong) -> io::Result<i64> {
    rustix::thread::set_no_new_privs(true)?;
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    // SAFETY: the kernel copies the instructions, which have the layout of its `sock_filter`.
    check(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })
}
