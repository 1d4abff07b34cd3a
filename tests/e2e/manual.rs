//! `docs/protocol.md` against the product.

use std::path::Path;
use std::process::Command;

use parking_lot::Mutex;

use crate::support::*;

const MANUAL: &str = include_str!("../../docs/protocol.md");

#[test]
fn the_manuals_client_prints_the_answer() {
    let source = MANUAL.split("```").find_map(|block| block.strip_prefix("python")).unwrap();
    let project = Project::new();
    // Long enough that part of it is passed on before it breaks off.
    let failing = Reply::deltas(["A-FAILED-ATTEMPT "; 2000]).cut();
    let replies = Mutex::new(vec![Reply::deltas(["THE-", "ANSWER"]), failing]);
    project.model.script(move |request| replies.lock().pop().filter(|_| request.has("THE-TASK")));
    let server = project.command();
    let installed = Path::new(server.get_program()).parent().unwrap().display();
    let output = Command::new("python3")
        .args(["-c", source, "THE-TASK"])
        .current_dir(&project.workspace)
        .env_clear()
        .env("WARPWEFT_HOME", &project.home)
        .env("PATH", format!("{installed}:{}", std::env::var("PATH").unwrap()))
        .output()
        .expect("this test needs python3");
    assert!(output.status.success(), "{output:?}");
    assert_eq!(output.stdout, b"THE-ANSWER\n");
}
