"""The table of calls becomes the first partition of the log, with its rows and its indexes where they are."""

from django.db import migrations

TABLES = """
    ALTER TABLE agents_app_call RENAME TO agents_app_call_latest;
    DROP INDEX call_to_learn_from, call_by_skill, call_by_agent;
    CREATE TABLE agents_app_call (LIKE agents_app_call_latest INCLUDING DEFAULTS) PARTITION BY LIST (deadline);
    CREATE TABLE agents_app_call_open PARTITION OF agents_app_call DEFAULT;
    CREATE TABLE agents_app_call_ended PARTITION OF agents_app_call FOR VALUES IN (NULL) PARTITION BY RANGE (id);
"""

OPEN_INDEXES = """
    ALTER TABLE agents_app_call_open ADD PRIMARY KEY (id);
    CREATE INDEX open_by_parent ON agents_app_call_open (parent) WHERE parent IS NOT NULL;
    CREATE INDEX open_by_first_attempt ON agents_app_call_open (attempt_of) WHERE attempt_of IS NOT NULL;
    -- Identical calls are held only once. A workflow that paused at a step, and so has a duration, is exempt: it has
    -- already begun to run, so it is too late to refuse it.
    CREATE UNIQUE INDEX open_held_once ON agents_app_call_open (likeness, (CASE WHEN duration_ms IS NULL THEN true END))
        WHERE status = 'awaiting_confirmation';
"""

# An index that the old table already has is adopted, if it is spelled alike.
ENDED_INDEXES = """
    ALTER TABLE agents_app_call_ended ADD PRIMARY KEY (id);
    -- `models.recency` explains these two.
    CREATE INDEX ended_by_skill ON agents_app_call_ended (skill, (left(id::text, 10) COLLATE "C"));
    CREATE INDEX ended_by_agent ON agents_app_call_ended (agent, (left(id::text, 10) COLLATE "C"));
    CREATE INDEX ended_by_user ON agents_app_call_ended ("user", id) WHERE NOT ("user" = '');
    CREATE INDEX ended_by_conversation ON agents_app_call_ended (conversation, skill, id) WHERE NOT (conversation = '');
    CREATE INDEX ended_by_status ON agents_app_call_ended (status, id) WHERE NOT (status = 'ok');
    CREATE INDEX ended_by_parent ON agents_app_call_ended (parent) WHERE parent IS NOT NULL;
    CREATE INDEX ended_by_first_attempt ON agents_app_call_ended (attempt_of) WHERE attempt_of IS NOT NULL;
    CREATE INDEX ended_by_trace ON agents_app_call_ended (trace_id) WHERE trace_id IS NOT NULL;
    CREATE INDEX ended_in_rollout ON agents_app_call_ended (skill, finished_at)
        WHERE NOT (arm = '') AND finished_at IS NOT NULL;
    CREATE INDEX ended_by_complaint ON agents_app_call_ended (skill, complained_at) WHERE complained_at IS NOT NULL;
    CREATE INDEX ended_disputed ON agents_app_call_ended (id) WHERE disputed;
    CREATE INDEX ended_sealed ON agents_app_call_ended (id) WHERE sealed IS NOT NULL;
"""

ADOPT = """
    WITH moved AS (DELETE FROM agents_app_call_latest WHERE deadline IS NOT NULL RETURNING *)
    INSERT INTO agents_app_call SELECT * FROM moved;
    ALTER TABLE agents_app_call_ended ATTACH PARTITION agents_app_call_latest FOR VALUES FROM (MINVALUE) TO (MAXVALUE);
    ANALYZE agents_app_call;
"""

NO_LONGER_ON_THE_MODEL = (
    *("call_by_skill", "call_by_agent", "call_by_user", "call_by_conversation", "call_by_status", "call_by_parent"),
    *("call_in_rollout", "call_to_learn_from", "call_sealed"),
)


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0004_call_keys")]

    operations = [
        migrations.RunSQL(
            [TABLES, OPEN_INDEXES, ENDED_INDEXES, ADOPT],
            state_operations=[migrations.RemoveIndex("call", name) for name in NO_LONGER_ON_THE_MODEL],
        )
    ]
