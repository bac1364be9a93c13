-- A decision owns the near-copies that follow it, remembers what it must spare, and is made only once.

-- 1 until its lessons are taught or taken back, and its near-copies chosen.
ALTER TABLE decisions ADD COLUMN is_pending BIGINT NOT NULL DEFAULT 0;
-- When it, or its undoing, last changed lessons.
ALTER TABLE decisions ADD COLUMN changed_at BIGINT NOT NULL DEFAULT 0;
-- 1 if undoing it changed any lesson.
ALTER TABLE decisions ADD COLUMN undid_lessons BIGINT NOT NULL DEFAULT 0;
UPDATE decisions SET changed_at = at, undid_lessons = is_undone;
CREATE INDEX decisions_pending ON decisions (id) WHERE is_pending = 1;

-- 0 chosen by the admin, 1 a near-copy, 2 judged "Not" or unticked, 3 listed and not taken.
ALTER TABLE decided ADD COLUMN involvement BIGINT NOT NULL DEFAULT 0;

-- A hash of each form that led to a decision, by which a replay is known.
CREATE TABLE decision_forms (
    form BIGINT PRIMARY KEY,
    decision BIGINT NOT NULL REFERENCES decisions ON DELETE CASCADE
);
CREATE INDEX decision_forms_by_decision ON decision_forms (decision);
