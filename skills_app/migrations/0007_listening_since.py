import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("skills_app", "0006_new_events"),)

    operations = (
        migrations.AddField("webhook", "listening_since", models.DateTimeField(default=django.utils.timezone.now)),
    )
