from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("console", "0001_broker")]
    operations = [
        migrations.RunSQL("CREATE TABLE console_key_check (mark text PRIMARY KEY)", "DROP TABLE console_key_check")
    ]
