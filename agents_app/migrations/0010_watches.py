import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

CASCADE, PROTECT = django.db.models.deletion.CASCADE, django.db.models.deletion.PROTECT


class Migration(migrations.Migration):
    dependencies = (("agents_app", "0009_replays"), ("skills_app", "0005_version_releases"))

    operations = (
        migrations.CreateModel(
            name="Watch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("skill", models.OneToOneField(on_delete=CASCADE, related_name="watch", to="skills_app.skill")),
                ("version", models.ForeignKey(on_delete=PROTECT, related_name="+", to="skills_app.version")),
                ("earlier", models.ForeignKey(on_delete=PROTECT, related_name="+", to="skills_app.version")),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("skill", models.OneToOneField(on_delete=CASCADE, related_name="alert", to="skills_app.skill")),
                ("version", models.IntegerField()),
                ("error", models.TextField()),
                ("since", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                ("recovered_at", models.DateTimeField(null=True)),
                ("relapses", models.SmallIntegerField(default=0)),
            ],
        ),
    )
