import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import skills_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0011_audiences"),
        ("skills_app", "0006_new_events"),
    ]

    operations = [
        migrations.CreateModel(
            name="Improvement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("connection", models.TextField()),
                ("model", models.TextField()),
                ("status", models.TextField(default="running")),
                ("claimed_at", models.DateTimeField(null=True)),
                ("questions", models.IntegerField(default=0)),
                ("evidence", skills_app.models.fields.JSONText(null=True)),
                ("drafts", skills_app.models.fields.JSONText(null=True)),
                ("scores", skills_app.models.fields.JSONText(null=True)),
                ("outcome", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("author", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "baseline",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="skills_app.version"
                    ),
                ),
                (
                    "saved",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="skills_app.version",
                    ),
                ),
                (
                    "skill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="improvements", to="skills_app.skill"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ImprovementCase",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("held_out", models.BooleanField()),
                ("answers", skills_app.models.fields.JSONText(null=True)),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents_app.testcase"
                    ),
                ),
                (
                    "improvement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="agents_app.improvement"
                    ),
                ),
            ],
        ),
    ]
