from typing import Any

from django.db import migrations

import skills_app.models.fields


def drop_as_admin(apps: Any, schema_editor: Any) -> None:
    """An import's options no longer say whether its person is an admin. The policy is asked when it runs."""
    for job in apps.get_model("agents_app", "Import").objects.only("options"):
        job.options.pop("as_admin", None)
        job.save(update_fields=["options"])


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0005_rescues"),
    ]

    operations = [
        migrations.AddField(
            model_name="origin",
            name="file_values",
            field=skills_app.models.fields.JSONText(default=dict),
        ),
        migrations.RunPython(drop_as_admin, migrations.RunPython.noop),
    ]
