from django.db import migrations, models

import skills_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0002_totals"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="disputed",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="call",
            name="finding",
            field=skills_app.models.fields.JSONText(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="late_answer",
            field=skills_app.models.fields.JSONText(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="likeness",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="open_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="operator",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="call",
            name="presumed",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(condition=models.Q(("disputed", True)), fields=["id"], name="call_disputed"),
        ),
        # The sweeper left no duration on the calls that it gave up on.
        migrations.RunSQL(
            "UPDATE agents_app_call SET presumed = true"
            " WHERE status IN ('failed', 'unknown') AND status <> 'ok' AND duration_ms IS NULL",
            migrations.RunSQL.noop,
        ),
    ]
