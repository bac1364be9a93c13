-- What recent mail has shown, as keyed hashes: who has written since when, which messages a mailbox has sent,
-- who has been greylisted, and which mailboxes have got the same text.
CREATE TABLE traffic (
    subject BIGINT NOT NULL,
    -- 0, or one member of the group that `subject` names.
    member BIGINT NOT NULL,
    -- Empty unless it is about one mailbox.
    mailbox TEXT NOT NULL,
    since BIGINT NOT NULL,
    expires BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (subject, member)
);
CREATE INDEX traffic_by_revision ON traffic (revision);

-- The points from which the message was spam.
ALTER TABLE kept_verdicts ADD COLUMN required DOUBLE PRECISION NOT NULL DEFAULT 5;

DROP VIEW shown_verdicts;
CREATE VIEW shown_verdicts AS
SELECT v.id, v.mailbox, v.digest, v.at, l.class, l.source, v.points, v.required, v.entrance, v.fingerprint
FROM kept_verdicts v LEFT JOIN lessons l ON l.mailbox = v.mailbox AND l.digest = v.digest
WHERE NOT EXISTS (SELECT 1 FROM deleted_mail d WHERE d.mailbox = v.mailbox AND d.digest = v.digest LIMIT 1 OFFSET 0)
AND (v.in_transit = 0 OR NOT EXISTS (
    SELECT 1 FROM deleted_mail d WHERE d.fingerprint = v.fingerprint AND (v.mailbox = '' OR v.mailbox = d.mailbox) LIMIT 1 OFFSET 0
));
