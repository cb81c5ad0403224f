"""The tables that 0.2.0 did not have."""

import uuid

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import migrations, models
from django.utils import timezone

from skills_app.models.fields import JSONText


def own_id() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0006_new_columns"),
        ("oauth2_provider", "0022_refreshtoken_token_family_index"),
    ]

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("at", models.DateTimeField(default=timezone.now)),
                ("digest", models.TextField()),
                ("key_mark", models.TextField()),
                ("agent", models.TextField(blank=True)),
                ("calls_without_user", ArrayField(models.UUIDField(), default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Pair",
            fields=[
                ("call", models.UUIDField(primary_key=True, serialize=False)),
                ("skill", models.TextField()),
                ("version", models.IntegerField()),
                ("kind", models.TextField()),
                ("live_ok", models.BooleanField()),
                ("candidate_ok", models.BooleanField()),
                ("at", models.DateTimeField()),
            ],
            options={
                "indexes": [models.Index(fields=["skill", "at"], name="pair_by_skill")],
            },
        ),
        migrations.CreateModel(
            name="Memo",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("agent", models.TextField()),
                ("user", models.TextField()),
                ("sealed", models.TextField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Replay",
            fields=[
                ("id", own_id()),
                ("verdict", models.TextField(blank=True)),
                ("counts", JSONText(default=dict)),
                ("reasons", JSONText(default=dict)),
                ("claimed_until", models.DateTimeField(null=True)),
                ("spent_s", models.FloatField(default=0)),
                ("author", models.TextField()),
                ("created_at", models.DateTimeField(default=timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("baseline", models.ForeignKey("skills_app.version", models.PROTECT, null=True, related_name="+")),
                ("skill", models.ForeignKey("skills_app.skill", models.PROTECT, related_name="replays")),
                ("version", models.ForeignKey("skills_app.version", models.PROTECT, related_name="+")),
            ],
        ),
        migrations.CreateModel(
            name="ReplayedCall",
            fields=[
                ("id", own_id()),
                ("outcome", models.TextField(blank=True)),
                ("reason", models.TextField(blank=True)),
                ("live", JSONText(null=True)),
                ("candidate", JSONText(null=True)),
                ("differences", JSONText(null=True)),
                (
                    "call",
                    models.ForeignKey(
                        "agents_app.call", models.CASCADE, db_constraint=False, null=True, related_name="+"
                    ),
                ),
                ("case", models.ForeignKey("agents_app.testcase", models.CASCADE, null=True, related_name="+")),
                ("replay", models.ForeignKey("agents_app.replay", models.CASCADE, related_name="calls")),
            ],
        ),
        migrations.CreateModel(
            name="Watch",
            fields=[
                ("id", own_id()),
                ("skill", models.OneToOneField("skills_app.skill", models.CASCADE, related_name="watch")),
                ("version", models.ForeignKey("skills_app.version", models.PROTECT, related_name="+")),
                ("earlier", models.ForeignKey("skills_app.version", models.PROTECT, related_name="+")),
                ("started_at", models.DateTimeField(default=timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", own_id()),
                ("skill", models.OneToOneField("skills_app.skill", models.CASCADE, related_name="alert")),
                ("version", models.IntegerField()),
                ("error", models.TextField()),
                ("since", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                ("recovered_at", models.DateTimeField(null=True)),
                ("relapses", models.SmallIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Audience",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("versions", ArrayField(models.BigIntegerField())),
                ("called", models.BooleanField()),
                ("rollout", models.BigIntegerField(null=True)),
                ("percent", models.PositiveSmallIntegerField(null=True)),
                ("arm", models.TextField()),
                ("digests", ArrayField(models.BigIntegerField())),
                ("ceiling", models.BigIntegerField()),
                ("updated_at", models.DateTimeField()),
            ],
            options={
                "indexes": [
                    GinIndex(fields=["versions"], name="audience_by_version"),
                    models.Index(
                        condition=models.Q(("rollout__isnull", False)), fields=["rollout"], name="audience_by_rollout"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Improvement",
            fields=[
                ("id", own_id()),
                ("connection", models.TextField()),
                ("model", models.TextField()),
                ("status", models.TextField(default="running")),
                ("claimed_at", models.DateTimeField(null=True)),
                ("questions", models.IntegerField(default=0)),
                ("evidence", JSONText(null=True)),
                ("drafts", JSONText(null=True)),
                ("scores", JSONText(null=True)),
                ("outcome", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("author", models.TextField()),
                ("created_at", models.DateTimeField(default=timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("baseline", models.ForeignKey("skills_app.version", models.PROTECT, related_name="+")),
                ("saved", models.ForeignKey("skills_app.version", models.PROTECT, null=True, related_name="+")),
                ("skill", models.ForeignKey("skills_app.skill", models.PROTECT, related_name="improvements")),
                ("author_limits", models.JSONField(db_default={}, default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="ImprovementCase",
            fields=[
                ("id", own_id()),
                ("held_out", models.BooleanField()),
                ("answers", JSONText(null=True)),
                ("case", models.ForeignKey("agents_app.testcase", models.CASCADE, related_name="+")),
                ("improvement", models.ForeignKey("agents_app.improvement", models.CASCADE, related_name="cases")),
            ],
        ),
        migrations.CreateModel(
            name="ConnectionRate",
            fields=[
                ("connection", models.TextField(primary_key=True, serialize=False)),
                ("calls", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="ResultReader",
            fields=[
                ("agent", models.TextField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", own_id()),
                ("call", models.UUIDField()),
                ("number", models.SmallIntegerField()),
                ("kind", models.TextField()),
                ("type", models.TextField()),
                ("name", models.TextField()),
                ("size", models.IntegerField()),
                ("playable", models.TextField()),
                ("digest", models.TextField()),
                ("private", models.BooleanField()),
                ("facts", models.TextField()),
                ("content", models.BinaryField()),
            ],
            options={
                "indexes": [
                    models.Index(fields=["digest"], name="attachment_by_digest"),
                    models.Index(condition=models.Q(("private", True)), fields=["call"], name="attachment_private"),
                ],
                "constraints": [models.UniqueConstraint(fields=("call", "number"), name="attachment_by_call")],
            },
        ),
        migrations.CreateModel(
            name="SignIn",
            fields=[
                ("id", own_id()),
                ("user", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="sign_ins")),
                ("agent", models.ForeignKey("agents_app.agent", models.CASCADE, related_name="sign_ins")),
                (
                    "client",
                    models.ForeignKey("oauth2_provider.application", models.CASCADE, related_name="sign_ins"),
                ),
                ("redirect_uri", models.TextField()),
                ("token_family", models.UUIDField(unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("refreshed_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="NewClientCount",
            fields=[
                ("id", own_id()),
                ("address", models.TextField()),
                ("minute", models.DateTimeField()),
                ("count", models.IntegerField(default=0)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("address", "minute"), name="one_client_count_per_minute")
                ],
            },
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                ("id", own_id()),
                ("agent", models.TextField()),
                ("skill", models.TextField()),
                ("purpose", models.TextField()),
                ("seconds", models.IntegerField()),
                ("start", models.DateTimeField()),
                ("ok", models.BigIntegerField(db_default=0)),
                ("rejected", models.BigIntegerField(db_default=0)),
                ("needs_input", models.BigIntegerField(db_default=0)),
                ("declined", models.BigIntegerField(db_default=0)),
                ("failed", models.BigIntegerField(db_default=0)),
                ("unknown", models.BigIntegerField(db_default=0)),
                ("duration_us", models.BigIntegerField(db_default=0)),
                ("tokens_in", models.BigIntegerField(db_default=0)),
                ("tokens_out", models.BigIntegerField(db_default=0)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("seconds", "start", "agent", "skill", "purpose"), name="one_usage")
                ],
            },
        ),
        migrations.CreateModel(
            name="Folder",
            fields=[
                ("id", own_id()),
                ("name", models.TextField()),
                ("marks", models.JSONField()),
                ("teams", ArrayField(models.TextField())),
                ("commit", models.TextField(blank=True)),
                ("config_path", models.TextField()),
                ("sealed_config", models.TextField()),
                ("revision", models.PositiveIntegerField(default=0)),
                ("applied_by", models.TextField()),
                ("applied_at", models.DateTimeField(default=timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Managed",
            fields=[
                ("id", own_id()),
                ("kind", models.TextField()),
                ("name", models.TextField()),
                ("values", JSONText()),
                ("made", models.BooleanField(default=False)),
                ("source", models.TextField(blank=True)),
                ("release", JSONText(null=True)),
                ("content", JSONText(null=True)),
                ("changed_at", models.DateTimeField(default=timezone.now)),
                (
                    "folder",
                    models.ForeignKey("agents_app.folder", models.CASCADE, db_index=False, related_name="managed"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["kind", "name"], name="managed_by_name")],
                "constraints": [
                    models.UniqueConstraint(fields=("folder", "kind", "name"), name="managed_once_by_a_folder")
                ],
            },
        ),
        migrations.CreateModel(
            name="LongCall",
            fields=[
                ("call", models.UUIDField(primary_key=True, serialize=False)),
                ("turn", models.UUIDField()),
                ("runner", models.IntegerField(null=True)),
                ("checkpoint", models.TextField()),
                ("checkpoints", models.IntegerField(db_default=0)),
                ("cancelling", models.BooleanField(db_default=False)),
                ("done", models.FloatField(null=True)),
                ("total", models.FloatField(null=True)),
                ("message", models.TextField(db_default="")),
                ("updated_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="UserGrant",
            fields=[
                ("id", own_id()),
                ("end_user", models.TextField(db_index=True)),
                ("terms", models.TextField()),
                ("sealed", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("key", models.TextField(unique=True)),
                ("agent", models.ForeignKey("agents_app.agent", models.CASCADE, null=True, related_name="+")),
                ("connection", models.ForeignKey("skills_app.connection", models.CASCADE, related_name="%(class)ss")),
                ("user", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")),
            ],
        ),
        migrations.CreateModel(
            name="GrantLink",
            fields=[
                ("id", own_id()),
                ("end_user", models.TextField(db_index=True)),
                ("terms", models.TextField()),
                ("sealed", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("key", models.TextField()),
                ("digest", models.TextField(unique=True)),
                ("state", models.TextField(blank=True, db_index=True)),
                ("browser", models.TextField(blank=True)),
                ("expires_at", models.DateTimeField()),
                ("agent", models.ForeignKey("agents_app.agent", models.CASCADE, null=True, related_name="+")),
                ("connection", models.ForeignKey("skills_app.connection", models.CASCADE, related_name="%(class)ss")),
                ("user", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(condition=models.Q(("state", "")), fields=("key",), name="one_unused_link")
                ],
            },
        ),
        migrations.CreateModel(
            name="ChangeRequest",
            fields=[
                ("id", own_id()),
                ("status", models.CharField(default="waiting", max_length=10)),
                ("author", models.TextField()),
                ("author_kind", models.TextField()),
                ("created_at", models.DateTimeField(default=timezone.now)),
                ("teams", ArrayField(models.TextField())),
                ("change_set", models.TextField()),
                ("effects", JSONText()),
                ("subjects", ArrayField(models.TextField())),
                ("closed_by", models.TextField(blank=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("note", models.TextField(blank=True)),
                ("author_limits", models.JSONField(db_default={}, default=dict)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "waiting")), fields=["id"], name="waiting_change_requests"
                    )
                ],
            },
        ),
        migrations.AddField(
            "evaluation",
            "replay",
            models.ForeignKey("agents_app.replay", models.PROTECT, null=True, related_name="evaluations"),
        ),
    ]
