//! The user runs git while an agent is at work.

use super::story::*;
use super::*;

fn scene() -> Scene {
    Author::RunningAgent.adds_line(with_branch(project()))
}

#[track_caller]
fn run_and_settle(Scene { project, client, .. }: &Scene, script: &str) {
    user_runs(project, script);
    settle(project, client);
}

#[test]
fn a_stash_opens_a_conflict_and_a_replacement_and_its_pop_closes_both() {
    let scene @ Scene { project, client, .. } = &scene();
    for _ in 0..2 {
        run_and_settle(scene, "git stash");
        assert_eq!(project.read(FILE), lines(&[]));
        assert_proposes(client, FILE, &lines(&[THEIRS]));
        assert_replaced(client, &["user over /root/a in f.txt: -THEIRS"]);

        run_and_settle(scene, "git stash pop");
        assert_eq!(project.read(FILE), lines(&[THEIRS]));
        assert_no_conflict(client);
        assert_replaced(client, &[]);
    }
}

#[test]
fn a_branch_switch_is_no_conflict_however_quickly_it_follows_a_commit() {
    for scripts in
        [&["git commit -am work; git switch other"][..], &["git commit -am work", "git switch other"]]
    {
        let scene @ Scene { project, client, .. } = &scene();
        scripts.iter().for_each(|script| run_and_settle(scene, script));
        assert_eq!(project.read(FILE), lines(&[(10, "OTHER")]));
        assert_no_conflict(client);
        let changes = client.list("change/list", json!({"path": FILE}));
        assert_fits(&json!(changes), json!([{"cause": "branchSwitch"}, {"cause": "tool"}]));
        assert_replaced(client, &["user over /root/a in f.txt: -THEIRS"]);
    }
}

#[test]
fn an_edit_does_not_bring_stashed_lines_to_another_branch() {
    let scene @ Scene { project, .. } = &scene();
    run_and_settle(scene, "git stash; git switch other");
    set_line(&project.agent("/root/a"), 18, "LATER");
    assert_eq!(project.read(FILE), lines(&[(10, "OTHER"), (18, "LATER")]));
}

#[test]
fn committed_lines_of_a_finished_agent_are_nobodys_work() {
    let scene = &Author::FinishedAgent.adds_line(with_branch(project()));
    run_and_settle(scene, "git commit -am work");
    run_and_settle(scene, "git show HEAD~1:f.txt > ../old; mv ../old f.txt");
    assert_no_conflict(&scene.client);
    assert_replaced(&scene.client, &[]);
}
