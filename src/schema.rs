//! Generates `schema/` from the Rust types, and fails when it is stale. Compiled only for tests.

use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::config::Config;
use crate::protocol::method::*;
use crate::protocol::*;

const SUMMARY: &str = "What `warpweft serve` adds to the Language Server Protocol.";

/// The schemas of one method. A notification has no result.
struct Signature {
    name: String,
    description: Value,
    params: Value,
    result: Option<Value>,
}

/// Every method, and the named types that their schemas refer to.
struct Api {
    requests: Vec<Signature>,
    server_requests: Vec<Signature>,
    notifications: Vec<Signature>,
    error: Value,
    types: Map<String, Value>,
}

impl Api {
    /// `types_at` is the JSON pointer under which the document will hold the named types.
    fn new(types_at: &'static str) -> Self {
        let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = types_at.into());
        // A field that may be left out when the server reads it is still present when it writes it.
        let mut reads = settings.clone().for_deserialize().into_generator();
        let mut writes = settings.for_serialize().into_generator();

        macro_rules! signatures {
            ($($name:literal: $params:ty => $result:ty,)*) => {
                |for_params: &mut SchemaGenerator, for_result: &mut SchemaGenerator| {
                    vec![$(signature::<$params>(for_params, for_result)),*]
                }
            };
        }
        let requests = crate::client_methods!(signatures)(&mut reads, &mut writes);
        let server_requests = crate::server_methods!(signatures)(&mut writes, &mut reads);
        writes.subschema_for::<Event>();
        let error = object([
            ("code", json!({"type": "integer"})),
            ("message", json!({"type": "string"})),
            ("data", object([("kind", writes.subschema_for::<ErrorKind>().into())])),
        ]);

        let mut types = writes.take_definitions(true);
        for (name, read) in reads.take_definitions(true) {
            assert_eq!(types.entry(&name).or_insert(read.clone()), &read, "{name} differs by direction");
        }
        let events = types.remove("Event").unwrap();
        let notifications = events["oneOf"].as_array().unwrap().iter().map(notification).collect();
        Self { requests, server_requests, notifications, error, types }
    }

    /// `schema`, or the named type that it refers to.
    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let name = schema["$ref"].as_str().and_then(|pointer| pointer.rsplit('/').next());
        name.map_or(schema, |name| &self.types[name])
    }

    fn openrpc_method(&self, signature: &Signature, sender: &str) -> Value {
        let params = self.resolve(&signature.params);
        let fields = params["properties"].as_object().into_iter().flatten();
        let is_required =
            |name: &str| params["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        let mut fields: Vec<_> = fields
            .map(|(name, schema)| json!({"name": name, "required": is_required(name), "schema": schema}))
            .collect();
        // OpenRPC puts optional params after required ones.
        fields.sort_by_key(|field| field["required"] == false);
        let mut method = json!({
            "name": signature.name,
            "description": signature.description,
            "tags": [{"name": sender}],
            "paramStructure": "by-name",
            "params": fields,
        });
        if let Some(schema) = &signature.result {
            method["result"] = json!({"name": "result", "schema": schema});
        }
        method
    }
}

fn signature<M: Method>(for_params: &mut SchemaGenerator, for_result: &mut SchemaGenerator) -> Signature {
    let params = for_params.subschema_for::<M>().into();
    Signature {
        name: M::NAME.into(),
        description: for_params.definitions()[&*M::schema_name()]["description"].clone(),
        params,
        result: Some(for_result.subschema_for::<M::Result>().into()),
    }
}

fn notification(variant: &Value) -> Signature {
    Signature {
        name: variant["properties"]["method"]["const"].as_str().unwrap().into(),
        description: variant["description"].clone(),
        params: variant["properties"]["params"].clone(),
        result: None,
    }
}

/// The schema of an object with exactly these fields.
fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let fields: Map<_, _> = fields.into_iter().map(|(name, schema)| (name.into(), schema)).collect();
    let names: Vec<_> = fields.keys().collect();
    json!({"type": "object", "properties": fields, "required": names, "additionalProperties": false})
}

fn openrpc() -> Value {
    let api = Api::new("/components/schemas");
    let from_client = api.requests.iter().map(|request| api.openrpc_method(request, "sent by the client"));
    let from_server = api.server_requests.iter().chain(&api.notifications);
    let from_server = from_server.map(|message| api.openrpc_method(message, "sent by the server"));
    json!({
        "openrpc": "1.3.2",
        "info": {"title": "warpweft", "description": SUMMARY, "version": env!("CARGO_PKG_VERSION")},
        "methods": from_client.chain(from_server).collect::<Vec<_>>(),
        "components": {"schemas": api.types},
    })
}

/// One type whose fields map each method to its params and result, which suits code generators.
fn protocol() -> Value {
    let api = Api::new("/definitions");
    let by_method = |signatures: &[Signature]| {
        object(signatures.iter().map(|signature| {
            let result = signature.result.clone().map(|result| ("result", result));
            let mut parts = object([("params", signature.params.clone())].into_iter().chain(result));
            parts["description"] = signature.description.clone();
            (signature.name.as_str(), parts)
        }))
    };
    let mut schema = object([
        ("requests", by_method(&api.requests)),
        ("serverRequests", by_method(&api.server_requests)),
        ("notifications", by_method(&api.notifications)),
        ("error", api.error),
    ]);
    schema["$schema"] = json!(SchemaSettings::draft07().meta_schema);
    schema["title"] = json!("Protocol");
    schema["description"] = json!(SUMMARY);
    schema["definitions"] = api.types.into();
    schema
}

fn root<T: JsonSchema>() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().into()
}

#[test]
fn the_schema_folder_matches_the_types() {
    let documents =
        [("openrpc.json", openrpc()), ("protocol.json", protocol()), ("config.json", root::<Config>())];
    for (name, mut document) in documents {
        document.sort_all_objects();
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema").join(name);
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(&file, format!("{document:#}\n")).unwrap();
        }
        let stored = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        assert!(stored == Some(document), "schema/{name} is stale: run `UPDATE_SCHEMA=1 cargo test schema`");
    }
}
