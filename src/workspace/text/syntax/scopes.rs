//! Counts how often each scope defines each name.

use std::collections::HashMap;

use tree_sitter::Node;

use super::languages::{Language, Namespace};
use super::{text, walk};

/// The fields that tell the owner of a scope, such as a class or an `impl`, from its siblings.
const LABEL_FIELDS: [&str; 4] = ["name", "key", "trait", "type"];
/// A label can hold further scopes, so copying all of it could take quadratic time.
const MAX_LABEL_CHARS: usize = 200;

/// Identifies a scope across the versions of a file. Unnamed siblings, such as blocks, share a path.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct ScopePath(usize);

/// Numbers each path by its parent and its last label.
#[derive(Default)]
pub struct ScopePaths(HashMap<(ScopePath, String), ScopePath>);

impl ScopePaths {
    fn child(&mut self, parent: ScopePath, owner: Node, source: &str) -> ScopePath {
        let mut label = owner.kind().to_owned();
        for part in LABEL_FIELDS.iter().filter_map(|field| owner.child_by_field_name(field)) {
            label.push(' ');
            label.extend(text(part, source).chars().take(MAX_LABEL_CHARS));
        }
        let next = ScopePath(self.0.len() + 1);
        *self.0.entry((parent, label)).or_insert(next)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name {
    path: ScopePath,
    namespace: Namespace,
    text: String,
}

/// The names that are defined more than once, each with its highest count in one scope.
pub type Duplicates = HashMap<Name, usize>;

#[derive(Clone, Copy, Default)]
struct Scope {
    path: ScopePath,
    /// Tells apart the scopes of one version that have the same path.
    instance: usize,
    depth: usize,
}

pub fn duplicates(root: Node, source: &str, language: &Language, paths: &mut ScopePaths) -> Duplicates {
    let mut counts: HashMap<(usize, Name), usize> = HashMap::new();
    let mut open: Vec<Scope> = Vec::new();
    walk(root, |node, ancestors| {
        // The scopes of text that did not parse are unknown.
        if node.is_error() || !node.is_named() {
            return false;
        }
        let (kind, depth) = (node.kind(), ancestors.len());
        while open.pop_if(|scope| scope.depth >= depth).is_some() {}
        let Scope { path, instance, .. } = open.last().copied().unwrap_or_default();
        for definition in language.definitions.iter().filter(|it| it.kinds.contains(&kind)) {
            let names = definition.names.of(node, ancestors, source);
            for text in names.into_iter().filter(|name| !language.repeatable.contains(&name.as_str())) {
                let name = Name { path, namespace: definition.namespace, text };
                *counts.entry((instance, name)).or_default() += 1;
            }
        }
        if let Some(&owner) = ancestors.last().filter(|_| language.scopes.contains(&kind)) {
            let instance = if language.reopened.contains(&owner.kind()) { instance } else { node.id() };
            open.push(Scope { path: paths.child(path, owner, source), instance, depth });
        }
        true
    });
    let mut duplicates = Duplicates::new();
    for ((_, name), count) in counts.into_iter().filter(|(_, count)| *count > 1) {
        let highest = duplicates.entry(name).or_default();
        *highest = count.max(*highest);
    }
    duplicates
}
