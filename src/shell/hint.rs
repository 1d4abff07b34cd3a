//! Tells from a command's output that the sandbox may have been in its way.

const HINT: &str = "The sandbox may have blocked this: it bars the network, the user's servers on localhost, \
    credentials, git's hooks and config, and writes outside the workspace and the temp folder. If the task needs \
    that, run it again with unsandboxed: true, which asks the user.";

/// These count without a failure too, since a pipe to `tail` hides the exit code.
const CLEAR_SIGNS: [&str; 6] = [
    "read-only file system",
    "network is unreachable",
    "not resolve host",
    "failure in name resolution",
    "eai_again",
    "enetunreach",
];
const SIGNS: [&str; 14] = [
    "resolve host",
    "name resolution",
    "permission denied",
    "operation not permitted",
    "resource busy",
    "connection refused",
    "connect to server",
    "eacces",
    "erofs",
    "eperm",
    "econnrefused",
    "fetch failed",
    "failed to sign",
    "/.ssh/",
];

/// What a command that only reads prints is others' words, unless it failed.
pub fn sandbox_hint(output: &str, has_failed: bool, may_write: bool) -> Option<&'static str> {
    let output = (has_failed || may_write).then(|| output.to_lowercase())?;
    let shows = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    (shows(&CLEAR_SIGNS) || (has_failed && shows(&SIGNS))).then_some(HINT)
}
