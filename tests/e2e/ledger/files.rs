//! Files as people have them: an edit changes only its own bytes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_tool_keeps_line_ends_bom_and_encoding_and_so_does_undo() {
    let forms: [(Vec<u8>, Vec<u8>); 6] = [
        (b"a\r\nold\r\nz\r\n".into(), b"a\r\nnew\r\nmore\r\nz\r\n".into()),
        (b"a\nold\r\nz\n".into(), b"a\nnew\r\nmore\r\nz\n".into()),
        (b"\xef\xbb\xbfold\nz\n".into(), b"\xef\xbb\xbfnew\nmore\nz\n".into()),
        (b"caf\xe9 \x80\x81\nold\n".into(), b"caf\xe9 \x80\x81\nnew\nmore\n".into()),
        (b"a\r\nold".into(), b"a\r\nnew\r\nmore".into()),
        (utf16("\u{FEFF}🦀\r\nold\r\n"), utf16("\u{FEFF}🦀\r\nnew\r\nmore\r\n")),
    ];
    let Scene { root, project, client, .. } = &Scene::new();
    for (index, (before, after)) in forms.iter().enumerate() {
        for tool in ["edit_file", "apply_patch", "write_file"] {
            let path = &format!("my notes/日本語 {index} {tool}.txt");
            project.write(path, before);
            let shown = root.read(path);
            let remembered = shown.lines().map(|line| line.split_once('\t').unwrap().1).collect::<Vec<_>>();
            let ending = if before.ends_with(b"old") { "" } else { "\n" };
            assert_ok(&match tool {
                "edit_file" => root.edit(path, "old", "new\nmore"),
                "write_file" => {
                    root.write(path, &(remembered.join("\n").replace("old", "new\nmore") + ending))
                }
                _ => root.call(tool, patch(&format!("*** Update File: {path}\n@@\n-old\n+new\n+more\n"))),
            });
            assert_eq!(fs::read(project.path(path)).unwrap(), *after, "{path}");
            let change = &client.list("change/list", json!({"path": path}))[0];
            client.request("change/undo", json!({"changeId": change["id"]}));
            assert_eq!(fs::read(project.path(path)).unwrap(), *before, "{path}");
        }
    }
}

#[test]
fn a_merge_keeps_the_line_ends_that_another_author_gave_the_file() {
    let Scene { root, project, .. } = &scene();
    project.write(FILE, lines(&[]).replace('\n', "\r\n"));
    assert_ok(&root.write(FILE, &lines(&[(3, "MINE")])));
    assert_eq!(project.read(FILE), lines(&[(3, "MINE")]).replace('\n', "\r\n"));
}

#[test]
fn a_write_that_cannot_keep_the_file_as_it_is_is_refused() {
    let Scene { root, project, .. } = &Scene::of(project().file("old.txt", b"caf\xe9 x\n"));
    assert_refused(&root.edit("old.txt", "x", "日"), &["Windows-1252", "日"]);
    fs::set_permissions(project.path(FILE), Permissions::from_mode(0o444)).unwrap();
    assert_refused(&root.edit(FILE, "line 9", "x"), &["read-only"]);
    assert_eq!(fs::read(project.path("old.txt")).unwrap(), b"caf\xe9 x\n");
}

#[test]
fn the_mode_survives_an_edit_a_move_and_a_deletion() {
    let Scene { root, project, client, .. } = &scene();
    fs::set_permissions(project.path(FILE), Permissions::from_mode(0o750)).unwrap();
    let mode = |path| project.path(path).metadata().unwrap().permissions().mode() & 0o777;
    set_line(root, 2, "MINE");
    assert_eq!(mode(FILE), 0o750);
    root.call("apply_patch", patch("*** Update File: f.txt\n*** Move to: g\n"));
    assert_eq!(mode("g"), 0o750);
    root.call("apply_patch", patch("*** Delete File: g\n"));
    root.write("g", "anew\n");
    assert_eq!(mode("g"), 0o750);
    root.call("apply_patch", patch("*** Delete File: g\n"));
    client.request("change/undo", json!({"changeId": changes(client).last().unwrap()["id"]}));
    assert_eq!(mode("g"), 0o750);
}

/// Linux's form of an ACL that lets the owner write, user 1234 read, and the group and others do nothing.
#[cfg(target_os = "linux")]
fn acl() -> Vec<u8> {
    let entries =
        [(1, 6, u32::MAX), (2, 4, 1234), (4, 0, u32::MAX), (0x10, 4, u32::MAX), (0x20, 0, u32::MAX)];
    let words = entries.into_iter().flat_map(|(tag, rights, id)| [tag | rights << 16, id]);
    [2].into_iter().chain(words).flat_map(u32::to_le_bytes).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn an_edit_opens_a_file_to_nobody_new() {
    const ACL: &str = "system.posix_acl_access";
    let Scene { root, project, .. } = &Scene::of(project().file("plain", "x\n"));
    xattr::set(project.path(FILE), ACL, &acl()).unwrap();
    xattr::set(project.path(FILE), "user.tag", b"kept").unwrap();
    set_line(root, 2, "MINE");
    assert_eq!(xattr::get(project.path(FILE), ACL).unwrap(), Some(acl()));
    assert_eq!(xattr::get(project.path(FILE), "user.tag").unwrap().unwrap(), b"kept");

    xattr::set(&project.workspace, "system.posix_acl_default", &acl()).unwrap();
    assert_ok(&root.edit("plain", "x", "y"));
    assert_eq!(xattr::get(project.path("plain"), ACL).unwrap(), None);
}

#[test]
fn a_new_file_has_the_line_ends_and_bom_that_it_was_given() {
    let Scene { root, project, .. } = &Scene::new();
    for (path, content) in [("run.bat", "a\r\nb\r\n"), ("table.csv", "\u{FEFF}a\nb\r\nc")] {
        assert_ok(&root.write(path, content));
        assert_eq!(project.read(path), content);
    }
}

#[test]
fn a_symlink_and_its_target_are_one_file() {
    let Scene { root, project, client, .. } = &scene();
    symlink(FILE, project.path("link")).unwrap();
    project.write(FILE, lines(&[(2, "THEIRS")]));
    assert_ok(&root.write("link", &lines(&[(18, "MINE")])));
    assert_refused(&root.call("apply_patch", patch("*** Delete File: link\n")), &["symlink"]);
    assert!(project.path("link").is_symlink());
    assert_eq!(project.read(FILE), lines(&[(2, "THEIRS"), (18, "MINE")]));
    assert_eq!(changed_paths(client), [FILE, FILE]);
}

#[test]
fn a_workspace_may_be_reached_through_a_symlink() {
    let mut project = project();
    let link = project.workspace.with_file_name("link");
    symlink(&project.workspace, &link).unwrap();
    project.workspace = link;
    let Scene { root, project, client, .. } = &Scene::of(project);
    root.read(project.path(FILE).to_str().unwrap());
    project.write(FILE, lines(&[(2, "THEIRS")]));
    recorded(client, FILE);
    assert_refused(&root.write(FILE, &lines(&[(2, "MINE")])), &["conflict"]);
    client.wait("textDocument/publishDiagnostics", json!({"uri": project.uri(FILE)}));
}

#[test]
fn a_path_that_leaves_the_workspace_is_refused() {
    let Scene { root, project, .. } = &scene();
    let outside = project.workspace.with_file_name("outside");
    fs::create_dir(&outside).unwrap();
    symlink(&outside, project.path("door")).unwrap();
    symlink(outside.join("x"), project.path("dangling")).unwrap();
    for path in ["../outside/x", outside.join("x").to_str().unwrap(), "door/x", "dangling"] {
        assert_refused(&root.write(path, "x"), &["outside the workspace"]);
        assert_refused(&root.read(path), &["outside the workspace"]);
    }
    for path in [".git/config", ".warpweft/config.toml", "", ".", "f.txt/x", "a\0b", "no/../../outside/x"] {
        assert_refused(&root.write(path, "x"), &[]);
    }
    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
}

#[test]
fn binary_and_huge_files_are_never_shown_or_merged() {
    let Scene { root, project, client, .. } = &Scene::of(project().file("logo", b"PNG\0old"));
    project.write("large", "old\n".repeat(9 << 18));
    fs::File::create(project.path("huge")).unwrap().set_len(40 << 20).unwrap();
    for (path, cause) in [("logo", "binary"), ("large", "over 8 MiB"), ("huge", "over 32 MiB")] {
        for output in [root.read(path), root.edit(path, "old", "new"), root.write(path, "new")] {
            assert_refused(&output, &[path, cause]);
        }
    }
    assert_ok(&root.call("apply_patch", patch("*** Delete File: logo\n")));
    client.request("change/undo", json!({"changeId": recorded(client, "logo")["id"]}));
    assert_eq!(project.read("logo"), "PNG\0old");
}

#[test]
fn listing_and_searching_skip_ignored_and_binary_files() {
    let project = project().file(".gitignore", "out/\n").file("out/a", "line 20\n").file("b", "\0line 20\n");
    let Scene { root, .. } = &Scene::of(project);
    assert_eq!(root.call("list_files", json!({})), ".gitignore\nb\nf.txt");
    assert_eq!(root.call("search", json!({"pattern": "e 20$"})), "f.txt:20:line 20\n");
    assert_refused(&root.call("search", json!({"pattern": "("})), &["regular expression"]);
}
