"""Everything goes into the team `default`. A user's `role` is their role there, so nobody's rights change."""

from django.db import migrations, models

ROLES = [("viewer", "Viewer"), ("approver", "Approver"), ("editor", "Editor"), ("owner", "Owner"), ("admin", "Admin")]


def team_field() -> models.ForeignKey:
    return models.ForeignKey(
        "skills_app.team", models.PROTECT, default="default", db_default="default", related_name="+"
    )


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0010_quiet_until"),)

    operations = (
        migrations.CreateModel(
            "Team",
            [
                ("name", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("require_review", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.RunSQL("INSERT INTO skills_app_team VALUES ('default', false, now())", migrations.RunSQL.noop),
        migrations.CreateModel(
            "Membership",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.CharField(choices=ROLES, max_length=10)),
                ("team", models.ForeignKey("skills_app.team", models.CASCADE, related_name="memberships")),
                ("user", models.ForeignKey("skills_app.user", models.CASCADE, related_name="memberships")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("team", "user"), name="one_role_per_team"),
                    models.CheckConstraint(condition=~models.Q(team="default"), name="default_role_is_on_the_user"),
                ]
            },
        ),
        migrations.AlterField("user", "role", models.CharField(blank=True, choices=ROLES, default="", max_length=10)),
        *(migrations.AddField(model, "team", team_field()) for model in ("skill", "connection", "webhook", "group")),
        migrations.AlterField("group", "name", models.CharField(max_length=100)),
        migrations.AddConstraint("group", models.UniqueConstraint(fields=("team", "name"), name="one_group_per_name")),
        migrations.AddField("auditrecord", "team", models.TextField(db_default="", default="")),
        migrations.RunSQL(
            """
            UPDATE skills_app_auditrecord SET team = 'default'
            WHERE split_part(action, '.', 1) IN ('agent', 'key', 'connection', 'webhook', 'group', 'case')
            """,
            migrations.RunSQL.noop,
        ),
    )
