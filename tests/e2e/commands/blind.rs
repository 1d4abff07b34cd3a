//! A write that was made without reading the file has no base, so it stands and nothing is merged into it.

use super::*;
use crate::ledger::settle;
use crate::ledger::story::*;

/// Has `template`, which is `f.txt` with another line 18.
fn with_template(project: Project) -> Project {
    committed(project.file("template", lines(&[(18, "NEW")])))
}

#[track_caller]
fn assert_stands_with_a_conflict(command: &str, author: Author) {
    for project in tiers() {
        eprintln!("{command}");
        let Scene { root, project, client, .. } = &author.adds_line(with_template(project));
        assert_has(&run(root, command), &["Conflict 1", FILE]);
        assert_eq!(project.read(FILE), lines(&[(18, "NEW")]));
        assert_proposes(client, FILE, &lines(&[THEIRS, (18, "NEW")]));
        assert_replaced(client, &[&format!("/root over {} in f.txt: -THEIRS", author.name())]);
    }
}

#[test]
fn a_conflict_keeps_the_typed_lines_that_are_gone() {
    for command in [
        "cp template f.txt",
        "mv template f.txt",
        "git show HEAD:template > f.txt",
        "seq -f 'line %g' 20 | sed 's/^line 18$/NEW/' > f.txt",
    ] {
        Author::ALL.into_iter().for_each(|author| assert_stands_with_a_conflict(command, author));
    }
}

/// Had the writer read the file, a finished agent's lines would open no conflict.
#[test]
fn what_another_process_of_the_script_read_is_no_read_by_the_writer() {
    for command in [
        "git diff; cp template f.txt",
        "cat f.txt; cat template > f.txt",
        "cat f.txt | wc -l; cat template | tee f.txt",
        "python3 -c \"open('f.txt').read()\" && cp template draft && mv draft f.txt",
    ] {
        assert_stands_with_a_conflict(command, Author::FinishedAgent);
    }
}

#[test]
fn lines_that_the_writer_had_read_or_that_a_commit_holds_open_no_conflict() {
    for (author, before, replaced) in [
        (Author::FinishedAgent, "cat f.txt", &[][..]),
        (Author::User, "cat f.txt", &[]),
        (Author::RunningAgent, "cat f.txt", &["/root over /root/a in f.txt: -THEIRS (seen)"]),
        (Author::RunningAgent, "git commit -qam work", &["/root over /root/a in f.txt: -THEIRS"]),
    ] {
        for project in tiers() {
            let Scene { root, project, client, .. } = &author.adds_line(with_template(project));
            run(root, before);
            run(root, "cp template f.txt");
            assert_eq!(project.read(FILE), lines(&[(18, "NEW")]));
            assert_no_conflict(client);
            assert_replaced(client, replaced);
        }
    }
}

#[test]
fn a_removed_file_stays_removed_and_only_a_finished_agents_opens_no_conflict() {
    for author in Author::ALL {
        for project in tiers() {
            let Scene { root, project, client, .. } = &author.writes(project, "new", "THEIRS\n");
            assert_has(&run(root, "rm new"), &["new"]);
            assert!(!project.exists("new"));
            assert_replaced(client, &[&format!("/root over {} in new: -THEIRS", author.name())]);
            if author == Author::FinishedAgent {
                assert_no_conflict(client);
            } else {
                assert_proposes(client, "new", "THEIRS\n");
            }
        }
    }
}

#[test]
fn an_old_copy_that_has_an_equal_line_elsewhere_still_lacks_the_users() {
    let guarded = |number| (number, if number == 2 { "line 2\nGUARD" } else { "line 18\nGUARD" });
    for copy_back in ["cp $TMPDIR/copy f.txt", "mv $TMPDIR/copy f.txt"] {
        for project in tiers() {
            let Scene { root, project, client, .. } = &Scene::of(project);
            run(root, "sed '18a GUARD' f.txt > $TMPDIR/copy");
            project.write(FILE, lines(&[guarded(2)]));
            settle(project, client);
            assert_has(&run(root, copy_back), &["Conflict 1"]);
            assert_eq!(project.read(FILE), lines(&[guarded(18)]));
            assert_proposes(client, FILE, &lines(&[guarded(2), guarded(18)]));
            assert_replaced(client, &["/root over user in f.txt: -GUARD"]);
        }
    }
}

#[test]
fn generated_lines_follow_their_source_and_are_only_replaced() {
    let generate = "{ wc -l < source; tr a-z A-Z < source; } > out";
    for (source, out, replaced) in [
        ("one\ntheirs\ntwo\nmine\n", "4\nONE\nTHEIRS\nTWO\nMINE\n", "-3"),
        ("one\nmine\ntwo\n", "3\nONE\nMINE\nTWO\n", "-THEIRS"),
    ] {
        for project in tiers() {
            let project = project.file("source", "one\ntwo\n").file("out", "2\nONE\nTWO\n");
            let scene @ Scene { root, project, client, .. } =
                &Author::RunningAgent.writes(project, "source", "one\ntheirs\ntwo\n");
            run(&project.agent("/root/a"), generate);
            scene.finish(&project.agent("/root/a"), "done");
            root.read("source");
            assert_ok(&root.write("source", source));
            assert_has(&run(root, generate), &["replaced", "/root/a", "out"]);
            assert_eq!(project.read("out"), out);
            assert_no_conflict(client);
            assert_replaced(client, &[&format!("/root over /root/a in out: {replaced}")]);
        }
    }
}

#[test]
fn work_that_is_renamed_over_another_file_and_then_overwritten_is_kept() {
    for ending in ["rm old.txt", "seq 3 > old.txt", "mv old.txt new.txt; seq 3 > new.txt"] {
        for project in tiers() {
            eprintln!("{ending}");
            let scene = &Author::RunningAgent.adds_line(committed(project.file("old.txt", "old\n")));
            assert_has(&run(&scene.root, &format!("mv f.txt old.txt; {ending}")), &["Conflict", "/root/a"]);
            assert_kept(scene, FILE);
        }
    }
}
