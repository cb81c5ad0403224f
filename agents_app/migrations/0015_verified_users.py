from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0014_teams")]

    operations = [migrations.AddField("call", "verified", models.BooleanField(db_default=False))]
