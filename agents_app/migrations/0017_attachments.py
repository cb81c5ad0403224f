from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0016_team_traffic")]

    operations = [
        migrations.CreateModel(
            name="ResultReader",
            fields=[("agent", models.TextField(primary_key=True, serialize=False))],
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("call", models.UUIDField()),
                ("number", models.SmallIntegerField()),
                ("kind", models.TextField()),
                ("type", models.TextField()),
                ("name", models.TextField()),
                ("size", models.IntegerField()),
                ("playable", models.TextField()),
                ("digest", models.TextField()),
                ("private", models.BooleanField()),
                ("facts", models.TextField()),
                ("content", models.BinaryField()),
            ],
            options={
                "indexes": [
                    models.Index(fields=["digest"], name="attachment_by_digest"),
                    models.Index(condition=models.Q(("private", True)), fields=["call"], name="attachment_private"),
                ],
                "constraints": [models.UniqueConstraint(fields=("call", "number"), name="attachment_by_call")],
            },
        ),
    ]
