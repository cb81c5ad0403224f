import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0009_executable_files"),)

    operations = (
        migrations.AddField("webhook", "quiet_until", models.DateTimeField(default=django.utils.timezone.now)),
    )
