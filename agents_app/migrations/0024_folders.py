import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import skills_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0023_usage"),
    ]

    operations = [
        migrations.CreateModel(
            name="Folder",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("marks", models.JSONField()),
                ("teams", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("commit", models.TextField(blank=True)),
                ("config_path", models.TextField()),
                ("sealed_config", models.TextField()),
                ("revision", models.PositiveIntegerField(default=0)),
                ("applied_by", models.TextField()),
                ("applied_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Managed",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.TextField()),
                ("name", models.TextField()),
                ("values", skills_app.models.fields.JSONText()),
                ("made", models.BooleanField(default=False)),
                ("source", models.TextField(blank=True)),
                ("release", skills_app.models.fields.JSONText(null=True)),
                ("content", skills_app.models.fields.JSONText(null=True)),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "folder",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="managed",
                        to="agents_app.folder",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["kind", "name"], name="managed_by_name")],
                "constraints": [
                    models.UniqueConstraint(fields=("folder", "kind", "name"), name="managed_once_by_a_folder")
                ],
            },
        ),
    ]
