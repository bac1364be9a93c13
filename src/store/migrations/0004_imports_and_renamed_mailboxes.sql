-- Mail that was brought into a watched mailbox, and is a lesson or may become one.
CREATE TABLE imported (
    mailbox BIGINT NOT NULL,
    digest BYTEA NOT NULL,
    class BIGINT NOT NULL,
    arrived BIGINT NOT NULL,
    -- When it was imported.
    at BIGINT NOT NULL,
    is_taught BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (mailbox, digest),
    FOREIGN KEY (mailbox, digest) REFERENCES messages ON DELETE CASCADE
);

-- A mailbox's block in the model and its correspondents are found by hashing its name. After a rename,
-- this says what to hash in its place.
CREATE TABLE mailbox_keys (
    -- The keyed hash of a name.
    mailbox BIGINT PRIMARY KEY,
    hashed_as TEXT NOT NULL
);

-- Thousands of alike messages can share an alias.
DROP INDEX kept_verdicts_by_alias;
CREATE INDEX kept_verdicts_by_alias ON kept_verdicts (alias, in_transit, mailbox);
