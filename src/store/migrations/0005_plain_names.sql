-- Gives tables and columns the names that the code uses.
--
-- The table `readings`, which holds the lessons' parsed messages, keeps its name: 0.1.0 recognises a
-- store by it, and would call a newer one damaged. Indexes keep theirs, since SQLite cannot rename them.

DROP VIEW shown_lessons;
DROP VIEW shown_verdicts;
DROP VIEW deleted_mail;

ALTER TABLE lessons RENAME COLUMN alias TO fingerprint;
ALTER TABLE messages RENAME COLUMN alias TO fingerprint;
ALTER TABLE tagged RENAME COLUMN alias TO fingerprint;
ALTER TABLE kept_verdicts RENAME COLUMN alias TO fingerprint;
ALTER TABLE verdict_readings RENAME TO verdict_messages;
ALTER TABLE readings RENAME COLUMN reading TO parsed_message;
ALTER TABLE verdict_messages RENAME COLUMN reading TO parsed_message;
ALTER TABLE filings RENAME COLUMN reading TO parsed_message;
ALTER TABLE decided RENAME COLUMN errand TO pending_move;
UPDATE settings SET name = 'pending_moves' WHERE name = 'errands';

-- Mail that its owner has deleted, whose text is never shown. Where this view is used,
-- OFFSET makes PostgreSQL look up each message, and not read all of it.
CREATE VIEW deleted_mail AS
SELECT b.name AS mailbox, m.digest, m.fingerprint FROM mailboxes b JOIN messages m ON m.mailbox = b.id WHERE m.is_deleted = 1;

-- Delivery changes a message's digest, so a verdict in transit finds its message by its fingerprint.
CREATE VIEW shown_verdicts AS
SELECT v.id, v.mailbox, v.digest, v.at, l.class, l.source, v.points, v.entrance, v.fingerprint
FROM kept_verdicts v LEFT JOIN lessons l ON l.mailbox = v.mailbox AND l.digest = v.digest
WHERE NOT EXISTS (SELECT 1 FROM deleted_mail d WHERE d.mailbox = v.mailbox AND d.digest = v.digest LIMIT 1 OFFSET 0)
AND (v.in_transit = 0 OR NOT EXISTS (
    SELECT 1 FROM deleted_mail d WHERE d.fingerprint = v.fingerprint AND (v.mailbox = '' OR v.mailbox = d.mailbox) LIMIT 1 OFFSET 0
));

-- A message that has both a verdict and a lesson goes by the number of its verdict.
CREATE VIEW shown_lessons AS
SELECT l.id, l.mailbox, l.digest, l.arrived, l.class, l.source FROM lessons l
WHERE l.class IS NOT NULL
AND NOT EXISTS (SELECT 1 FROM kept_verdicts v WHERE v.mailbox = l.mailbox AND v.digest = l.digest LIMIT 1 OFFSET 0)
AND NOT EXISTS (SELECT 1 FROM deleted_mail d WHERE d.mailbox = l.mailbox AND d.digest = l.digest LIMIT 1 OFFSET 0)
AND NOT EXISTS (
    SELECT 1 FROM deleted_mail d WHERE d.fingerprint = l.fingerprint AND (l.mailbox = '' OR l.mailbox = d.mailbox) LIMIT 1 OFFSET 0
);
