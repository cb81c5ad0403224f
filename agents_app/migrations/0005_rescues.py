from django.db import migrations, models

import skills_app.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0004_erasures_and_trials"),
    ]

    operations = [
        migrations.CreateModel(
            name="Pair",
            fields=[
                ("call", models.UUIDField(primary_key=True, serialize=False)),
                ("skill", models.TextField()),
                ("version", models.IntegerField()),
                ("kind", models.TextField()),
                ("live_ok", models.BooleanField()),
                ("candidate_ok", models.BooleanField()),
                ("at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="call",
            name="attempt_of",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="call",
            name="context_keys",
            field=skills_app.models.fields.JSONText(null=True),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("attempt_of__isnull", False)), fields=["attempt_of"], name="call_by_first_attempt"
            ),
        ),
        migrations.AddIndex(
            model_name="pair",
            index=models.Index(fields=["skill", "at"], name="pair_by_skill"),
        ),
    ]
