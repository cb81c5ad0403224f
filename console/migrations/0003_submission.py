from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    dependencies = [("console", "0002_key_check")]
    operations = [
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("fingerprint", models.TextField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_default=Now(), db_index=True)),
                ("finished", models.BooleanField(default=False)),
                ("sealed_answer", models.TextField(default="")),
            ],
        )
    ]
