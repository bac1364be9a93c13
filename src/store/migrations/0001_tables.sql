-- Format 1, as 0.1.0 made it. Times are Unix seconds. `record`, `flags`, `role` and `reading` are blobs, and `summary` is JSON.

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
    -- 0 folder, 1 keyword, 2 tidying, 3 correction.
    source BIGINT NOT NULL,
    arrived BIGINT NOT NULL,
    taught BIGINT NOT NULL,
    -- What the live model made of the message before it was taught.
    points DOUBLE PRECISION,
    margin DOUBLE PRECISION,
    -- What identifies the message after delivery has changed it.
    alias BIGINT NOT NULL,
    UNIQUE (mailbox, digest)
);
CREATE INDEX lessons_by_revision ON lessons (revision);
CREATE INDEX lessons_by_alias ON lessons (alias);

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
    alias BIGINT NOT NULL,
    due BIGINT,
    -- Its arrival, while it may yet be filed.
    unfiled BIGINT,
    -- When its last copy left.
    gone BIGINT,
    record BYTEA NOT NULL,
    -- 1 if its owner has kept no copy outside Trash.
    is_deleted BIGINT NOT NULL,
    PRIMARY KEY (mailbox, digest)
);
CREATE INDEX messages_by_alias ON messages (mailbox, alias);
CREATE INDEX messages_deleted ON messages (alias) WHERE is_deleted = 1;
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
-- The folder comes first, so that one mailbox's scan writes to few pages.
CREATE INDEX copies_by_digest ON copies (folder, digest);

CREATE TABLE moves (
    mailbox BIGINT NOT NULL REFERENCES mailboxes ON DELETE CASCADE,
    digest BYTEA NOT NULL,
    at BIGINT NOT NULL,
    message_id TEXT NOT NULL,
    PRIMARY KEY (mailbox, digest)
);

-- The mailboxes that have opted in to sorting, and whether all their folders have been read.
CREATE TABLE sorted (
    mailbox BIGINT PRIMARY KEY REFERENCES mailboxes ON DELETE CASCADE,
    complete BIGINT NOT NULL
);

CREATE TABLE filings (
    mailbox BIGINT NOT NULL REFERENCES sorted ON DELETE CASCADE,
    digest BYTEA NOT NULL,
    -- Empty once it is withdrawn.
    reading BYTEA NOT NULL,
    PRIMARY KEY (mailbox, digest),
    FOREIGN KEY (mailbox, digest) REFERENCES messages ON DELETE CASCADE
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
    mailbox BIGINT PRIMARY KEY,
    -- In nanoseconds. Verdicts from before this that a node has waiting are not stored.
    at BIGINT NOT NULL
);

-- Spam verdicts given in transit, so that mail filed by one is not taken for a lesson.
CREATE TABLE tagged (
    alias BIGINT PRIMARY KEY,
    at BIGINT NOT NULL
);

-- Recent verdicts, for the console and search. They and the lessons are numbered from one counter.
CREATE TABLE kept_verdicts (
    id BIGINT PRIMARY KEY,
    mailbox TEXT NOT NULL,
    digest BYTEA NOT NULL,
    alias BIGINT NOT NULL,
    at BIGINT NOT NULL,
    points DOUBLE PRECISION NOT NULL,
    entrance TEXT NOT NULL,
    in_transit BIGINT NOT NULL,
    -- The bytes of its reading.
    size BIGINT NOT NULL,
    UNIQUE (mailbox, digest)
);
CREATE INDEX kept_verdicts_by_alias ON kept_verdicts (alias, in_transit);
-- 2.5 points lie midway between plain ham and plain spam.
CREATE INDEX kept_verdicts_by_doubt ON kept_verdicts ((ABS(points - 2.5)), id DESC);

CREATE TABLE verdict_readings (
    verdict BIGINT PRIMARY KEY REFERENCES kept_verdicts ON DELETE CASCADE,
    reading BYTEA NOT NULL
);

-- Corrections made in the console, each on one message or on many.
CREATE TABLE decisions (
    id BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    class BIGINT NOT NULL,
    is_undone BIGINT NOT NULL
);

CREATE TABLE decided (
    decision BIGINT NOT NULL REFERENCES decisions ON DELETE CASCADE,
    mailbox TEXT NOT NULL,
    digest BYTEA NOT NULL,
    message_id TEXT NOT NULL,
    -- Its label before the decision, or the correction that its owner has made since.
    class BIGINT,
    source BIGINT,
    -- What its mailbox's watcher has yet to do: 0 nothing, 1 move it, 2 move it back.
    errand BIGINT NOT NULL,
    -- The folder that it was in, once its move has begun.
    origin BIGINT,
    -- 0 not moved, 1 moved, 2 moved back, 3 the last move failed.
    outcome BIGINT NOT NULL,
    PRIMARY KEY (decision, mailbox, digest)
);
CREATE INDEX decided_by_digest ON decided (digest);
CREATE INDEX decided_errands ON decided (mailbox) WHERE errand <> 0;

-- Its text is never shown. Where this is used, OFFSET makes PostgreSQL look up each message, and not read all of it.
CREATE VIEW deleted_mail AS
SELECT b.name AS mailbox, m.digest, m.alias FROM mailboxes b JOIN messages m ON m.mailbox = b.id WHERE m.is_deleted = 1;

-- Delivery changes a message's digest, so a verdict in transit finds its message by its alias.
CREATE VIEW shown_verdicts AS
SELECT v.id, v.mailbox, v.digest, v.at, l.class, l.source, v.points, v.entrance, v.alias
FROM kept_verdicts v LEFT JOIN lessons l ON l.mailbox = v.mailbox AND l.digest = v.digest
WHERE NOT EXISTS (SELECT 1 FROM deleted_mail d WHERE d.mailbox = v.mailbox AND d.digest = v.digest LIMIT 1 OFFSET 0)
AND (v.in_transit = 0 OR NOT EXISTS (
    SELECT 1 FROM deleted_mail d WHERE d.alias = v.alias AND (v.mailbox = '' OR v.mailbox = d.mailbox) LIMIT 1 OFFSET 0
));

-- A message that has both a verdict and a lesson goes by the number of its verdict.
CREATE VIEW shown_lessons AS
SELECT l.id, l.mailbox, l.digest, l.arrived, l.class, l.source FROM lessons l
WHERE l.class IS NOT NULL
AND NOT EXISTS (SELECT 1 FROM kept_verdicts v WHERE v.mailbox = l.mailbox AND v.digest = l.digest LIMIT 1 OFFSET 0)
AND NOT EXISTS (SELECT 1 FROM deleted_mail d WHERE d.mailbox = l.mailbox AND d.digest = l.digest LIMIT 1 OFFSET 0)
AND NOT EXISTS (
    SELECT 1 FROM deleted_mail d WHERE d.alias = l.alias AND (l.mailbox = '' OR l.mailbox = d.mailbox) LIMIT 1 OFFSET 0
);
