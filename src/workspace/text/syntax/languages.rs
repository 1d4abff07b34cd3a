//! What each language calls its scopes and its definitions, in the node kinds of its grammar.

use std::path::Path;

use tree_sitter::Node;

use super::names::Names::{self, Field, Found};
use super::{names, python};
use Namespace::{Export, Macro, Module, Type, Value};

pub struct Language {
    extensions: &'static [&'static str],
    pub grammar: fn() -> tree_sitter::Language,
    pub is_safe_to_parse: fn(&str) -> bool,
    /// Checks a tree without errors for what the grammar lets through.
    pub is_well_formed: fn(Node, &str) -> bool,
    /// The nodes that are a scope, besides the file.
    pub scopes: &'static [&'static str],
    /// The owners whose scopes add to one another when they have the same label.
    pub reopened: &'static [&'static str],
    pub definitions: &'static [Definition],
    /// The names that may be defined any number of times.
    pub repeatable: &'static [&'static str],
}

pub struct Definition {
    pub kinds: &'static [&'static str],
    pub namespace: Namespace,
    pub names: Names,
}

/// Equal names clash only within one namespace.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Namespace {
    Value,
    Type,
    Module,
    Macro,
    Export,
}

impl Language {
    pub fn of(path: &str) -> Option<&'static Self> {
        let extension = Path::new(path).extension()?;
        [&PYTHON, &JAVASCRIPT, &TYPESCRIPT, &TSX, &RUST, &GO, &JSON]
            .into_iter()
            .find(|language| language.extensions.iter().any(|it| extension.eq_ignore_ascii_case(it)))
    }
}

const fn define(namespace: Namespace, names: Names, kinds: &'static [&'static str]) -> Definition {
    Definition { kinds, namespace, names }
}

const PYTHON: Language = Language {
    extensions: &["py", "pyi"],
    grammar: || tree_sitter_python::LANGUAGE.into(),
    is_safe_to_parse: python::is_safe_to_parse,
    is_well_formed: python::is_well_formed,
    // Each branch of an `if` or a `try` may define the same name, so each counts as a scope.
    scopes: &["block"],
    reopened: &[],
    definitions: &[
        define(Value, Field("name"), &["function_definition", "class_definition"]),
        define(Value, Field("left"), &["type_alias_statement"]),
        define(Value, Found(names::python_assignment), &["expression_statement"]),
    ],
    repeatable: &["_"],
};

const JAVASCRIPT: Language = Language {
    extensions: &["js", "jsx", "mjs", "cjs"],
    grammar: || tree_sitter_javascript::LANGUAGE.into(),
    ..TYPESCRIPT
};

const TSX: Language =
    Language { extensions: &["tsx"], grammar: || tree_sitter_typescript::LANGUAGE_TSX.into(), ..TYPESCRIPT };

const TYPESCRIPT: Language = Language {
    extensions: &["ts", "mts", "cts"],
    grammar: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
    is_safe_to_parse: |_| true,
    is_well_formed: |_, _| true,
    scopes: &[
        "statement_block",
        "for_statement",
        "switch_body",
        "class_body",
        "object",
        "interface_body",
        "object_type",
        "enum_body",
    ],
    reopened: &[],
    definitions: &[
        define(
            Value,
            Field("name"),
            &[
                "function_declaration",
                "generator_function_declaration",
                "function_signature",
                "class_declaration",
                "abstract_class_declaration",
                "enum_declaration",
            ],
        ),
        define(Type, Field("name"), &["interface_declaration", "type_alias_declaration"]),
        define(
            Value,
            Found(names::js_bindings),
            &["lexical_declaration", "import_clause", "import_require_clause"],
        ),
        define(
            Value,
            Found(names::js_member),
            &[
                "method_definition",
                "method_signature",
                "abstract_method_signature",
                "field_definition",
                "public_field_definition",
                "property_signature",
                "pair",
                "shorthand_property_identifier",
            ],
        ),
        define(Value, Found(names::js_enum_member), &["enum_assignment", "property_identifier"]),
        define(Export, Found(names::js_export), &["export_specifier"]),
    ],
    repeatable: &[],
};

const RUST: Language = Language {
    extensions: &["rs"],
    grammar: || tree_sitter_rust::LANGUAGE.into(),
    is_safe_to_parse: |_| true,
    is_well_formed: |_, _| true,
    scopes: &[
        "block",
        "declaration_list",
        "field_declaration_list",
        "field_initializer_list",
        "enum_variant_list",
    ],
    reopened: &["impl_item"],
    definitions: &[
        // An import may be a type or a value, so the two share a namespace here.
        define(
            Value,
            Field("name"),
            &[
                "function_item",
                "function_signature_item",
                "const_item",
                "static_item",
                "struct_item",
                "enum_item",
                "union_item",
                "trait_item",
                "type_item",
                "associated_type",
                "field_declaration",
                "enum_variant",
            ],
        ),
        define(Value, Field("field"), &["field_initializer"]),
        define(Value, Found(names::whole), &["shorthand_field_initializer"]),
        define(Value, Found(names::rust_imports), &["use_declaration"]),
        define(Module, Field("name"), &["mod_item"]),
        define(Macro, Field("name"), &["macro_definition"]),
    ],
    repeatable: &["_"],
};

const GO: Language = Language {
    extensions: &["go"],
    grammar: || tree_sitter_go::LANGUAGE.into(),
    is_safe_to_parse: |_| true,
    is_well_formed: |_, _| true,
    scopes: &[
        "block",
        "if_statement",
        "for_statement",
        "expression_switch_statement",
        "type_switch_statement",
        "expression_case",
        "type_case",
        "communication_case",
        "default_case",
        "field_declaration_list",
        "interface_type",
    ],
    reopened: &[],
    definitions: &[
        define(
            Value,
            Field("name"),
            &[
                "function_declaration",
                "type_spec",
                "type_alias",
                "const_spec",
                "var_spec",
                "field_declaration",
                "method_elem",
            ],
        ),
        define(Value, Found(names::go_short_declaration), &["short_var_declaration"]),
        define(Value, Found(names::go_method), &["method_declaration"]),
        define(Value, Found(names::go_import), &["import_spec"]),
    ],
    repeatable: &["_", ".", "init"],
};

const JSON: Language = Language {
    extensions: &["json", "jsonc"],
    grammar: || tree_sitter_json::LANGUAGE.into(),
    is_safe_to_parse: |_| true,
    // The grammar takes any number of values in a row.
    is_well_formed: |root, _| root.named_children(&mut root.walk()).filter(|it| !it.is_extra()).count() == 1,
    scopes: &["object", "array"],
    reopened: &[],
    definitions: &[define(Value, Field("key"), &["pair"])],
    repeatable: &[],
};
