from django.conf import settings
from django.db import migrations, models


def own_id() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [
        ("agents_app", "0018_change_requests"),
        ("oauth2_provider", "0022_refreshtoken_token_family_index"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            "SignIn",
            [
                ("id", own_id()),
                ("user", models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="sign_ins")),
                ("agent", models.ForeignKey("agents_app.agent", models.CASCADE, related_name="sign_ins")),
                ("client", models.ForeignKey("oauth2_provider.application", models.CASCADE, related_name="sign_ins")),
                ("redirect_uri", models.TextField()),
                ("token_family", models.UUIDField(unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("refreshed_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            "NewClientCount",
            [
                ("id", own_id()),
                ("address", models.TextField()),
                ("minute", models.DateTimeField()),
                ("count", models.IntegerField(default=0)),
            ],
            {
                "constraints": [
                    models.UniqueConstraint(fields=("address", "minute"), name="one_client_count_per_minute")
                ]
            },
        ),
    ]
