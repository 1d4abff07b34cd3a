//! Checks messages against `schema/protocol.json`, and configs against `schema/config.json`.

use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::watched::brief;

/// Methods that the Language Server Protocol defines, which the schema does not restate.
const LSP: &[&str] = &[
    "initialize",
    "shutdown",
    "textDocument/codeAction",
    "workspace/executeCommand",
    "$/cancelRequest",
    "$/progress",
    "textDocument/publishDiagnostics",
    "window/logMessage",
    "window/showDocument",
    "window/workDoneProgress/create",
    "workspace/applyEdit",
];

/// Accepts `{"error": …}`, and `{"SECTION METHOD PART": …}` for each part of each method.
static PROTOCOL: LazyLock<Validator> = LazyLock::new(|| {
    let mut schema: Value = serde_json::from_str(include_str!("../../../schema/protocol.json")).unwrap();
    let fields = |schema: &Value| schema["properties"].as_object().unwrap().clone();
    let mut sections = fields(&schema);
    let mut parts = Map::from_iter(sections.remove_entry("error"));
    for (section, methods) in sections {
        for (method, signature) in fields(&methods) {
            parts.extend(
                fields(&signature).into_iter().map(|(part, it)| (format!("{section} {method} {part}"), it)),
            );
        }
    }
    schema["properties"] = parts.into();
    schema["required"] = json!([]);
    jsonschema::validator_for(&schema).unwrap()
});

static CONFIG: LazyLock<Validator> = LazyLock::new(|| {
    jsonschema::validator_for(&serde_json::from_str(include_str!("../../../schema/config.json")).unwrap())
        .unwrap()
});

/// `section` is `requests`, `serverRequests` or `notifications`; `part` is `params` or `result`.
pub fn check(section: &str, method: &str, part: &str, value: &Value) -> Result<(), String> {
    if LSP.contains(&method) {
        return Ok(());
    }
    validate(&PROTOCOL, &json!({format!("{section} {method} {part}"): value}))
}

pub fn check_error(error: &Value) -> Result<(), String> {
    validate(&PROTOCOL, &json!({"error": error}))
}

pub fn check_config(config: &Value) -> Result<(), String> {
    validate(&CONFIG, config)
}

fn validate(validator: &Validator, value: &Value) -> Result<(), String> {
    validator.validate(value).map_err(|error| {
        format!("the schema refuses {} at {}: {}", brief(value), error.instance_path(), brief(&error))
    })
}
