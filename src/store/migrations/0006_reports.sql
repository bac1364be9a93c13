-- A report has a row in `lessons`, which the model does not learn. Each message that it reports has another.
ALTER TABLE lessons ADD COLUMN is_report BIGINT NOT NULL DEFAULT 0;

-- Which reports stand behind a lesson. When the last is withdrawn, the lesson gets its own label back.
CREATE TABLE reported (
    report BIGINT NOT NULL REFERENCES lessons ON DELETE CASCADE,
    lesson BIGINT NOT NULL REFERENCES lessons ON DELETE CASCADE,
    -- The label that it had before it was reported, if any.
    class BIGINT,
    source BIGINT,
    PRIMARY KEY (report, lesson)
);
CREATE INDEX reported_by_lesson ON reported (lesson);

-- A reported message is not shown either once its report is deleted.
DROP VIEW shown_lessons;
CREATE VIEW shown_lessons AS
SELECT l.id, l.mailbox, l.digest, l.arrived, l.class, l.source FROM lessons l
WHERE l.class IS NOT NULL
AND NOT EXISTS (SELECT 1 FROM kept_verdicts v WHERE v.mailbox = l.mailbox AND v.digest = l.digest LIMIT 1 OFFSET 0)
AND NOT EXISTS (SELECT 1 FROM deleted_mail d WHERE d.mailbox = l.mailbox AND d.digest = l.digest LIMIT 1 OFFSET 0)
AND NOT EXISTS (
    SELECT 1 FROM deleted_mail d WHERE d.fingerprint = l.fingerprint AND (l.mailbox = '' OR l.mailbox = d.mailbox) LIMIT 1 OFFSET 0
)
AND NOT EXISTS (
    SELECT 1 FROM reported p JOIN lessons r ON r.id = p.report WHERE p.lesson = l.id AND EXISTS (
        SELECT 1 FROM deleted_mail d WHERE d.fingerprint = r.fingerprint AND (r.mailbox = '' OR r.mailbox = d.mailbox) LIMIT 1 OFFSET 0
    ) LIMIT 1 OFFSET 0
);
