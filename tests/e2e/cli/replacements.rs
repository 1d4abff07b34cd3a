//! What the summary of `warpweft run` says of replaced lines.

use super::*;

#[test]
fn the_summary_names_the_unread_replacements_of_its_own_run_and_they_do_not_fail_it() {
    let project = Project::new().file("a.txt", "first\n");
    let (run, root) = (start(&project, &["run", "TASK"]), project.agent("/root"));
    let child = spawn(&project, "author");
    assert_ok(&child.edit("a.txt", "first\n", "first\ntheirs=1\n"));
    assert_ok(&root.call("shell", json!({"command": "echo \"$(sed 's/=/ = /' a.txt)\" > a.txt"})));
    root.begin("wait_agent", json!({}));
    child.say("Done.");
    root.say("All done.");
    let mentions = |stderr: &str| stderr.to_lowercase().contains("replaced");
    let stderr = run.ends(0).stderr;
    let summary = &stderr[stderr.rfind("file changed").expect(&stderr)..];
    let lines = summary.lines().skip_while(|line| !mentions(line));
    assert_has(&lines.collect::<String>(), &["/root/author", "a.txt"]);

    let run = start(&project, &["run", "OTHER"]);
    root.say("Nothing to do.");
    assert!(!mentions(&run.ends(0).stderr));
}
