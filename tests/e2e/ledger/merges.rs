//! Which edits merge and which clash. The tests of commands use the same tables.

use super::story::*;
use super::*;

/// Two edits of one file. Each replaces the first occurrence of a text.
#[derive(Clone, Copy, Debug)]
pub struct Edits {
    pub path: &'static str,
    pub base: &'static str,
    pub theirs: Edit,
    pub mine: Edit,
}

type Edit = (&'static str, &'static str);

const fn edits(path: &'static str, base: &'static str, theirs: Edit, mine: Edit) -> Edits {
    Edits { path, base, theirs, mine }
}

impl Edits {
    fn apply(&self, edits: &[Edit]) -> String {
        edits.iter().fold(self.base.into(), |text, (old, new)| {
            assert_has(&text, &[old]);
            text.replacen(old, new, 1)
        })
    }

    pub fn their_text(&self) -> String {
        self.apply(&[self.theirs])
    }

    pub fn my_text(&self) -> String {
        self.apply(&[self.mine])
    }

    pub fn merged_text(&self) -> String {
        self.apply(&[self.theirs, self.mine])
    }

    /// The root has read the base, and `/root/a` has then made its edit.
    #[track_caller]
    pub fn scene(&self, project: Project) -> Scene {
        Author::RunningAgent.writes(project.file(self.path, self.base), self.path, &self.their_text())
    }
}

const ROUTES: &str = "@cached\ndef home():\n    pass\n\n@cached\ndef shop():\n    pass\n";
const STEPS: &str = "one()\ntwo()\nthree()\nfour()\nfive()\n";
const LOOP: &str = "for job in jobs:\n    run(job)\n    report()\n";
const SCRIPT: &str = "function first() {}\n\nfunction last() {}\n";
const TYPES: &str = "impl A {\n    // Of A.\n}\n\nimpl B {\n    // Of B.\n}\n";

pub const CLEAN: &[Edits] = &[
    // Both add or remove an equal line, at different places.
    edits("m.py", ROUTES, ("def home", "@guarded\ndef home"), ("def shop", "@guarded\ndef shop")),
    edits("m.py", ROUTES, ("@cached\ndef home", "def home"), ("@cached\ndef shop", "def shop")),
    edits("m.py", ROUTES, ("pass\n\n", "return\n\n"), ("shop():\n    pass", "shop():\n    return")),
    // Their edit changes no word, and is no reformat.
    edits("m.py", "x = a + b * c\n\ny = 1\n", ("a + b", "(a + b)"), ("y = 1", "y = 2")),
    edits("m.py", LOOP, ("    report", "report"), ("in jobs", "in queue")),
    edits("m.py", STEPS, ("one()\ntwo()\n", "two()\none()\n"), ("five", "last")),
    // The edits touch, and each is an insertion or replaces line for line.
    edits("m.py", STEPS, ("two()\n", "two()\nadded()\n"), ("three", "third")),
    edits("m.py", STEPS, ("one()\ntwo()", "first()\nsecond()"), ("three", "third")),
    // A name is defined once in each scope.
    edits(
        "m.js",
        SCRIPT,
        ("function first", "let a;\nfunction first"),
        ("last() {}\n", "last() {}\nlet b;\n"),
    ),
    edits("m.rs", TYPES, ("// Of A.", "fn new() {}"), ("// Of B.", "fn new() {}")),
    // One side does not parse, so the merge need not.
    edits("m.py", STEPS, ("one()", "one("), ("five", "last")),
];

pub const CLASHING: &[Edits] = &[
    // Near-equal lines are added at one place.
    edits("news.md", "# Next\n- old\n", ("- old", "- Fix sync\n- old"), ("- old", "- Fix slow sync\n- old")),
    // Their edit of the same line changes only indentation or brackets.
    edits(FILE, LOOP, ("    report", "report"), ("report()", "report(jobs)")),
    edits(FILE, "x = a + b * c\n", ("a + b", "(a + b)"), ("* c", "* c * d")),
    // The edits touch, and one changes the indentation or the number of lines.
    edits(FILE, LOOP, ("report()\n", "report()\n    rest()\n"), ("    run(job)\n    ", "  run(job)\n  ")),
    edits(FILE, LOOP, ("    report", "report"), ("    run", "  run")),
    edits(FILE, STEPS, ("two", "second"), ("three()\n", "")),
    edits(FILE, STEPS, ("two", "second"), ("three()", "third()\nextra()")),
];

const ELSE: Edit = ("b();\n}", "b();\n} else {\nc();\n}");
const WHILE: Edit = ("if ", "while ");

/// The lines merge and both sides parse, but the result does not parse or defines a name twice.
pub const VETOED: &[Edits] = &[
    edits("m.py", "def f():\n    a()\n    # End.\n", ("End.\n", "End.\n    b()\n"), ("    a()", "  a()")),
    edits("m.py", "if x:\n    a()\n    # Then.\n    b()\nc()\n", ("    a()\n", ""), ("    b()\n", "")),
    edits("m.js", "if (a) {\nb();\n}\n", ELSE, WHILE),
    edits("m.ts", "let a: boolean;\nif (a) {\nb();\n}\n", ELSE, WHILE),
    edits("m.rs", "fn f() {\nif a {\nb();\n}\n}\n", ELSE, WHILE),
    edits("m.go", "package m\nfunc f() {\nif a {\nb();\n}\n}\n", ELSE, ("if ", "for ")),
    edits("m.json", "{\n\n}\n", ("{\n", "{\n\"a\": 1\n"), ("}", "\"b\": 2\n}")),
    edits("m.py", "A = 1\nB = 2\nC = 3\n", ("A = 1", "def f(): return 1"), ("C = 3", "def f(): return 3")),
    edits("m.js", SCRIPT, ("first", "helper"), ("last", "helper")),
    edits("m.ts", "const a: A = 1;\n\nconst b: B = 2;\n", ("a:", "limit:"), ("b:", "limit:")),
    edits("m.rs", "fn first() {}\n\nfn last(_: u8) {}\n", ("first", "helper"), ("last", "helper")),
    edits("m.go", "package m\nfunc a() {}\n\nfunc b(int) {}\n", ("a()", "helper()"), ("b(", "helper(")),
    edits("m.json", "{\n\"a\": 1,\n\"b\": 2,\n\"c\": 3\n}\n", ("\"a\"", "\"key\""), ("\"c\"", "\"key\"")),
];

#[track_caller]
fn assert_merges(edits: &Edits) {
    let Scene { root, project, client, .. } = &edits.scene(Project::new());
    assert_ok(&root.write(edits.path, &edits.my_text()));
    assert_eq!(project.read(edits.path), edits.merged_text());
    assert_no_conflict(client);
    assert_replaced(client, &[]);
}

#[track_caller]
fn assert_clashes(edits: &Edits) {
    let Scene { root, project, client, .. } = &edits.scene(Project::new());
    assert_refused(&root.write(edits.path, &edits.my_text()), &["/root/a", "conflict 1"]);
    assert_eq!(project.read(edits.path), edits.their_text());
    let conflict = only_conflict(client);
    assert_fits(&conflict, json!({"kind": "refused", "path": edits.path}));
    assert_eq!(client.content(&conflict["proposed"]), edits.my_text());
    assert_replaced(client, &[]);
}

#[test]
fn edits_of_repeated_near_equal_and_safely_touching_lines_merge() {
    CLEAN.iter().for_each(assert_merges);
}

#[test]
fn edits_of_one_place_and_unsafely_touching_edits_clash() {
    CLASHING.iter().for_each(assert_clashes);
}

#[test]
fn a_merge_that_breaks_the_syntax_or_defines_a_name_twice_clashes() {
    VETOED.iter().for_each(assert_clashes);
}

#[test]
fn the_same_edits_merge_in_a_file_that_has_no_syntax() {
    VETOED.iter().for_each(|edits| assert_merges(&Edits { path: FILE, ..*edits }));
}

#[test]
fn a_rewrite_may_not_drop_even_one_line_that_was_never_shown() {
    let Scene { root, project, .. } = &Scene::of(project());
    root.call("read_file", json!({"path": FILE, "limit": 10}));
    assert_refused(&root.write(FILE, &lines(&[]).replace("line 15\n", "")), &["not read"]);
    assert_eq!(project.read(FILE), lines(&[]));
    assert_ok(&root.write(FILE, &lines(&[(2, "MINE")])));
}

#[test]
fn after_a_compaction_a_file_is_read_again_before_it_is_written_whole() {
    for crashes in [false, true] {
        let mut scene = Author::FinishedAgent.adds_line(project());
        scene.root.read(FILE);
        compact(&scene);
        if crashes {
            scene.crash_and_resume();
            scene.next_turn("go on");
        }
        let Scene { root, project, client, .. } = &scene;
        set_line(root, 18, "MINE");
        assert_refused(&root.write(FILE, &lines(&[(18, "MINE")])), &["read"]);
        assert_eq!(project.read(FILE), lines(&[THEIRS, (18, "MINE")]));
        root.read(FILE);
        assert_eq!(root.write(FILE, &lines(&[])), "Updated f.txt.");
        assert_no_conflict(client);
        assert_replaced(client, &[]);
    }
}
