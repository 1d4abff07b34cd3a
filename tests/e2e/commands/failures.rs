//! A check or a merge-back that fails loses nobody's work.

use super::*;

/// The root has read the file, and then the user has changed line 2.
fn unread_line(project: Project) -> Scene {
    let scene = Scene::of(project);
    scene.root.read(FILE);
    scene.project.write(FILE, lines(&[(2, "THEIRS")]));
    scene.client.wait("change/recorded", json!({}));
    scene
}

/// Runs a command while the store refuses new rows in `table`.
fn run_without(table: &str, Scene { root, project, .. }: &Scene, command: &str) {
    let folder = std::fs::read_dir(project.home.join("workspaces")).unwrap().next().unwrap().unwrap();
    let database = rusqlite::Connection::open(folder.path().join("state.db")).unwrap();
    let fault =
        format!("CREATE TRIGGER fault BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'full'); END");
    database.execute_batch(&fault).unwrap();
    assert_has(&run(root, command), &["could not be checked"]);
    database.execute_batch("DROP TRIGGER fault").unwrap();
}

#[test]
fn a_write_that_the_store_could_not_record_is_checked_once_it_can() {
    for project in tiers() {
        let scene @ Scene { project, client, .. } = &unread_line(project);
        run_without("changes", scene, &rewrite(&lines(&[(18, "MINE")])));
        let conflict = &client.wait("conflict/opened", json!({}))["conflict"];
        assert_eq!(client.content(&conflict["proposed"]), lines(&[(2, "THEIRS"), (18, "MINE")]));
        assert_eq!(project.read(FILE), lines(&[(18, "MINE")]), "nothing is written on a guess");
        assert_fits(&changes(client)[1], json!({"authors": [{"agentPath": "/root"}, {"kind": "external"}]}));

        project.write("later", "x\n");
        let later = json!({"path": "later", "authors": [{"kind": "external"}]});
        client.wait("change/recorded", json!({"changes": [later]}));
    }
}

#[test]
fn a_check_that_failed_midway_is_finished_before_the_agent_goes_on() {
    for (table, next) in [("journal", "cat f.txt"), ("journal", "touch other"), ("bases", "cat f.txt")] {
        for project in tiers() {
            let scene @ Scene { root, project, client, .. } = &unread_line(project);
            run_without(table, scene, &rewrite(&lines(&[(18, "MINE")])));
            run(root, next);
            assert_eq!(project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]), "{table}, {next}");
            assert_no_conflict(client);
        }
    }
}

#[test]
fn work_that_cannot_be_merged_back_is_kept_in_a_conflict() {
    let read_only = rewrite(&lines(&[])) + "\nchmod a-w f.txt";
    for command in [read_only.as_str(), "rm f.txt; mkdir f.txt"] {
        for project in tiers() {
            let Scene { root, client, .. } = &unread_line(project);
            assert_has(&run(root, command), &["Conflict 1"]);
            assert_eq!(client.content(&only_conflict(client)["proposed"]), lines(&[(2, "THEIRS")]));
        }
    }
}
