from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0011_teams"),)

    operations = (
        migrations.AddField("connection", "command", models.TextField(blank=True)),
        migrations.AddField("connection", "cwd", models.TextField(blank=True)),
        migrations.AddField("connection", "env_names", models.JSONField(default=list)),
    )
