-- A job has bases of its own, in which `thread` is its tool call.
ALTER TABLE commands ADD COLUMN is_job INTEGER NOT NULL DEFAULT 0;

-- The process whose editor holds `unsaved`.
ALTER TABLE files ADD COLUMN holder BLOB;
CREATE INDEX unsaved_files ON files (path) WHERE unsaved IS NOT NULL;
