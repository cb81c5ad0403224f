"""The call log's new columns. Adding them rewrites no row: a payload without a form reads as it was stored."""

from django.db import migrations, models

from agents_app.models.payloads import Precheck, RawText
from skills_app.models.fields import JSONText

# The sweeper left no duration on the calls that it gave up on. `status <> 'ok'` lets Postgres use `call_by_status`.
MARK_PRESUMED = """
    UPDATE agents_app_call SET presumed = true
    WHERE status IN ('failed', 'unknown') AND status <> 'ok' AND duration_ms IS NULL
"""


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0002_totals")]

    operations = [
        migrations.AlterField("call", "raw_arguments", RawText(db_default="")),
        migrations.AlterField("call", "raw_result", RawText(null=True)),
        migrations.AlterField("call", "precheck", Precheck(null=True)),
        migrations.AddField("call", "disputed", models.BooleanField(db_default=False)),
        migrations.AddField("call", "finding", JSONText(null=True)),
        migrations.AddField("call", "late_answer", JSONText(null=True)),
        migrations.AddField("call", "likeness", models.TextField(null=True)),
        migrations.AddField("call", "open_until", models.DateTimeField(null=True)),
        migrations.AddField("call", "operator", models.TextField(db_default="")),
        migrations.AddField("call", "presumed", models.BooleanField(db_default=False)),
        migrations.AddField("call", "attempt_of", models.UUIDField(null=True)),
        migrations.AddField("call", "context_keys", JSONText(null=True)),
        migrations.AddField("call", "feedback_good", models.BooleanField(null=True)),
        migrations.AddField("call", "feedback_note", models.TextField(db_default="")),
        migrations.AddField("call", "complained_at", models.DateTimeField(null=True)),
        migrations.AddField("call", "verified", models.BooleanField(db_default=False)),
        migrations.AddField("call", "raw_arguments_form", models.SmallIntegerField(null=True)),
        migrations.AddField("call", "raw_result_form", models.SmallIntegerField(null=True)),
        migrations.AddField("call", "trace_id", models.UUIDField(null=True)),
        migrations.AddField("call", "tokens_in", models.IntegerField(null=True)),
        migrations.AddField("call", "tokens_out", models.IntegerField(null=True)),
        migrations.RunSQL(MARK_PRESUMED),
    ]
