from django.conf import settings
from django.db import migrations, models

ROLES = [(role.lower(), role) for role in ("Viewer", "Approver", "Editor", "Owner", "Admin")]


def own_id() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("skills_app", "0013_review")]

    operations = [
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
                ("user", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="roles_from_groups")),
                ("team", models.ForeignKey("skills_app.team", models.CASCADE, related_name="+")),
                ("groups", models.JSONField()),
                ("role_by_hand", models.CharField(blank=True, choices=ROLES, max_length=10)),
            ],
            {"constraints": [models.UniqueConstraint(fields=("user", "team"), name="one_role_from_groups_per_team")]},
        ),
    ]
