//! Reads the names out of a definition. Nothing here enters a value or a body, which has its own turn.

use tree_sitter::Node;

use super::{text, walk};

/// Where a definition has its names.
pub enum Names {
    Field(&'static str),
    /// The function takes the definition, its ancestors and the source.
    Found(fn(Node, &[Node], &str) -> Vec<String>),
}

impl Names {
    pub fn of(&self, node: Node, ancestors: &[Node], source: &str) -> Vec<String> {
        match self {
            Self::Field(field) => node
                .children_by_field_name(field, &mut node.walk())
                .filter(Node::is_named)
                .map(|name| text(name, source).into())
                .collect(),
            Self::Found(find) => find(node, ancestors, source),
        }
    }
}

fn first_field<'tree>(node: Node<'tree>, fields: &[&str]) -> Option<Node<'tree>> {
    fields.iter().find_map(|field| node.child_by_field_name(field))
}

/// Collects the identifiers below `top`. `parts` says which children of any other node to look into.
fn identifiers<'tree>(
    top: Node<'tree>,
    source: &str,
    parts: impl Fn(Node<'tree>) -> Vec<Node<'tree>>,
) -> Vec<String> {
    let (mut pending, mut names) = (parts(top), Vec::new());
    while let Some(node) = pending.pop() {
        match node.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => names.push(text(node, source).into()),
            _ => pending.extend(parts(node)),
        }
    }
    names
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

pub fn whole(node: Node, _: &[Node], source: &str) -> Vec<String> {
    vec![text(node, source).into()]
}

/// Only an assignment directly in a module or a class is a definition.
pub fn python_assignment(statement: Node, ancestors: &[Node], source: &str) -> Vec<String> {
    if ancestors.iter().rev().nth(1).is_some_and(|owner| owner.kind() != "class_definition") {
        return Vec::new();
    }
    identifiers(statement, source, |node| match node.kind() {
        "assignment" => {
            let chained = node.child_by_field_name("right").filter(|right| right.kind() == "assignment");
            node.child_by_field_name("left").into_iter().chain(chained).collect()
        }
        "expression_statement" => children(node).into_iter().filter(|it| it.kind() == "assignment").collect(),
        "pattern_list" | "tuple_pattern" | "list_pattern" | "list_splat_pattern" => children(node),
        _ => Vec::new(),
    })
}

/// The names that a `const`, a `let` or an import binds.
pub fn js_bindings(declaration: Node, _: &[Node], source: &str) -> Vec<String> {
    identifiers(declaration, source, |node| match node.kind() {
        "variable_declarator" | "import_specifier" => Vec::from_iter(first_field(node, &["alias", "name"])),
        "pair_pattern" | "assignment_pattern" | "object_assignment_pattern" => {
            Vec::from_iter(first_field(node, &["value", "left"]))
        }
        "lexical_declaration"
        | "object_pattern"
        | "array_pattern"
        | "rest_pattern"
        | "import_clause"
        | "import_require_clause"
        | "named_imports"
        | "namespace_import" => children(node),
        _ => Vec::new(),
    })
}

/// A getter, a setter and a static member may share a name, so those words are part of it.
pub fn js_member(member: Node, _: &[Node], source: &str) -> Vec<String> {
    let name = first_field(member, &["name", "property", "key"]).unwrap_or(member);
    if name.kind() == "computed_property_name" {
        return Vec::new();
    }
    let mut words: Vec<&str> = member
        .children(&mut member.walk())
        .map(|child| child.kind())
        .filter(|kind| ["static", "get", "set", "static get"].contains(kind))
        .collect();
    words.push(text(name, source).trim_matches(['"', '\'']));
    vec![words.join(" ")]
}

/// A member without a value is a bare identifier, which defines nothing outside an enum.
pub fn js_enum_member(member: Node, ancestors: &[Node], source: &str) -> Vec<String> {
    let is_in_enum = ancestors.last().is_some_and(|parent| parent.kind() == "enum_body");
    if is_in_enum { js_member(member, ancestors, source) } else { Vec::new() }
}

pub fn js_export(specifier: Node, _: &[Node], source: &str) -> Vec<String> {
    Vec::from_iter(first_field(specifier, &["alias", "name"]).map(|name| text(name, source).into()))
}

pub fn rust_imports(declaration: Node, _: &[Node], source: &str) -> Vec<String> {
    identifiers(declaration, source, |node| match node.kind() {
        "use_declaration" | "use_as_clause" | "scoped_identifier" => {
            Vec::from_iter(first_field(node, &["argument", "alias", "name"]))
        }
        // In `a::b::{self, c}`, `self` imports `b`.
        "scoped_use_list" => (node.child_by_field_name("list").into_iter().flat_map(children))
            .filter_map(
                |item| if item.kind() == "self" { node.child_by_field_name("path") } else { Some(item) },
            )
            .collect(),
        "use_list" => children(node),
        _ => Vec::new(),
    })
}

/// `:=` may repeat a name beside a new one, so only its list as a whole counts.
pub fn go_short_declaration(declaration: Node, _: &[Node], source: &str) -> Vec<String> {
    let left = declaration.child_by_field_name("left").into_iter().flat_map(children);
    let names: Vec<&str> = left.filter(|it| it.kind() == "identifier").map(|it| text(it, source)).collect();
    vec![names.join(",")]
}

/// Gives `Type.method`, whether or not the receiver is a pointer or has type parameters.
pub fn go_method(method: Node, _: &[Node], source: &str) -> Vec<String> {
    let [Some(receiver), Some(name)] = ["receiver", "name"].map(|field| method.child_by_field_name(field))
    else {
        return Vec::new();
    };
    let mut receiver_type = None;
    walk(receiver, |node, _| {
        receiver_type = receiver_type.or((node.kind() == "type_identifier").then(|| text(node, source)));
        receiver_type.is_none()
    });
    vec![format!("{}.{}", receiver_type.unwrap_or_default(), text(name, source))]
}

/// A package is named after the end of its path, unless that is a version such as `v2`.
pub fn go_import(import: Node, _: &[Node], source: &str) -> Vec<String> {
    let Some(name) = first_field(import, &["name", "path"]) else { return Vec::new() };
    let path = text(name, source).trim_matches(['"', '`']);
    let is_version = |end: &&str| end.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    vec![path.rsplit('/').next().filter(|end| !is_version(end)).unwrap_or(path).into()]
}
