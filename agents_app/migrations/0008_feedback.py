from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0007_memos"),
    ]

    operations = [
        migrations.AddField(model_name="call", name="feedback_good", field=models.BooleanField(null=True)),
        migrations.AddField(model_name="call", name="feedback_note", field=models.TextField(db_default="")),
        migrations.AddField(model_name="call", name="complained_at", field=models.DateTimeField(null=True)),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("complained_at__isnull", False)),
                fields=["skill", "complained_at"],
                name="call_by_complaint",
            ),
        ),
    ]
