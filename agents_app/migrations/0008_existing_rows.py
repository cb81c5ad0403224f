"""Brings the rows that 0.2.0 stored up to date."""

from typing import Any

from django.db import migrations

COPY_CASES_INTO_THEIR_TRIALS = """
    UPDATE agents_app_trial
    SET agent = stored.agent, message = stored.message, "user" = stored."user", call_id = stored.call_id
    FROM agents_app_testcase AS stored WHERE stored.id = case_id
"""

COUNTS = "ok, rejected, needs_input, declined, failed, unknown, repaired, latency"
GIVE_TRAFFIC_TO_THE_DEFAULT_TEAM = f"""
    INSERT INTO agents_app_rollup (skill, version, seconds, start, {COUNTS})
    SELECT 'default default', 0, seconds, start, {COUNTS} FROM agents_app_rollup WHERE skill = ''
"""


def drop_as_admin(apps: Any, _: Any) -> None:
    """An import's options no longer say whether its person is an admin. The policy is asked when it runs."""
    for job in apps.get_model("agents_app", "Import").objects.only("options"):
        job.options.pop("as_admin", None)
        job.save(update_fields=["options"])


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0007_new_tables")]

    operations = [
        migrations.RunSQL([COPY_CASES_INTO_THEIR_TRIALS, GIVE_TRAFFIC_TO_THE_DEFAULT_TEAM]),
        migrations.RunPython(drop_as_admin),
    ]
