-- What `mailweir report` counts of a verdict.

-- The recipients' domain. It is empty if that is unknown, or if they have several.
ALTER TABLE kept_verdicts ADD COLUMN domain TEXT NOT NULL DEFAULT '';
-- What we called the message before it was a lesson: 0 ham, 1 spam, NULL for one that is not counted.
ALTER TABLE kept_verdicts ADD COLUMN our_class BIGINT;
-- What another filter called it, or NULL if that cannot be told.
ALTER TABLE kept_verdicts ADD COLUMN other_class BIGINT;
ALTER TABLE kept_verdicts ADD COLUMN is_dry_run BIGINT NOT NULL DEFAULT 0;
