from django.db import migrations, models


def team_field() -> models.ForeignKey:
    return models.ForeignKey(
        "skills_app.team", models.PROTECT, default="default", db_default="default", related_name="+"
    )


class Migration(migrations.Migration):
    dependencies = (("agents_app", "0013_connection_rates"), ("skills_app", "0011_teams"))

    operations = tuple(migrations.AddField(model, "team", team_field()) for model in ("agent", "import"))
