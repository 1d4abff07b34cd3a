//! `warpweft doctor` on healthy and unhealthy machines.

use std::os::unix::fs::FileExt;

use super::*;

#[track_caller]
fn doctor(project: &Project, code: i32) -> String {
    let output = project.command().arg("doctor").output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn settings_that_weaken_commands_are_warnings() {
    let report = doctor(&project().config("shell = { sandbox = 'off', supervise = false }"), 0);
    assert_has(
        &report,
        &["ok    config", "warn  sandbox", "warn  attribution", "ok    watches", "ok    database"],
    );
    assert_eq!(report.matches("Fix: ").count(), 2, "{report}");
}

#[cfg(feature = "linux")]
#[test]
fn what_a_machine_lacks_is_named_with_its_fix() {
    for (machine, facts) in [
        (machines::NO_NAMESPACES, ["Landlock alone", "no loopback", "Fix: allow user namespaces"]),
        (machines::NO_LANDLOCK, ["no Landlock", "asks first", "lsm="]),
        (machines::LISTENER_TAKEN, ["observed", "taken", "Fix: "]),
    ] {
        assert_has(&doctor(&machine.prepare(project()), 0), &facts);
    }
}

#[test]
fn a_provider_that_cannot_be_used_fails_only_if_the_model_is_its() {
    let report = doctor(&project().config("providers.chat.api_key_env = 'UNSET_KEY'"), 0);
    assert_has(&report, &["ok    model", "warn  provider", "set the environment variable UNSET_KEY"]);

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("providers.responses.base_url = 'http://{}/v1'", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    assert_has(&doctor(&project().config(&url), 1), &["FAIL  model", "responses/"]);
}

#[test]
fn a_broken_config_fails_and_the_rest_is_still_checked() {
    let project = project();
    let config = std::fs::read_to_string(project.config_file()).unwrap();
    std::fs::write(project.config_file(), format!("modle = 'x'\n{config}")).unwrap();
    assert_has(&doctor(&project, 1), &["FAIL  config", "line 1", "did you mean `model`", "ok    database"]);
}

#[test]
fn a_damaged_database_fails_and_is_left_as_it_is() {
    for offset in [0, 5 * 4096] {
        let project = project();
        let client = project.serve();
        let file = text(&client.request("server/status", json!({}))["database"]).to_owned();
        client.stop();
        rusqlite::Connection::open(&file).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        std::fs::File::options()
            .write(true)
            .open(&file)
            .unwrap()
            .write_all_at(&[0xAB; 4096], offset)
            .unwrap();
        let damaged = std::fs::read(&file).unwrap();
        assert_has(&doctor(&project, 1), &["FAIL  database", "damaged", "move its folder"]);
        assert!(std::fs::read(&file).unwrap() == damaged);
    }
}

#[test]
fn a_server_with_no_list_of_models_is_a_warning() {
    let project = project();
    let url = format!("providers.responses.base_url = '{}/unlisted'", project.model.url());
    assert_has(&doctor(&project.config(&url), 0), &["warn  model", "no list of models", "base_url"]);
}
