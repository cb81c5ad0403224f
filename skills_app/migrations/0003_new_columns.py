"""New columns of the tables that 0.2.0 had. Its tokens get no limit and no expiry, and its groups no grant."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    dependencies = [("skills_app", "0002_store_row")]

    operations = [
        migrations.AddField("auditrecord", "team", models.TextField(db_default="", default="")),
        migrations.AddField("auditrecord", "approved_by", models.TextField(db_default="", default="")),
        migrations.AddField("bundlefile", "executable", models.BooleanField(default=False)),
        migrations.AddField("connection", "shared_session", models.BooleanField(default=False)),
        migrations.AddField("connection", "rate_limit", models.PositiveIntegerField(null=True)),
        migrations.AddField("connection", "query_names", models.JSONField(default=list)),
        migrations.AddField("connection", "command", models.TextField(blank=True)),
        migrations.AddField("connection", "cwd", models.TextField(blank=True)),
        migrations.AddField("connection", "env_names", models.JSONField(default=list)),
        migrations.AddField(
            "connection", "auth", models.CharField(db_default="shared", default="shared", max_length=10)
        ),
        migrations.AddField("group", "agents", ArrayField(models.TextField(), default=list)),
        migrations.AddField("skill", "group_agents", ArrayField(models.TextField(), default=list)),
        migrations.AddField("token", "expires_at", models.DateTimeField(null=True)),
        migrations.AddField("user", "deactivated_at", models.DateTimeField(null=True)),
        migrations.AddField("user", "link_made_at", models.DateTimeField(null=True)),
        migrations.AddField("version", "retired_at", models.DateTimeField(null=True)),
        migrations.AddField("version", "tried_at", models.DateTimeField(null=True)),
        migrations.AddField("webhook", "listening_since", models.DateTimeField(default=timezone.now)),
        migrations.AddField("webhook", "quiet_until", models.DateTimeField(default=timezone.now)),
    ]
