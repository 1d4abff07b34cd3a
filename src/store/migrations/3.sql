-- No table gains a column, so that a process which is running at the upgrade can go on.

-- The changes that are yet to be checked against other authors' work, with where each came from.
CREATE TABLE unjudged (
    change INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    item BLOB,                -- the command that wrote it, which may still be running
    source TEXT NOT NULL
);
CREATE INDEX unjudged_by_path ON unjudged (path);
CREATE INDEX unjudged_by_item ON unjudged (item);

-- What else the check of a running command's writes needs.
CREATE TABLE scripts (
    item BLOB PRIMARY KEY,
    text TEXT NOT NULL,
    git TEXT NOT NULL         -- the repository when it began
);

-- Whose each line of a file is. A file that no agent has written may have none.
CREATE TABLE weaves (
    path TEXT PRIMARY KEY,
    weave TEXT NOT NULL
);

CREATE TABLE replacements (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    change INTEGER NOT NULL,
    path TEXT NOT NULL,
    held_by BLOB,             -- the running command that may yet put the lines back; nobody is told until it ends
    writer BLOB,              -- the writer's thread
    body TEXT NOT NULL
);
CREATE INDEX replacements_by_change ON replacements (change);
CREATE INDEX replacements_held ON replacements (held_by) WHERE held_by IS NOT NULL;

-- The replacements of an agent's lines that it has not been told of.
CREATE TABLE untold (
    thread BLOB NOT NULL,
    replacement INTEGER NOT NULL,
    PRIMARY KEY (thread, replacement)
) WITHOUT ROWID;

-- What is to be put back when a command ends, if it is still missing then.
CREATE TABLE repairs (
    change INTEGER PRIMARY KEY,
    item BLOB NOT NULL,
    path TEXT NOT NULL,
    written BLOB,
    wanted BLOB,              -- `written` with others' work put back
    body TEXT NOT NULL
);

DROP INDEX displaced;
