"""All traffic so far was the default team's own."""

from django.db import migrations, models

COUNTS = "ok, rejected, needs_input, declined, failed, unknown, repaired, latency"


class Migration(migrations.Migration):
    dependencies = (("agents_app", "0015_verified_users"),)

    operations = (
        migrations.AddField("countedcall", "teams", models.TextField(db_default="default default")),
        migrations.RunSQL(
            f"""
            INSERT INTO agents_app_rollup (skill, version, seconds, start, {COUNTS})
            SELECT 'default default', 0, seconds, start, {COUNTS} FROM agents_app_rollup WHERE skill = ''
            """,
            "DELETE FROM agents_app_rollup WHERE version = 0 AND skill <> ''",
        ),
    )
