"""Idempotency keys move to a table of their own, since no index spans the log's partitions."""

from django.db import migrations, models

MOVE_KEYS = """
    INSERT INTO agents_app_callkey (key, fingerprint, call)
    SELECT key::uuid, fingerprint::uuid, id FROM agents_app_call WHERE key IS NOT NULL ORDER BY 1
"""


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0003_call_columns")]

    operations = [
        migrations.CreateModel(
            name="CallKey",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                ("fingerprint", models.UUIDField()),
                ("call", models.UUIDField()),
            ],
        ),
        migrations.RunSQL(MOVE_KEYS),
        migrations.AddIndex("callkey", models.Index(fields=["call"], name="key_by_call")),
        migrations.RemoveConstraint("call", "call_by_key"),
        migrations.RemoveField("call", "key"),
        migrations.RemoveField("call", "fingerprint"),
    ]
