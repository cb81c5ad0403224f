import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0003_call_lifecycle"),
    ]

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("digest", models.TextField()),
                ("agent", models.TextField(blank=True)),
                (
                    "calls_without_user",
                    django.contrib.postgres.fields.ArrayField(base_field=models.UUIDField(), default=list, size=None),
                ),
            ],
        ),
        migrations.AddField(
            model_name="trial",
            name="agent",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="trial",
            name="call_id",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="trial",
            name="message",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="trial",
            name="user",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AlterField(
            model_name="trial",
            name="case",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="trials", to="agents_app.testcase"
            ),
        ),
        migrations.RunSQL(
            """
            UPDATE agents_app_trial
            SET agent = stored.agent, message = stored.message, "user" = stored."user", call_id = stored.call_id
            FROM agents_app_testcase AS stored WHERE stored.id = case_id
            """,
            migrations.RunSQL.noop,
        ),
    ]
