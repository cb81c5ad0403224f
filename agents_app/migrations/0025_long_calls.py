from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0024_folders")]

    operations = [
        migrations.CreateModel(
            name="LongCall",
            fields=[
                ("call", models.UUIDField(primary_key=True, serialize=False)),
                ("turn", models.UUIDField()),
                ("runner", models.IntegerField(null=True)),
                ("checkpoint", models.TextField()),
                ("checkpoints", models.IntegerField(db_default=0)),
                ("cancelling", models.BooleanField(db_default=False)),
                ("done", models.FloatField(null=True)),
                ("total", models.FloatField(null=True)),
                ("message", models.TextField(db_default="")),
                ("updated_at", models.DateTimeField()),
            ],
        ),
    ]
