from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0026_user_grants"),
    ]

    operations = [
        migrations.AddField(
            model_name="changerequest",
            name="author_limits",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="improvement",
            name="author_limits",
            field=models.JSONField(db_default={}, default=dict),
        ),
    ]
