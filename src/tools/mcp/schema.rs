//! Reshapes a tool's schema so that every provider takes it. One that is refused fails each request.

use std::collections::HashMap;

use rmcp::model::JsonObject;
use serde_json::{Value, json};

/// The longest name of a tool or an argument.
const MAX_NAME_BYTES: usize = 64;
const COMBINATORS: [&str; 3] = ["oneOf", "anyOf", "allOf"];
/// Like the combinators, these are refused at the top of a schema. The server checks the arguments anyway.
const REFUSED_KEYWORDS: [&str; 3] = ["$schema", "enum", "not"];

/// The schema for models, and by their new names, the server's names of the arguments that had to change.
pub fn portable(mut schema: JsonObject) -> (Value, HashMap<String, String>) {
    let branches = COMBINATORS.map(|keyword| schema.remove(keyword).unwrap_or_default());
    let of_branches = branches.iter().flat_map(Value::as_array).flatten().map(|branch| &branch["properties"]);
    let (mut properties, mut renamed) = (JsonObject::new(), HashMap::new());
    for (name, property) in
        schema.get("properties").into_iter().chain(of_branches).flat_map(Value::as_object).flatten()
    {
        let valid = argument_name(name);
        renamed.extend((valid != *name).then(|| (valid.clone(), name.clone())));
        properties.entry(valid).or_insert_with(|| property.clone());
    }
    for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Value::String(name) = name {
            *name = argument_name(name);
        }
    }
    schema.retain(|keyword, _| !REFUSED_KEYWORDS.contains(&keyword.as_str()));
    schema.extend([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    let mut schema = schema.into();
    add_items(&mut schema);
    (schema, renamed)
}

/// Whether a name has a valid length, and only letters, digits and these `marks`.
pub fn is_valid(name: &str, marks: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// `name` with only the characters that are valid everywhere, and a hash that stands for `original`.
pub fn with_hash(name: &str, original: &str) -> String {
    let valid = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    format!("{valid:.*}_{}", MAX_NAME_BYTES - 9, &blake3::hash(original.as_bytes()).to_hex()[..8])
}

/// Anthropic refuses a name such as `$filter` or `ids[]`.
fn argument_name(name: &str) -> String {
    if is_valid(name, "_.-") { name.into() } else { with_hash(name, name) }
}

/// OpenAI refuses an array that says nothing of its items.
fn add_items(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            fields.values_mut().for_each(add_items);
            let is_array = |kind: &Value| {
                kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("array")))
            };
            if fields.get("type").is_some_and(is_array) {
                fields.entry("items").or_insert(json!({}));
            }
        }
        Value::Array(list) => list.iter_mut().for_each(add_items),
        _ => {}
    }
}
