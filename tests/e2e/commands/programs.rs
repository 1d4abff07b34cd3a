//! A write by a process or a pipeline that read the file has the version that it read as its base.

use super::*;
use crate::ledger::merges::{CLASHING, CLEAN, Edits};
use crate::ledger::settle;
use crate::ledger::story::*;

/// Holds a command of [`run_around`] until the test lets it go.
pub const PAUSE: &str = "echo paused; until [ -e $TMPDIR/go ]; do sleep 0.01; done";

/// Runs a command of the root's, and calls `meanwhile` when the command has reached its [`PAUSE`].
#[track_caller]
pub fn run_around(scene: &Scene, command: &str, meanwhile: impl FnOnce()) -> String {
    eprintln!("{command}");
    scene.root.begin("shell", json!({"command": command}));
    scene.client.wait_where("item/delta", |delta| text(&delta["text"]).contains("paused"));
    meanwhile();
    scene.project.write("../tmp/go", "");
    scene.root.output()
}

fn is_supervised(client: &Client) -> bool {
    client.request("server/status", json!({}))["attribution"] == "supervised"
}

/// Ways to pass `f.txt` through a sed script, with `pause` between the read and the write.
fn filters(script: &str, pause: &str) -> [String; 6] {
    let python = format!(
        "import os, subprocess\ntext = subprocess.check_output(['sed', '{script}'], input=open('f.txt', 'rb').read())\n\
         os.system('{pause}')\nopen('f.txt', 'wb').write(text)"
    );
    [
        format!("python3 - <<'EOF'\n{python}\nEOF"),
        format!("text=$(cat f.txt); {pause}; echo \"$text\" | sed '{script}' > f.txt"),
        format!("text=$(sed '{script}' < f.txt); {pause}; echo \"$text\" > f.txt"),
        format!(
            "cat f.txt | sed '{script}' | {{ mapfile all; {pause}; printf %s \"${{all[@]}}\" > f.txt; }}"
        ),
        format!("sed '{script}' f.txt > draft; {pause}; mv draft f.txt"),
        format!("cat f.txt | sed '{script}' > $TMPDIR/draft; {pause}; mv $TMPDIR/draft f.txt"),
    ]
}

#[test]
fn what_was_written_since_the_read_is_merged_back_if_the_read_was_seen() {
    for command in filters("s/^line 18$/MINE/", PAUSE) {
        for project in tiers() {
            let scene @ Scene { project, client, .. } = &Scene::of(project);
            let child = scene.spawn("a");
            let output = run_around(scene, &command, || set_line(&child, 2, THEIRS.1));
            if is_supervised(client) {
                assert_has(&output, &["put back", "/root/a"]);
                assert_eq!(project.read(FILE), lines(&[THEIRS, (18, "MINE")]));
                assert_no_conflict(client);
                assert_replaced(client, &[]);
            } else {
                assert_has(&output, &["Conflict 1", "/root/a"]);
                assert_eq!(project.read(FILE), lines(&[(18, "MINE")]));
                assert_proposes(client, FILE, &lines(&[THEIRS, (18, "MINE")]));
                assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS"]);
            }
        }
    }
}

#[test]
fn a_race_over_repeated_or_near_equal_lines_is_merged_or_else_a_conflict() {
    let clean = CLEAN.iter().map(|edits| (edits, true));
    for (edits @ Edits { path, .. }, is_clean) in clean.chain(CLASHING.iter().map(|edits| (edits, false))) {
        for project in tiers() {
            eprintln!("{edits:?}");
            let scene @ Scene { project, client, .. } =
                &Scene::of(project.file(path, edits.base).file("mine", edits.my_text()));
            let child = scene.spawn("a");
            child.read(path);
            let command = format!("sed -n '$r mine' {path} > draft; {PAUSE}; mv draft {path}");
            run_around(scene, &command, || assert_ok(&child.write(path, &edits.their_text())));
            let merges = is_clean && is_supervised(client);
            assert_eq!(project.read(path), if merges { edits.merged_text() } else { edits.my_text() });
            let left = [crate::ledger::conflicts(client).len(), replacements(client).len()];
            assert_eq!(left, [usize::from(!merges); 2]);
        }
    }
}

#[cfg(feature = "linux")]
#[test]
fn finished_work_that_was_written_before_the_read_is_only_replaced() {
    for command in filters("/THEIRS/d", "true") {
        for author in [Author::FinishedAgent, Author::User] {
            eprintln!("{command}");
            let Scene { root, project, client, .. } = &author.adds_line(project());
            assert_has(&run(root, &command), &["replaced", FILE]);
            assert_eq!(project.read(FILE), lines(&[]));
            assert_no_conflict(client);
            assert_replaced(client, &[&format!("/root over {} in f.txt: -THEIRS", author.name())]);
        }
    }
}

#[test]
fn a_hunk_of_a_running_agent_that_is_wholly_taken_back_is_kept_in_a_conflict() {
    // A linter, a line number from an old read, a range that has grown, and an edit that is reversed.
    for (theirs, script, after, replaced) in [
        ("import a\nimport b\n\nrun()\n", "/import b/d", "import a\n\nrun()\n", "-import b"),
        ("import a\nimport b\n\nrun()\n", "2d", "import a\n\nrun()\n", "-import b"),
        ("import a\n\ncheck()\nrun()\n", "2,$d", "import a\n", "-check()"),
        ("import a\n\nrun(fast)\n", "s/fast//", "import a\n\nrun()\n", "-run(fast) +run()"),
    ] {
        for project in tiers() {
            let Scene { root, project, client, .. } =
                &Author::RunningAgent.writes(project.file(FILE, "import a\n\nrun()\n"), FILE, theirs);
            assert_has(&run(root, &format!("sed -i '{script}' f.txt")), &["Conflict 1", "/root/a"]);
            assert_eq!(project.read(FILE), after);
            assert_proposes(client, FILE, theirs);
            assert_replaced(client, &[&format!("/root over /root/a in f.txt: {replaced}")]);
        }
    }
}

#[test]
fn a_hunk_that_the_writer_had_read_opens_no_conflict_and_its_running_author_is_told() {
    for project in tiers() {
        let Scene { root, project, client, .. } = &Author::RunningAgent.adds_line(project);
        root.read(FILE);
        run(root, "sed -i /THEIRS/d f.txt");
        assert_eq!(project.read(FILE), lines(&[]));
        assert_no_conflict(client);
        assert_replaced(client, &["/root over /root/a in f.txt: -THEIRS (seen)"]);
        assert_has(&news(&project.agent("/root/a")), &["replaced", "/root", FILE]);
    }
}

/// A program rewrites the line `added`, which another author put between `above` and `below`.
struct Restyle {
    above: &'static str,
    added: &'static str,
    below: &'static str,
    command: &'static str,
    after: &'static str,
}

const RESTYLES: [Restyle; 7] = [
    Restyle {
        above: "use std::io;\n",
        added: "use std::cell::{RefCell,Cell};",
        below: "\nfn main() {}\n",
        command: "rustfmt f.txt",
        after: "use std::cell::{Cell, RefCell};\nuse std::io;\n\nfn main() {}\n",
    },
    Restyle {
        above: "fn main() {\n",
        added: "if ready() {start()} else {wait();}",
        below: "}\n",
        command: "rustfmt f.txt",
        after: "fn main() {\n    if ready() {\n        start()\n    } else {\n        wait();\n    }\n}\n",
    },
    Restyle {
        above: "from os import getcwd\nimport sys\n",
        added: "from os import sep",
        below: "\nrun()\n",
        command: "sed -i '/import sep/d; s/getcwd/&, sep/' f.txt",
        after: "from os import getcwd, sep\nimport sys\n\nrun()\n",
    },
    Restyle {
        above: "db.open()\n",
        added: "db.lock()",
        below: "db.close()\n",
        command: "sed -i s/db/store/ f.txt",
        after: "store.open()\nstore.lock()\nstore.close()\n",
    },
    Restyle {
        above: "def find(\n",
        added: "    key: Optional[str],",
        below: "): pass\n",
        command: r"sed -i -E 's/Optional\[(\w+)\]/\1 | None/' f.txt",
        after: "def find(\n    key: str | None,\n): pass\n",
    },
    Restyle {
        above: "{\n",
        added: "  \"quiet\": true,",
        below: "  \"size\": 1\n}\n",
        command: "python3 -m json.tool --compact f.txt draft; mv draft f.txt",
        after: "{\"quiet\":true,\"size\":1}\n",
    },
    Restyle {
        above: "lime\npear\nplum\n",
        added: "apple",
        below: "",
        command: "sort -u -o f.txt f.txt",
        after: "apple\nlime\npear\nplum\n",
    },
];

#[test]
fn a_formatter_a_sorter_or_a_codemod_stands_and_is_a_quiet_replacement() {
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or_default();
    for Restyle { above, added, below, command, after } in RESTYLES {
        for author in [Author::RunningAgent, Author::User] {
            for project in tiers() {
                let project = project.env("RUSTUP_HOME", &rustup).file(FILE, [above, below].concat());
                let Scene { root, project, client, .. } =
                    &author.writes(project, FILE, &format!("{above}{added}\n{below}"));
                assert_has(&run(root, command), &["replaced", FILE]);
                assert_eq!(project.read(FILE), after);
                // Where reads are not seen, one unchanged line in a new place may be another line of an old copy.
                let is_ambiguous = after.lines().any(|line| line == added) && !is_supervised(client);
                assert_eq!(crate::ledger::conflicts(client).len(), usize::from(is_ambiguous));
                assert_replaced(client, &[&format!("/root over {} in f.txt: -{added}", author.name())]);
            }
        }
    }
}

#[test]
fn lines_that_are_carried_to_another_file_do_not_return_to_their_old_place() {
    let extract = "python3 -c \"all = open('f.txt').readlines(); \
                   open('g', 'w').writelines(all[1:]); open('f.txt', 'w').write(all[0])\"";
    let moved = ["/root over /root/a in f.txt: -THEIRS"];
    for (command, left, path, content, replaced) in [
        (extract, Some("one\n"), "g", "THEIRS\ntwo\n", &moved[..]),
        ("split -l 2 -d f.txt part; rm f.txt", None, "part00", "one\nTHEIRS\n", &moved),
        ("cat f.txt >> g; rm f.txt", None, "g", "old\none\nTHEIRS\ntwo\n", &moved),
        ("git mv f.txt h; sed -i s/two/2/ h", None, "h", "one\nTHEIRS\n2\n", &[]),
    ] {
        for project in tiers() {
            eprintln!("{command}");
            let project = committed(project.file(FILE, "one\ntwo\n").file("g", "old\n"));
            let Scene { root, project, client, .. } =
                &Author::RunningAgent.writes(project, FILE, "one\nTHEIRS\ntwo\n");
            run(root, command);
            assert_eq!(project.exists(FILE).then(|| project.read(FILE)).as_deref(), left);
            assert_eq!(project.read(path), content);
            assert_no_conflict(client);
            // Only supervision can tell a rename that an edit follows from a deletion.
            if is_supervised(client) || !replaced.is_empty() {
                assert_replaced(client, replaced);
            }
        }
    }
}

#[test]
fn a_package_that_is_removed_stays_out_of_the_lock_file() {
    let manager = r#"case $1 in add) sed -i "\$a $2 1.0" lock;; remove) sed -i "/^$2 /d" lock;; esac"#;
    for author in [Author::RunningAgent, Author::User] {
        for project in tiers() {
            let scene @ Scene { root, project, client, .. } =
                &Scene::of(project.file("packages.sh", manager).file("lock", "# Packages\n"));
            run(root, "sh packages.sh add core");
            if author == Author::User {
                user_runs(project, "sh packages.sh add extra");
                settle(project, client);
            } else {
                run(&scene.spawn("a"), "sh packages.sh add extra");
            }
            run(root, "sh packages.sh remove extra");
            assert_eq!(project.read("lock"), "# Packages\ncore 1.0\n");
            assert_no_conflict(client);
            assert_replaced(client, &[&format!("/root over {} in lock: -extra 1.0", author.name())]);
        }
    }
}
