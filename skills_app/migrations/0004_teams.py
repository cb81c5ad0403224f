"""Everything goes into the team `default`. A user's `role` is their role there, so nobody's rights change."""

from django.db import migrations, models

ROLES = [("viewer", "Viewer"), ("approver", "Approver"), ("editor", "Editor"), ("owner", "Owner"), ("admin", "Admin")]


def own_id() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


def team_field() -> models.ForeignKey:
    return models.ForeignKey(
        "skills_app.team", models.PROTECT, default="default", db_default="default", related_name="+"
    )


class Migration(migrations.Migration):
    dependencies = [("skills_app", "0003_new_columns")]

    operations = [
        migrations.AlterField("user", "role", models.CharField(blank=True, choices=ROLES, default="", max_length=10)),
        migrations.AlterField("group", "name", models.CharField(max_length=100)),
        migrations.AddField(
            "token", "role", models.CharField(blank=True, choices=ROLES, db_default="", default="", max_length=10)
        ),
        migrations.CreateModel(
            "Team",
            [
                ("name", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("require_review", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.RunSQL("INSERT INTO skills_app_team VALUES ('default', false, now())"),
        *(migrations.AddField(model, "team", team_field()) for model in ("webhook", "connection", "group", "skill")),
        migrations.AddConstraint("group", models.UniqueConstraint(fields=("team", "name"), name="one_group_per_name")),
        migrations.AddField(
            "token", "team", models.ForeignKey("skills_app.team", models.CASCADE, null=True, related_name="+")
        ),
        migrations.CreateModel(
            "Membership",
            [
                ("id", own_id()),
                ("role", models.CharField(choices=ROLES, max_length=10)),
                ("team", models.ForeignKey("skills_app.team", models.CASCADE, related_name="memberships")),
                ("user", models.ForeignKey("skills_app.user", models.CASCADE, related_name="memberships")),
            ],
            {
                "constraints": [
                    models.UniqueConstraint(fields=("team", "user"), name="one_role_per_team"),
                    models.CheckConstraint(condition=~models.Q(team="default"), name="default_role_is_on_the_user"),
                ]
            },
        ),
        migrations.CreateModel(
            "SignOnGroup",
            [
                ("id", own_id()),
                ("group", models.CharField(max_length=255)),
                ("team", models.ForeignKey("skills_app.team", models.CASCADE, related_name="+")),
                ("role", models.CharField(choices=ROLES, max_length=10)),
            ],
            {"constraints": [models.UniqueConstraint(fields=("group", "team"), name="one_role_per_group_and_team")]},
        ),
        migrations.CreateModel(
            "RoleFromGroups",
            [
                ("id", own_id()),
                ("user", models.ForeignKey("skills_app.user", models.CASCADE, related_name="roles_from_groups")),
                ("team", models.ForeignKey("skills_app.team", models.CASCADE, related_name="+")),
                ("groups", models.JSONField()),
                ("role_by_hand", models.CharField(blank=True, choices=ROLES, max_length=10)),
            ],
            {"constraints": [models.UniqueConstraint(fields=("user", "team"), name="one_role_from_groups_per_team")]},
        ),
    ]
