from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0006_origin_file_values")]

    operations = [
        migrations.CreateModel(
            name="Memo",
            fields=[
                ("key", models.TextField(primary_key=True, serialize=False)),
                ("agent", models.TextField()),
                ("user", models.TextField()),
                ("sealed", models.TextField()),
                ("expires_at", models.DateTimeField(db_index=True)),
            ],
        ),
    ]
