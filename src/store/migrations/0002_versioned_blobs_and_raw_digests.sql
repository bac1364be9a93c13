-- From here on a blob begins with its version, and a digest is a hash of the message's raw bytes.

-- The messages that 0.1.0 stored under a hash of its parser's output. They keep that digest, and are
-- recognised by the keys, each a hash of what its name says.
CREATE TABLE old_digests (
    mailbox TEXT NOT NULL,
    digest BYTEA NOT NULL,
    fingerprint BIGINT NOT NULL,
    -- From its parsed message, if one was kept.
    headers_and_text_key BIGINT,
    headers_key BIGINT,
    -- From its record, if it has one.
    fingerprint_and_delivery_key BIGINT,
    stamp_and_delivery_key BIGINT,
    -- The digest of its raw bytes, once it has been recognised.
    raw_digest BYTEA,
    PRIMARY KEY (mailbox, digest)
);
CREATE INDEX old_digests_by_text ON old_digests (headers_and_text_key, mailbox);
CREATE INDEX old_digests_by_headers ON old_digests (headers_key, mailbox);
CREATE INDEX old_digests_by_fingerprint ON old_digests (fingerprint_and_delivery_key, mailbox);
CREATE INDEX old_digests_by_stamp ON old_digests (stamp_and_delivery_key, mailbox);
CREATE INDEX old_digests_by_raw_digest ON old_digests (raw_digest, mailbox);

-- Lessons whose parsed message was found to be damaged. They are neither trained on nor counted.
CREATE TABLE unreadable_lessons (
    lesson BIGINT PRIMARY KEY REFERENCES lessons ON DELETE CASCADE
);
