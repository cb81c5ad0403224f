import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import skills_app.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("skills_app", "0002_store_row"),
    ]

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64, unique=True)),
                ("data", skills_app.models.fields.JSONText(default=dict)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("fetched_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="CountedCall",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("status", models.TextField()),
                ("bucket", models.SmallIntegerField(null=True)),
                ("final", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="Handover",
            fields=[
                ("reference", models.TextField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_index=True)),
                ("agent", models.TextField()),
                ("user", models.TextField()),
                ("sealed", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("actor", models.TextField()),
                ("filename", models.TextField()),
                ("content", models.BinaryField()),
                ("options", skills_app.models.fields.JSONText()),
                ("status", models.TextField(default="previewed")),
                ("done", models.PositiveIntegerField(default=0)),
                ("total", models.PositiveIntegerField(default=0)),
                ("report", skills_app.models.fields.JSONText(null=True)),
                ("problem", skills_app.models.fields.JSONText(null=True)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="RateWindow",
            fields=[
                ("agent", models.TextField(primary_key=True, serialize=False)),
                ("started_at", models.DateTimeField()),
                ("calls", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="RollupHorizon",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("call_id", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="TestCase",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("agent", models.TextField()),
                ("message", models.TextField()),
                ("skill", models.TextField(blank=True, db_index=True)),
                ("arguments", skills_app.models.fields.JSONText(null=True)),
                ("user", models.TextField(blank=True)),
                ("call_id", models.UUIDField(null=True)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("author", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Upstream",
            fields=[
                (
                    "connection",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="skills_app.connection",
                    ),
                ),
                ("checked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("problem", skills_app.models.fields.JSONText(null=True)),
                ("tools", skills_app.models.fields.JSONText(null=True)),
                ("missing", skills_app.models.fields.JSONText(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="AgentKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("prefix", models.CharField(max_length=16)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="keys", to="agents_app.agent"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ArgumentMistake",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("skill", models.TextField()),
                ("version", models.IntegerField()),
                ("parameter", models.TextField()),
                ("rejected", models.BigIntegerField()),
                ("needs_input", models.BigIntegerField()),
                ("repaired", models.BigIntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("skill", "version", "parameter"), name="one_mistake_count")
                ],
            },
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
                ("agent", models.TextField()),
                ("skill", models.TextField()),
                ("version", models.IntegerField(null=True)),
                ("arm", models.TextField(db_default="")),
                ("is_action", models.BooleanField(db_default=False)),
                ("channel", models.TextField(db_default="rest")),
                ("user", models.TextField(db_default="")),
                ("conversation", models.TextField(db_default="")),
                ("message", models.TextField(db_default="")),
                ("tool_call_id", models.TextField(null=True)),
                ("parent", models.UUIDField(null=True)),
                ("step", models.SmallIntegerField(null=True)),
                ("raw_arguments", models.TextField(db_default="")),
                ("arguments", models.TextField(null=True)),
                ("precheck", skills_app.models.fields.JSONText(null=True)),
                ("status", models.TextField()),
                ("error_code", models.TextField(db_default="")),
                ("error", skills_app.models.fields.JSONText(null=True)),
                ("fault", models.BooleanField(db_default=False)),
                ("raw_result", models.TextField(null=True)),
                ("result", models.TextField(null=True)),
                ("truncated", models.BooleanField(db_default=False)),
                ("notes", skills_app.models.fields.JSONText(null=True)),
                ("duration_ms", models.FloatField(null=True)),
                ("deadline", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("confirmation", skills_app.models.fields.JSONText(null=True)),
                ("decided_by", models.TextField(db_default="")),
                ("key", models.TextField(null=True)),
                ("fingerprint", models.TextField(null=True)),
                ("sealed", models.TextField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["skill", "id"], name="call_by_skill"),
                    models.Index(fields=["agent", "id"], name="call_by_agent"),
                    models.Index(
                        condition=models.Q(("user", ""), _negated=True), fields=["user", "id"], name="call_by_user"
                    ),
                    models.Index(
                        condition=models.Q(("conversation", ""), _negated=True),
                        fields=["conversation", "skill", "id"],
                        name="call_by_conversation",
                    ),
                    models.Index(
                        condition=models.Q(("status", "ok"), _negated=True),
                        fields=["status", "id"],
                        name="call_by_status",
                    ),
                    models.Index(
                        condition=models.Q(("parent__isnull", False)), fields=["parent"], name="call_by_parent"
                    ),
                    models.Index(
                        condition=models.Q(models.Q(("arm", ""), _negated=True), ("finished_at__isnull", False)),
                        fields=["skill", "finished_at"],
                        name="call_in_rollout",
                    ),
                    models.Index(
                        condition=models.Q(("status", "ok"), models.Q(("message", ""), _negated=True)),
                        fields=["agent", "id"],
                        name="call_to_learn_from",
                    ),
                    models.Index(condition=models.Q(("sealed__isnull", False)), fields=["id"], name="call_sealed"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("key__isnull", False)), fields=("key",), name="call_by_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("connection", models.TextField(blank=True)),
                ("model", models.TextField(blank=True)),
                ("status", models.TextField(default="running")),
                ("verdict", models.TextField(blank=True)),
                ("summary", skills_app.models.fields.JSONText(null=True)),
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
                        on_delete=django.db.models.deletion.PROTECT, related_name="evaluations", to="skills_app.skill"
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
        migrations.CreateModel(
            name="Rollout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("percent", models.PositiveSmallIntegerField()),
                (
                    "agents",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
                (
                    "users",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
                ("guard", models.BooleanField(default=True)),
                ("ramp", models.JSONField(null=True)),
                ("overridden", models.BooleanField(default=False)),
                ("watch", models.JSONField(default=dict)),
                ("watched_until", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("percent_since", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "skill",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rollout", to="skills_app.skill"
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
        migrations.CreateModel(
            name="Rollup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("skill", models.TextField()),
                ("version", models.IntegerField()),
                ("seconds", models.SmallIntegerField()),
                ("start", models.DateTimeField()),
                ("ok", models.IntegerField()),
                ("rejected", models.IntegerField()),
                ("needs_input", models.IntegerField()),
                ("declined", models.IntegerField()),
                ("failed", models.IntegerField()),
                ("unknown", models.IntegerField()),
                ("repaired", models.IntegerField()),
                ("latency", django.contrib.postgres.fields.ArrayField(base_field=models.IntegerField(), size=None)),
            ],
            options={
                "indexes": [models.Index(fields=["start"], name="rollup_by_start")],
                "constraints": [
                    models.UniqueConstraint(fields=("skill", "seconds", "start", "version"), name="one_rollup")
                ],
            },
        ),
        migrations.CreateModel(
            name="TemporarySkill",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("agent", models.TextField()),
                ("conversation", models.TextField()),
                ("name", models.TextField()),
                ("data", skills_app.models.fields.JSONText()),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("stamp", models.BigIntegerField(db_index=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("agent", "conversation", "name"), name="one_temporary_skill_per_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Origin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("connection", models.TextField(blank=True)),
                ("original", models.TextField()),
                ("digests", models.JSONField()),
                ("offered", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "skill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="origins", to="skills_app.skill"
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="skills_app.version",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("offered", True)), fields=["skill"], name="origin_offered")
                ],
            },
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("expected", models.TextField(blank=True)),
                ("expected_arguments", skills_app.models.fields.JSONText(null=True)),
                ("claimed_at", models.DateTimeField(null=True)),
                ("outcome", models.TextField(blank=True)),
                ("baseline", skills_app.models.fields.JSONText(null=True)),
                ("candidate", skills_app.models.fields.JSONText(null=True)),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="trials", to="agents_app.testcase"
                    ),
                ),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="trials", to="agents_app.evaluation"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("outcome", "")), fields=["evaluation", "id"], name="trial_pending")
                ],
            },
        ),
    ]
