import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import skills_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0008_feedback"),
        ("skills_app", "0006_new_events"),
    ]

    operations = [
        migrations.CreateModel(
            name="Replay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("verdict", models.TextField(blank=True)),
                ("counts", skills_app.models.fields.JSONText(default=dict)),
                ("reasons", skills_app.models.fields.JSONText(default=dict)),
                ("claimed_until", models.DateTimeField(null=True)),
                ("spent_s", models.FloatField(default=0)),
                ("author", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "baseline",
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
                        on_delete=django.db.models.deletion.PROTECT, related_name="replays", to="skills_app.skill"
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="skills_app.version"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="evaluation",
            name="replay",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="evaluations",
                to="agents_app.replay",
            ),
        ),
        migrations.CreateModel(
            name="ReplayedCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("outcome", models.TextField(blank=True)),
                ("reason", models.TextField(blank=True)),
                ("live", skills_app.models.fields.JSONText(null=True)),
                ("candidate", skills_app.models.fields.JSONText(null=True)),
                ("differences", skills_app.models.fields.JSONText(null=True)),
                (
                    "call",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="agents_app.call",
                    ),
                ),
                (
                    "case",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="agents_app.testcase",
                    ),
                ),
                (
                    "replay",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="calls", to="agents_app.replay"
                    ),
                ),
            ],
        ),
    ]
