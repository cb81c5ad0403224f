import django.db.models.deletion
from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

ROLES = [("viewer", "Viewer"), ("approver", "Approver"), ("editor", "Editor"), ("owner", "Owner"), ("admin", "Admin")]


class Migration(migrations.Migration):
    """Existing tokens get no limit and no expiry, and existing groups no grant."""

    dependencies = (("skills_app", "0014_sign_on_groups"),)

    operations = (
        migrations.AddField("token", "expires_at", models.DateTimeField(null=True)),
        migrations.AddField(
            "token", "role", models.CharField(blank=True, choices=ROLES, db_default="", default="", max_length=10)
        ),
        migrations.AddField(
            "token",
            "team",
            models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="skills_app.team"
            ),
        ),
        migrations.AddField("group", "agents", ArrayField(models.TextField(), default=list)),
        migrations.AddField("skill", "group_agents", ArrayField(models.TextField(), default=list)),
    )
