-- How many bytes an IMAP account has sent us in the day that began at `since`.
CREATE TABLE download_usage (
    mailbox BIGINT PRIMARY KEY REFERENCES mailboxes ON DELETE CASCADE,
    since BIGINT NOT NULL,
    bytes BIGINT NOT NULL
);

-- The messages of IMAP accounts that wait to be downloaded, by the digests of their placeholders.
CREATE TABLE download_queue (
    mailbox BIGINT NOT NULL REFERENCES mailboxes ON DELETE CASCADE,
    digest BYTEA NOT NULL,
    arrived BIGINT NOT NULL,
    size BIGINT NOT NULL,
    -- 1 if it was there at the first scan, and 0 if it was put there later.
    is_old BIGINT NOT NULL,
    PRIMARY KEY (mailbox, digest)
);
CREATE INDEX download_queue_by_arrival ON download_queue (mailbox, arrived);
