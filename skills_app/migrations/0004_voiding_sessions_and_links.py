from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("skills_app", "0003_shared_session"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="deactivated_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="user",
            name="link_made_at",
            field=models.DateTimeField(null=True),
        ),
        # Or activating those who are deactivated now would bring their old sessions back.
        migrations.RunSQL(
            "UPDATE skills_app_user SET deactivated_at = now() WHERE NOT is_active", migrations.RunSQL.noop
        ),
    ]
