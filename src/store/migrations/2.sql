-- No table gains a column, so that a process which is running at the upgrade can go on.

-- The commands that are jobs. Each has bases of its own, in which `thread` is its tool call.
CREATE TABLE jobs (item BLOB PRIMARY KEY) WITHOUT ROWID;

-- The process whose editor last took a file's unsaved version.
CREATE TABLE holders (
    path TEXT PRIMARY KEY,
    owner BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX unsaved_files ON files (path) WHERE unsaved IS NOT NULL;

-- Tells where a version that a command wrote came from.
CREATE INDEX displaced ON changes (before) WHERE cause = '"command"';

-- A page of the list of threads reads this alone.
DROP INDEX roots;
CREATE INDEX roots ON threads (scope, id, root, name, model, effort, status, updated_at) WHERE id = root;
