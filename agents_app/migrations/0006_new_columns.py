"""New columns of the tables that 0.2.0 had, other than the call log."""

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models
from django.db.models.functions import Now

from skills_app.models.fields import JSONText


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0005_partitioned_log"), ("skills_app", "0004_teams")]

    operations = [
        migrations.AddField("trial", "agent", models.TextField(default="")),
        migrations.AddField("trial", "call_id", models.UUIDField(null=True)),
        migrations.AddField("trial", "message", models.TextField(default="")),
        migrations.AddField("trial", "user", models.TextField(blank=True, default="")),
        migrations.AlterField(
            "trial", "case", models.ForeignKey("agents_app.testcase", models.SET_NULL, null=True, related_name="trials")
        ),
        migrations.AddField("origin", "file_values", JSONText(default=dict)),
        migrations.AddField("rollout", "picked_less", models.BooleanField(db_default=False)),
        migrations.AddField("rollout", "picked_less_at", models.DateTimeField(null=True)),
        migrations.AddField("rollout", "picks_read_until", models.DateTimeField(db_default=Now())),
        migrations.AddField(
            "agent",
            "team",
            models.ForeignKey(
                "skills_app.team", models.PROTECT, db_default="default", default="default", related_name="+"
            ),
        ),
        migrations.AddField(
            "import",
            "team",
            models.ForeignKey(
                "skills_app.team", models.PROTECT, db_default="default", default="default", related_name="+"
            ),
        ),
        migrations.AddField("countedcall", "teams", models.TextField(db_default="default default")),
        migrations.AddField("countedcall", "used", ArrayField(models.BigIntegerField(), null=True)),
    ]
