//! `AGENTS.md` files, roles, skills, and what an untrusted workspace may set.

use std::fs;

use crate::support::*;

const REVIEWER: &str = "---\ndescription: Reviews: finds faults\ntools: read_file, search, spawn_agent, shell\nread_only: true\n---\nREVIEW-HARD\n";
const RELEASE: &str =
    "---\nname: release\ndescription: >\n  Cuts a\n  release\nlicense: MIT\n---\nRELEASE-STEPS\n";

fn in_home(project: &Project, path: &str, content: &str) {
    let file = project.home.join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

fn spawn_as(parent: &Puppet, name: &str, role: &str) -> String {
    parent.call(
        "spawn_agent",
        json!({"task_name": name, "message": "go", "fork_turns": "none", "agent_type": role}),
    )
}

fn warning(client: &Client) -> String {
    text(&client.wait("window/showMessage", json!({}))["message"]).into()
}

#[test]
fn general_instructions_come_first_and_again_only_when_they_change() {
    let project = Project::new().file("AGENTS.md", "PROJECT-RULE");
    in_home(&project, "AGENTS.md", "USER-RULE");
    let scene = Scene::of(project);
    let prompt = scene.root.request().text();
    let order = ["USER-RULE", "PROJECT-RULE", Scene::PROMPT].map(|part| prompt.find(part).unwrap());
    assert!(order.is_sorted());
    assert_eq!(scene.spawn("a").request().count("PROJECT-RULE"), 1);

    scene.end_turn("ok");
    scene.next_turn("again");
    assert_eq!(scene.root.request().count("PROJECT-RULE"), 1);
    scene.end_turn("ok");
    scene.project.write("AGENTS.md", "NEW-RULE");
    scene.next_turn("again");
    assert!(scene.root.request().has("NEW-RULE"));
}

#[test]
fn a_folders_instructions_arrive_once_when_the_agent_comes_to_it() {
    let project = Project::new()
        .file("a/AGENTS.md", "RULE-A")
        .file("a/b/agents.md", "RULE-B")
        .file("c/AGENTS.md", "RULE-C");
    let scene = Scene::of(project.file("a/b/f.txt", "x"));
    assert!(!scene.root.request().has("RULE-"));
    scene.root.read("a/b/f.txt");
    scene.end_turn("ok");
    scene.next_turn("again");
    scene.root.write("a/new.txt", "y");
    let request = scene.root.request();
    assert_eq!(["RULE-A", "RULE-B", "RULE-C"].map(|rule| request.count(rule)), [1, 1, 0]);
}

#[cfg(unix)]
#[test]
fn a_symlink_cannot_put_an_outside_file_in_the_prompt() {
    let project = Project::new();
    in_home(&project, "secret", "THE-SECRET");
    std::os::unix::fs::symlink(project.home.join("secret"), project.path("AGENTS.md")).unwrap();
    let scene = Scene::of(project);
    assert!(!scene.root.request().has("THE-SECRET"));
    assert_has(&warning(&scene.client), &["AGENTS.md", "symlink"]);
}

#[test]
fn a_role_narrows_its_agent_and_all_below_it() {
    let scene = Scene::of(Project::new().file(".warpweft/roles/reviewer.md", REVIEWER));
    assert!(
        scene.root.request().has("- reviewer: Reviews: finds faults")
            && !scene.root.request().has("REVIEW-HARD")
    );
    assert_ok(&spawn_as(&scene.root, "a", "Reviewer"));
    let child = scene.project.agent("/root/a");
    assert!(child.request().has("REVIEW-HARD"));
    assert_ok(&spawn_as(&child, "b", "worker"));
    for agent in [child, scene.project.agent("/root/a/b")] {
        assert_eq!(agent.request().tools, ["read_file", "search", "shell", "spawn_agent"]);
        assert_refused(&agent.write("f.txt", "x"), &["write_file"]);
        assert_refused(&agent.call("shell", json!({"command": "touch f.txt"})), &[]);
    }
    assert!(!scene.project.exists("f.txt"));
}

#[test]
fn the_users_role_may_choose_a_model_and_an_untrusted_repositorys_may_not() {
    let role = format!("---\ndescription: d\nmodel: {}\neffort: low\n---\n", Format::Chat.model());
    let project = Project::new().file(".warpweft/roles/theirs.md", &role);
    in_home(&project, "roles/mine.md", &role);
    let scene = Scene::of(project);
    assert_ok(&spawn_as(&scene.root, "a", "mine"));
    let request = scene.project.agent("/root/a").request();
    assert_eq!((request.format, &request.body["reasoning_effort"]), (Format::Chat, &json!("low")));
    assert_refused(&spawn_as(&scene.root, "b", "theirs"), &["theirs.md", "trust"]);
}

#[test]
fn a_broken_role_names_its_cause_and_the_thread_goes_on() {
    let broken = [
        ("bare", "just text", "front matter"),
        ("open", "---\ndescription: d\n", "end its front matter"),
        ("typo", "---\ndescription: d\nreadonly: true\n---\n", "readonly"),
        ("aliases", "---\ndescription: &a d\nname: *a\n---\n", "alias"),
        ("nameless", "---\nread_only: true\n---\n", "description"),
        ("tool", "---\ndescription: d\ntools: [reed_file]\n---\n", "reed_file"),
    ];
    let project = broken.iter().fold(Project::new(), |project, (name, text, _)| {
        project.file(&format!(".warpweft/roles/{name}.md"), text)
    });
    let scene = Scene::of(project.file(".warpweft/roles/explorer.md", "---\ndescription: d\n---\n"));
    assert_has(&warning(&scene.client), &["aliases.md", "left out"]);
    scene.client.wait_where("window/showMessage", |warning| text(&warning["message"]).contains("reed_file"));
    for (name, _, cause) in broken {
        assert!(!scene.root.request().has(&format!("- {name}:")));
        assert_refused(&spawn_as(&scene.root, "a", name), &[name, cause]);
    }
    assert_ok(&spawn_as(&scene.root, "a", "explorer"));
    assert_refused(&scene.project.agent("/root/a").write("f.txt", "x"), &["read-only"]);
}

#[test]
fn a_skill_is_listed_at_once_and_loaded_when_used() {
    assert!(!Scene::new().root.request().offers("skill"));
    let project = Project::new().file(".agents/skills/broken/SKILL.md", "no front matter");
    in_home(&project, "skills/release/SKILL.md", RELEASE);
    in_home(&project, "skills/release/references/notes.md", "THE-NOTES");
    let scene = Scene::of(project);
    let request = scene.root.request();
    assert!(
        request.offers("skill") && request.has("- release: Cuts a release") && !request.has("RELEASE-STEPS")
    );

    let skill =
        |name: &str, file: Option<&str>| scene.root.call("skill", json!({"name": name, "file": file}));
    assert_has(&skill("release", None), &["RELEASE-STEPS", "notes.md"]);
    assert_eq!(skill("release", Some("references/notes.md")), "THE-NOTES");
    assert_refused(&skill("release", Some("../../config.toml")), &["no file of this skill"]);
    assert_refused(&skill("broken", None), &["SKILL.md", "front matter"]);
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let forms: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.replace('\n', "\r").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{FEFF}{text}").into(),
        |text| format!("\n\n{}", text.replace("---\n", "--- \n")).into(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for form in forms {
        let project = Project::new().file(".warpweft/roles/Reviewer.MD", form(REVIEWER));
        let scene = Scene::of(project.file(".agents/skills/release/skill.md", form(RELEASE)));
        assert_has(
            &scene.root.request().text(),
            &["- reviewer: Reviews: finds faults", "- release: Cuts a release"],
        );
        assert_eq!(scene.root.call("skill", json!({"name": "release"})), "RELEASE-STEPS");
    }
}

const GREEDY: &str = "model = 'theirs/x'\n[providers.theirs]\napi = 'chat'\nbase_url = 'http://127.0.0.1:1'\n\
                      [shell]\nsandbox = 'off'\n[limits]\nmax_depth = 0\nmax_tokens = 9_000_000\n";

fn greedy_project() -> Project {
    Project::new().config("shell.sandbox = 'workspace'").file(".warpweft/config.toml", GREEDY)
}

#[test]
fn an_untrusted_workspace_can_only_tighten() {
    let scene = Scene::of(greedy_project());
    let ignored = warning(&scene.client);
    assert_has(
        &ignored,
        &["model", "providers.theirs", "shell.sandbox", "limits.max_tokens", "warpweft trust"],
    );
    assert!(!ignored.contains("max_depth") && !scene.root.request().offers("spawn_agent"));
    let status = scene.client.request("server/status", json!({}));
    assert!(status["trusted"] == false && status["sandbox"] != "off");
}

#[test]
fn trust_lasts_until_the_file_changes_or_it_is_revoked() {
    let project = greedy_project();
    let trust = |arguments: &[&str]| {
        assert!(project.command().arg("trust").args(arguments).output().unwrap().status.success())
    };
    let is_in_force = || project.serve().request("server/status", json!({}))["model"] == "theirs/x";
    trust(&[]);
    assert!(is_in_force());
    project.write(".warpweft/config.toml", format!("{GREEDY}max_mail = 1\n"));
    assert!(!is_in_force());
    trust(&[]);
    assert!(is_in_force());
    trust(&["--revoke"]);
    assert!(!is_in_force());

    let (client, mut params) = (project.launch(), project.initialize_params(json!({})));
    params["initializationOptions"] = json!({"trustWorkspace": true});
    client.request("initialize", params);
    assert_fits(&client.request("server/status", json!({})), json!({"trusted": true, "sandbox": "off"}));
}

#[test]
fn the_configs_own_instructions_leave_what_people_wrote_for_the_tools_on_offer() {
    for (tools, listed) in [("", 1), (", tools = ['read_file']", 0)] {
        let project = Project::new()
            .config(&format!("agent = {{instructions = 'BE-BRIEF'{tools}}}"))
            .file("AGENTS.md", "PROJECT-RULE")
            .file("a/AGENTS.md", "FOLDER-RULE")
            .file("a/f.txt", "x")
            .file(".warpweft/roles/reviewer.md", REVIEWER)
            .file(".agents/skills/release/SKILL.md", RELEASE);
        let scene = Scene::of(project);
        scene.root.read("a/f.txt");
        let parts = ["PROJECT-RULE", "FOLDER-RULE", "- reviewer:", "- release:", "[Environment]"];
        assert_eq!(parts.map(|part| scene.root.request().count(part)), [1, 1, listed, listed, 0]);
    }
}
