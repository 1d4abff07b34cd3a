//! Makes a tool from a function. The type of its arguments gives the schema that the model sees.

use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Call, Tool};
use crate::model::ToolSpec;
use crate::protocol::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It may run beside its neighbours in a response.
    Reads,
    /// It is refused in a read-only turn.
    WritesFiles,
    Other,
}

struct Typed<A, F> {
    spec: ToolSpec,
    effect: Effect,
    run: F,
    arguments: PhantomData<fn(A)>,
}

/// The doc comment of `A` describes the tool, and those of its fields the arguments.
pub fn tool<A, F, R>(name: &str, effect: Effect, run: F) -> Arc<dyn Tool>
where
    A: DeserializeOwned + JsonSchema + 'static,
    F: Fn(A, Call) -> R + Send + Sync + 'static,
    R: Future<Output = Result<String>> + Send + 'static,
{
    let settings = SchemaSettings::draft07()
        .with(|settings| (settings.meta_schema, settings.inline_subschemas) = (None, true));
    let schema =
        settings.with_transform(RecursiveTransform(simplify)).into_generator().into_root_schema_for::<A>();
    Arc::new(Typed { spec: spec(name, schema), effect, run, arguments: PhantomData })
}

fn spec(name: &str, mut schema: Schema) -> ToolSpec {
    let description = schema.remove("description").unwrap_or_default();
    ToolSpec::new(name, description.as_str().unwrap_or_default(), schema.to_value())
}

/// Keeps to the part of JSON Schema that every provider takes.
fn simplify(schema: &mut Schema) {
    for key in ["title", "format", "minimum", "default", "additionalProperties"] {
        schema.remove(key);
    }
    if let Some(Value::Array(types)) = schema.get("type").cloned() {
        schema.insert("type".into(), types.into_iter().next().unwrap_or_default());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

impl<A, F, R> Tool for Typed<A, F>
where
    A: DeserializeOwned,
    F: Fn(A, Call) -> R + Send + Sync,
    R: Future<Output = Result<String>> + Send + 'static,
{
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        self.effect
    }

    fn run(&self, arguments: &str, call: Call) -> BoxFuture<'static, Result<String>> {
        match parse(&self.spec, arguments) {
            Ok(arguments) => (self.run)(arguments, call).boxed(),
            Err(error) => ready(Err(error)).boxed(),
        }
    }
}

pub(super) fn parse<A: DeserializeOwned>(spec: &ToolSpec, arguments: &str) -> Result<A> {
    serde_json::from_str(if arguments.trim().is_empty() { "{}" } else { arguments }).map_err(|cause| {
        let (name, cause) = (spec.name(), cause.to_string());
        Error::invalid(format!(
            "invalid arguments for {name}: {cause:.300}. Call it again with a JSON object that fits its schema"
        ))
    })
}
