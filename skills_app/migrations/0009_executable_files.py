from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0008_connection_query_and_rate"),)

    operations = (migrations.AddField("bundlefile", "executable", models.BooleanField(default=False)),)
