from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("skills_app", "0002_store_row")]

    operations = [migrations.AddField("connection", "shared_session", models.BooleanField(default=False))]
