import django.contrib.postgres.fields
from django.db import migrations, models

SUM_THE_HOURS = """
    INSERT INTO agents_app_total
        (skill, version, ok, rejected, needs_input, declined, failed, unknown, repaired, latency)
    SELECT skill, version,
        sum(ok), sum(rejected), sum(needs_input), sum(declined), sum(failed), sum(unknown), sum(repaired),
        ARRAY(
            SELECT sum(calls) FROM agents_app_rollup AS hour, unnest(hour.latency) WITH ORDINALITY AS bucket (calls, n)
            WHERE (hour.skill, hour.seconds, hour.version) = (rollup.skill, 3600, rollup.version) GROUP BY n ORDER BY n
        )
    FROM agents_app_rollup AS rollup WHERE seconds = 3600 GROUP BY skill, version
"""


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Total",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("skill", models.TextField()),
                ("version", models.IntegerField()),
                ("ok", models.BigIntegerField()),
                ("rejected", models.BigIntegerField()),
                ("needs_input", models.BigIntegerField()),
                ("declined", models.BigIntegerField()),
                ("failed", models.BigIntegerField()),
                ("unknown", models.BigIntegerField()),
                ("repaired", models.BigIntegerField()),
                ("latency", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("skill", "version"), name="one_total")],
            },
        ),
        migrations.RunSQL(SUM_THE_HOURS, migrations.RunSQL.noop),
    ]
