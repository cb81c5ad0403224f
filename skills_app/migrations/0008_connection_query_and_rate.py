from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0007_listening_since"),)

    operations = (
        migrations.AddField("connection", "rate_limit", models.PositiveIntegerField(null=True)),
        migrations.AddField("connection", "query_names", models.JSONField(default=list)),
    )
