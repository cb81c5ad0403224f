from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("agents_app", "0012_improvements"),)

    operations = (
        migrations.CreateModel(
            "ConnectionRate",
            [("connection", models.TextField(primary_key=True, serialize=False)), ("calls", models.JSONField())],
        ),
    )
