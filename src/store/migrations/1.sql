-- Ids are 16-byte UUIDs, versions are 32-byte BLAKE3 hashes, times are Unix milliseconds.
-- Enums and structured values are JSON, in the protocol's form where it has one.
-- A file's path is relative to the git work tree, or to the workspace when there is none.

CREATE TABLE threads (
    id BLOB PRIMARY KEY,
    root BLOB NOT NULL,
    scope TEXT NOT NULL,      -- the workspace, as a prefix of file paths
    owner BLOB,               -- of a root: the process that last claimed the tree
    identity TEXT NOT NULL,   -- fixed at spawn
    name TEXT,                -- from here on: what turns change
    model TEXT,
    effort TEXT,
    status TEXT,
    updated_at INTEGER,
    reason TEXT,
    turn BLOB,
    read_only INTEGER,
    usage TEXT,
    context_tokens INTEGER
) WITHOUT ROWID;
CREATE INDEX threads_by_root ON threads (root);
CREATE INDEX roots ON threads (scope) WHERE id = root;

CREATE TABLE edges (
    child BLOB PRIMARY KEY,
    parent BLOB NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('open', 'closed'))
) WITHOUT ROWID;

CREATE TABLE items (
    position INTEGER PRIMARY KEY,
    thread BLOB NOT NULL,
    turn BLOB NOT NULL,
    step BLOB NOT NULL,       -- shared by the items of one model response
    inheritable INTEGER NOT NULL,  -- by no fork (0), a full one (1) or any (2)
    item TEXT NOT NULL
);
CREATE INDEX items_by_thread ON items (thread, position, inheritable);

-- For a compacted thread, what takes the place of its inherited items and of its own before `next`.
CREATE TABLE compactions (
    thread BLOB PRIMARY KEY,
    segments TEXT NOT NULL,
    next INTEGER NOT NULL
) WITHOUT ROWID;

-- Mail and user input that has not reached a history yet.
CREATE TABLE inbox (
    position INTEGER PRIMARY KEY,
    thread BLOB NOT NULL,
    is_mail INTEGER NOT NULL,
    item TEXT NOT NULL
);
CREATE INDEX inbox_by_thread ON inbox (thread, is_mail);

-- The commands that the user allowed for good in a tree.
CREATE TABLE grants (
    root BLOB NOT NULL,
    rule TEXT NOT NULL,
    PRIMARY KEY (root, rule)
) WITHOUT ROWID;

CREATE TABLE blobs (
    version BLOB NOT NULL UNIQUE,
    zstd BLOB NOT NULL
);

-- Each file as it was last seen on disk.
CREATE TABLE files (
    path TEXT PRIMARY KEY,
    version BLOB,
    mode INTEGER NOT NULL,
    stamp INTEGER NOT NULL,   -- a hash of size, times and inode; 0 asks for a rehash
    unsaved BLOB              -- a later version that only an editor's buffer holds
) WITHOUT ROWID;

-- The workspaces whose first baseline is complete.
CREATE TABLE baselines (scope TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL,
    path TEXT NOT NULL,
    before BLOB,
    after BLOB,
    mode INTEGER NOT NULL,
    authors TEXT NOT NULL,
    thread BLOB,              -- set when the one author is an agent
    turn BLOB,
    cause TEXT NOT NULL,
    at INTEGER NOT NULL,
    undone_by INTEGER
);
CREATE INDEX changes_by_path ON changes (path);
CREATE INDEX changes_by_turn ON changes (thread, turn) WHERE thread IS NOT NULL;

-- The write under way. A row that outlives the write lock means that its writer died.
CREATE TABLE journal (
    path TEXT PRIMARY KEY,
    before BLOB,
    after BLOB,
    mode INTEGER NOT NULL,
    author TEXT NOT NULL,
    cause TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE bases (
    thread BLOB NOT NULL,
    path TEXT NOT NULL,
    version BLOB,
    caught_up INTEGER NOT NULL,  -- the last change that the base is known to include
    told INTEGER NOT NULL,       -- the last change that the agent has heard of
    unread TEXT,                 -- of a file that it read in part: the lines that it was never shown
    unread_of BLOB,              -- the version that has those lines
    PRIMARY KEY (thread, path)
) WITHOUT ROWID;

-- Open conflicts only.
CREATE TABLE conflicts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT NOT NULL,
    kind TEXT NOT NULL,
    authors TEXT NOT NULL,
    ranges TEXT NOT NULL,
    base BLOB,
    current BLOB,
    proposed BLOB,
    opened_at INTEGER NOT NULL
);
CREATE INDEX conflicts_by_path ON conflicts (path);

-- Commands that are running, so that every process can name the author of their writes, and check
-- them if their own dies.
CREATE TABLE commands (
    item BLOB PRIMARY KEY,
    owner BLOB NOT NULL,
    author TEXT NOT NULL,
    is_sole INTEGER NOT NULL, -- whether a write while it runs can be taken for its own
    began INTEGER NOT NULL,   -- the ledger's last change before it
    turn_started INTEGER NOT NULL,
    discardable TEXT NOT NULL -- by path, the versions that the user agreed to lose
) WITHOUT ROWID;
