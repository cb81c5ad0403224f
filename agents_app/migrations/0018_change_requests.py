import django.contrib.postgres.fields
import django.utils.timezone
from django.db import migrations, models

import skills_app.models.fields


class Migration(migrations.Migration):
    dependencies = (("agents_app", "0017_attachments"),)

    operations = (
        migrations.CreateModel(
            name="ChangeRequest",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("status", models.CharField(default="waiting", max_length=10)),
                ("author", models.TextField()),
                ("author_kind", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("teams", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("change_set", models.TextField()),
                ("effects", skills_app.models.fields.JSONText()),
                ("subjects", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("closed_by", models.TextField(blank=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("note", models.TextField(blank=True)),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(status="waiting"), fields=["id"], name="waiting_change_requests")
                ],
            },
        ),
    )
