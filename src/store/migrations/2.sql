-- A job has bases of its own, in which `thread` is its tool call.
ALTER TABLE commands ADD COLUMN is_job INTEGER NOT NULL DEFAULT 0;

-- The process whose editor holds `unsaved`.
ALTER TABLE files ADD COLUMN holder BLOB;
CREATE INDEX unsaved_files ON files (path) WHERE unsaved IS NOT NULL;

-- A page of the list of threads reads this alone.
DROP INDEX roots;
CREATE INDEX roots ON threads (scope, id, root, name, model, effort, status, updated_at) WHERE id = root;
