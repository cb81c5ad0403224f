import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0010_watches"),
    ]

    operations = [
        migrations.AddField(
            model_name="rollout",
            name="picked_less",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="rollout",
            name="picked_less_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="rollout",
            name="picks_read_until",
            field=models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
        ),
        migrations.CreateModel(
            name="Audience",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("versions", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ("called", models.BooleanField()),
                ("rollout", models.BigIntegerField(null=True)),
                ("percent", models.PositiveSmallIntegerField(null=True)),
                ("arm", models.TextField()),
                ("digests", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ("ceiling", models.BigIntegerField()),
                ("updated_at", models.DateTimeField()),
            ],
            options={
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(fields=["versions"], name="audience_by_version"),
                    models.Index(
                        condition=models.Q(("rollout__isnull", False)), fields=["rollout"], name="audience_by_rollout"
                    ),
                ],
            },
        ),
    ]
