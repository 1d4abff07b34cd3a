//! `warpweft demo`.

use super::*;

#[test]
fn the_demo_shows_a_merge_and_a_conflict_and_leaves_nothing_behind() {
    let project = Project::new();
    std::fs::write(project.config_file(), "the demo reads no config").unwrap();
    let temp = project.path("");
    let project = project.env("TMPDIR", temp.to_str().unwrap());
    let shown = stdout(&project, &["demo"]);
    let mut rest = shown.as_str();
    for step in [
        "scripted",
        "an outside program  changed fetch.py",
        "/root/docs  changed fetch.py",
        "conflict 1  fetch.py:3  An edit by /root/retry clashes",
        "│ TIMEOUT = 30",
        "│     except OSError:",
        "Return the body at url.",
        "Nothing was lost.",
    ] {
        rest = rest.split_once(step).unwrap_or_else(|| panic!("{step:?} is not next in:\n{shown}")).1;
    }
    assert_inert(&shown);
    assert_eq!(std::fs::read_dir(temp).unwrap().count(), 0);
    assert_eq!(std::fs::read_dir(&project.home).unwrap().count(), 1);
}
