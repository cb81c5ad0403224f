from django.db import migrations


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0001_initial"),)

    operations = (
        migrations.RunSQL(
            "INSERT INTO skills_app_store (id, revision, shared_stamp, epoch, retention_days) VALUES (1, 0, 0, 0, 30)",
            migrations.RunSQL.noop,
        ),
    )
