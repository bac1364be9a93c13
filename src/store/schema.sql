-- Format 1. Times are Unix seconds. Columns named `record`, `flags` and `role` hold postcard, and `summary` JSON.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

-- The processes that share the store, and since when each has been heard from without a gap.
CREATE TABLE nodes (
    id BIGINT PRIMARY KEY,
    since BIGINT NOT NULL,
    seen BIGINT NOT NULL
);

CREATE TABLE leases (
    -- A mailbox's number, or 0 for retraining.
    lease BIGINT PRIMARY KEY,
    node BIGINT NOT NULL REFERENCES nodes ON DELETE CASCADE
);

CREATE TABLE lessons (
    id BIGINT PRIMARY KEY,
    -- Empty for a lesson that belongs to no mailbox.
    mailbox TEXT NOT NULL,
    digest BYTEA NOT NULL,
    -- Rises with every change, so a model can ask for all that it has missed.
    revision BIGINT NOT NULL,
    -- 0 ham, 1 spam, NULL withdrawn.
    class BIGINT,
    source BIGINT NOT NULL,
    arrived BIGINT NOT NULL,
    taught BIGINT NOT NULL,
    -- What the live model made of the message before it was taught.
    points DOUBLE PRECISION,
    margin DOUBLE PRECISION,
    UNIQUE (mailbox, digest)
);
CREATE INDEX lessons_by_revision ON lessons (revision);

CREATE TABLE readings (
    lesson BIGINT PRIMARY KEY REFERENCES lessons ON DELETE CASCADE,
    reading BYTEA NOT NULL
);

CREATE TABLE models (
    version BIGINT PRIMARY KEY,
    summary TEXT NOT NULL,
    model BYTEA NOT NULL
);

CREATE TABLE mailboxes (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    location TEXT NOT NULL,
    -- In nanoseconds: mail from before this was there at the first scan.
    since BIGINT NOT NULL,
    scanned BIGINT NOT NULL,
    active BIGINT NOT NULL
);

CREATE TABLE folders (
    id BIGINT PRIMARY KEY,
    mailbox BIGINT NOT NULL REFERENCES mailboxes ON DELETE CASCADE,
    name TEXT NOT NULL,
    role BYTEA NOT NULL,
    -- What stays the same when the folder is renamed.
    identity BIGINT NOT NULL,
    -- What stays the same while its messages do.
    stamp BIGINT NOT NULL
);
CREATE INDEX folders_by_mailbox ON folders (mailbox);

CREATE TABLE messages (
    mailbox BIGINT NOT NULL REFERENCES mailboxes ON DELETE CASCADE,
    digest BYTEA NOT NULL,
    alias BIGINT,
    due BIGINT,
    -- Its arrival, while it may yet be filed.
    unfiled BIGINT,
    -- When its last copy left.
    gone BIGINT,
    record BYTEA NOT NULL,
    PRIMARY KEY (mailbox, digest)
);
CREATE INDEX messages_by_alias ON messages (mailbox, alias);
CREATE INDEX messages_by_due ON messages (due, mailbox) WHERE due IS NOT NULL;
CREATE INDEX messages_unfiled ON messages (mailbox, unfiled) WHERE unfiled IS NOT NULL;
CREATE INDEX messages_gone ON messages (gone) WHERE gone IS NOT NULL;

CREATE TABLE copies (
    folder BIGINT NOT NULL REFERENCES folders ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- The part of its address that changes with its flags.
    detail TEXT NOT NULL,
    flags BYTEA NOT NULL,
    digest BYTEA NOT NULL,
    PRIMARY KEY (folder, name)
);
CREATE INDEX copies_by_digest ON copies (digest, folder);

CREATE TABLE moves (
    mailbox BIGINT NOT NULL REFERENCES mailboxes ON DELETE CASCADE,
    digest BYTEA NOT NULL,
    at BIGINT NOT NULL,
    message_id TEXT NOT NULL,
    PRIMARY KEY (mailbox, digest)
);

CREATE TABLE correspondents (
    mailbox TEXT NOT NULL,
    -- The keyed hash of the mailbox and the address.
    pair BIGINT NOT NULL,
    since BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (mailbox, pair)
);
CREATE INDEX correspondents_by_revision ON correspondents (revision);

-- Keyed hashes of erased mailboxes' names, so that their old mail is not learned again.
CREATE TABLE erased (
    mailbox BIGINT PRIMARY KEY
);

-- Spam verdicts given in transit, so that mail filed by one is not taken for a lesson.
CREATE TABLE verdicts (
    alias BIGINT PRIMARY KEY,
    at BIGINT NOT NULL
);
