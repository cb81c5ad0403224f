from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0007_listening_since"),)

    operations = (migrations.AddField("bundlefile", "executable", models.BooleanField(default=False)),)
