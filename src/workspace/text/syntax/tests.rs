use super::breaks_syntax;

/// Whether `merged` is vetoed when both sides are the least that parses.
fn is_vetoed(path: &str, merged: &str) -> bool {
    breaks_syntax(path, ["{}\n"; 2], merged)
}

#[track_caller]
fn check(path: &str, sound: &[&str], broken: &[&str]) {
    for merged in sound {
        assert!(!is_vetoed(path, merged), "{path}: a false alarm for\n{merged}");
    }
    for merged in broken {
        assert!(is_vetoed(path, merged), "{path}: no veto of\n{merged}");
    }
}

#[test]
fn the_extension_picks_the_language_in_any_case() {
    for extension in "py pyi js jsx mjs cjs ts mts cts tsx rs go json jsonc PY Json".split(' ') {
        assert!(is_vetoed(&format!("src/a.b.{extension}"), "{(\n"), "{extension}");
    }
    for path in ["notes.txt", "py", "a.py/Makefile", ""] {
        assert!(!is_vetoed(path, "{(\n"), "{path}");
    }
}

#[test]
fn a_fault_that_a_side_has_is_not_blamed_on_the_merge() {
    let (sound, broken) = ("x = 1\n", "x = (\n");
    assert!(!breaks_syntax("a.py", [sound, broken], broken));
    assert!(!breaks_syntax("a.py", [broken, sound], broken));

    let [once, twice, thrice] = [1, 2, 3].map(|count| "def f(): pass\n".repeat(count));
    assert!(breaks_syntax("a.py", [&once, &once], &twice));
    assert!(!breaks_syntax("a.py", [&once, &twice], &twice));
    assert!(!breaks_syntax("a.py", [&twice, &once], &twice));
    assert!(breaks_syntax("a.py", [&twice, &twice], &thrice));
}

#[test]
fn a_duplicate_in_one_scope_excuses_none_in_another() {
    let class = |name: &str, count| format!("class {name}:\n{}", "    def x(self): pass\n".repeat(count));
    let side = class("A", 2) + &class("B", 1);
    assert!(!breaks_syntax("a.py", [&side, &side], &(class("New", 1) + &side)));
    assert!(breaks_syntax("a.py", [&side, &side], &(class("A", 2) + &class("B", 2))));
}

#[test]
fn a_duplicate_is_found_beside_a_fault_that_the_sides_have() {
    let side = r#"{"a": 1, "b": [2,]}"#;
    assert!(breaks_syntax("a.jsonc", [side, side], r#"{"a": 1, "b": [2,], "a": 3}"#));
}

#[test]
fn python_indentation() {
    let sound = [
        "",
        "\u{feff}if a:\r\n\tb = 1 + \\\r\n  2\r\nelse:\r\n\tpass",
        "def f(x):  # why \\\n    y = [\n  1,\n    ]\n# note\n    return '''\n  text:\n'''\n",
        "if a: b()\nelif c: d()\nelse: e(); f()\n",
        "@a\n@b\nasync def f():\n    async for x in y:\n        continue\n    else:\n        return\n",
        "try:\n    a()\nexcept* E:\n    pass\nelse:\n    pass\nfinally:\n    pass\n",
        "match a:\n    case {'b': 1}:\n        print(f'{a['b']:>{w}}')\n",
    ];
    let broken = [
        "def f(x):\n  x.a()\n  x.b()\n    x.c()\n",
        "  a()\n",
        "if a:\n    b()\n  c()\n",
        "if a:\nb()\n",
        "def f():\n    # nothing\n",
        "if a:\n    b()\n    else:\n        c()\n",
        "if a:\n    b()\nc()\nelse:\n    d()\n",
        "if a:\n\tb()\n        c()\n",
        "if a:\n    if b:\n\tc()\n",
        "try:\n    a()\nb()\n",
        "if a:\n    try:\n        b()\n",
        "class A:\n    @property\ndef f(): pass\n",
        "a = 1 +\n2\n",
        "def f():\n    a()\nreturn 1\n",
        "for a in b:\n    c()\nbreak\n",
    ];
    check("a.py", &sound, &broken);
}

#[test]
fn python_names() {
    let sound = [
        "def f():\n    x = 1\n    x = 2\n",
        "class A:\n    x = 1\nclass B:\n    x = 1\nx = 1\nx += 1\ny = x\nx\n",
        "if a:\n    def f(): pass\nelse:\n    def f(): pass\n",
        "import a\nimport a\na.b = 1\na.b = 2\ndef _(): pass\ndef _(): pass\n",
    ];
    let broken = [
        "def f(): pass\n@cached\ndef f(): pass\n",
        "class A: pass\nclass A: pass\n",
        "class A:\n    x: int\n    x: int = 1\n",
        "LIMIT = 1\nother = (a, LIMIT) = 2, 3\n",
    ];
    check("a.py", &sound, &broken);
}

#[test]
fn javascript() {
    let sound = [
        "var a; var a; const b = 1; { const b = 2; } function f() { let b; }",
        "for (let i = 0; ; ) {} for (let i = 0; ; ) {}",
        "class A { get x() {} set x(v) {} static x() {} }",
        "const {a: b, c = a} = d, a = {a: 1, b: {a: 2}}; a.b; a.b; export {a};",
        "import {a as b} from 'x'; import {a} from 'y';",
    ];
    let broken = [
        "function f() {",
        "function f() {} export function f() {}",
        "class A {} class A {}",
        "class A { m() {} m() {} }",
        "class A { x = 1; x = 2; }",
        "function f() { const a = 1; let [{b: a}] = c; }",
        "import {a} from 'x'; import {b as a} from 'y';",
        "import a from 'x'; import * as a from 'y';",
        "f({a, 'a': 1});",
        "export {a}; export {b as a};",
    ];
    for path in ["a.js", "a.ts", "a.tsx"] {
        check(path, &sound, &broken);
    }
    for path in ["a.jsx", "a.tsx"] {
        check(path, &["const a = <p>{b}</p>;"], &["const a = <p><b></p>;"]);
    }
}

#[test]
fn typescript() {
    let sound = [
        "const A = <number>b; type A = number;",
        "interface A { x: {x: 1} } interface B { x: 1 } enum C { X } enum D { X = 1 }",
        "namespace A { export const x = 1; } namespace B { export const x = 1; }",
    ];
    let broken = [
        "type A = 1; interface A {}",
        "interface A { x: 1; x: 2 }",
        "type A = { m(): void; m(): void };",
        "enum A { X, X = 2 }",
        "import type {A} from 'x'; import {type A} from 'x';",
    ];
    check("a.ts", &sound, &broken);
    let overloads = "function f(a: 1): void;\nfunction f(a: 2): void;\nfunction f(a) {}\n";
    assert!(!breaks_syntax("a.ts", [overloads, "function f(a) {}\n"], overloads));
}

#[test]
fn rust() {
    let sound = [
        "fn f() { let a = 1; let a = 2; } mod f { fn f() {} }",
        "impl A { fn f() {} } impl B { fn f() {} } impl T for A { fn f() {} }",
        "impl From<u8> for A { fn from() {} } impl From<u16> for A { fn from() {} }",
        "use a::{self, b::*, T as _}; use c::{self, b::*, U as _}; use d::a as e;",
        "enum A { B { x: u8 }, C { x: u8 } } const _: () = (); const _: () = ();",
    ];
    let broken = [
        "fn f() { let a = 1 let b = 2; }",
        "fn f() {} pub fn f() {}",
        "struct A; enum A {}",
        "const A: u8 = 1; static A: u8 = 1;",
        "struct A { x: u8, x: u8 }",
        "fn f() -> A { A { x, x: 1 } }",
        "enum A { B, B(u8) }",
        "impl A { fn f() {} } impl A { fn f() {} }",
        "mod a; mod a;",
        "use a::B; use a::{C, d::{B}};",
        "use a::b; use a::b::{self, C};",
        "use a::B as C; struct C;",
    ];
    check("a.rs", &sound, &broken);
}

#[test]
fn go() {
    let sound = [
        "package p\nfunc (a A) M() {}\nfunc (b *B) M() {}\nfunc M() {}\nfunc init() {}\nfunc init() {}\n",
        "func f() {\n a, err := g()\n b, err := g()\n if c := 1; c {}\n if c := 2; c {}\n}\n",
        "func f() {\n switch a {\n case 1:\n  b := 1\n default:\n  b := 2\n }\n}\n",
        "import (\n _ \"a\"\n _ \"b\"\n \"c/v2\"\n \"d/v2\"\n \"math/rand\"\n r \"crypto/rand\"\n)\n",
        "const a, b = 1, 2\nconst c, d = 1, 2\n",
    ];
    let broken = [
        "func f() {\n",
        "func f() {}\nfunc f() {}\n",
        "func (a A[T]) M() {}\nfunc (b *A[U]) M() {}\n",
        "type A struct {\n x, y int\n y int\n}\n",
        "type A interface {\n M()\n M()\n}\n",
        "type A int\ntype A = int\n",
        "const (\n A = iota\n A\n)\n",
        "func f() {\n a := 1\n var a int\n}\n",
        "import \"fmt\"\nimport (\n \"fmt\"\n)\n",
    ];
    check("a.go", &sound, &broken);
}

#[test]
fn json() {
    let sound = [r#"{"a": {"a": 1}, "b": [{"a": 1}, {"a": 2}]}"#, "// note\n[1, /* two */ 2]\n"];
    let broken =
        [r#"{"a": 1 "b": 2}"#, r#"{"a": 1,}"#, "[1 2]", "[1,]", "{}\n{}\n", r#"[{"a": 1, "b": 2, "a": 1}]"#];
    check("a.json", &sound, &broken);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let nested = |open: &str, inner: &str, close: &str| open.repeat(20_000) + inner + &close.repeat(20_000);
    assert!(is_vetoed("a.json", &nested("[", r#"{"a": 1, "a": 2}"#, "]")));
    assert!(is_vetoed("a.js", &format!("let {} = b;", nested("[", "a, a", "]"))));
    assert!(is_vetoed("a.rs", &format!("use {};", nested("a::{", "b, b", "}"))));
    assert!(is_vetoed("a.py", &format!("a = {}\n  b\n", nested("(", "1", ")"))));
}

#[test]
fn text_that_the_parser_cannot_take_is_let_through() {
    let blocks: String = (0..600).map(|depth| " ".repeat(depth) + "if 'a':\n").collect();
    assert!(!is_vetoed("a.py", &blocks));
    assert!(!is_vetoed("a.js", &"/* never closed\n".repeat(20_000)));
}

#[test]
fn a_long_file_is_read_to_its_end() {
    let functions: String = (0..20_000).map(|number| format!("def é{number}(): pass\n")).collect();
    assert!(!is_vetoed("a.py", &functions));
    assert!(is_vetoed("a.py", &(functions + "def é0(): pass\n")));
}
