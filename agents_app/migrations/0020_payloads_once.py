from django.db import migrations, models

from agents_app.models.payloads import Precheck, RawText


class Migration(migrations.Migration):
    """No row is rewritten: one without a form reads as it was stored."""

    dependencies = [("agents_app", "0019_sign_ins")]

    operations = [
        migrations.AlterField("call", "raw_arguments", RawText(db_default="")),
        migrations.AlterField("call", "raw_result", RawText(null=True)),
        migrations.AlterField("call", "precheck", Precheck(null=True)),
        migrations.AddField("call", "raw_arguments_form", models.SmallIntegerField(null=True)),
        migrations.AddField("call", "raw_result_form", models.SmallIntegerField(null=True)),
        migrations.AddField("call", "trace_id", models.UUIDField(null=True)),
        migrations.AddField("call", "tokens_in", models.IntegerField(null=True)),
        migrations.AddField("call", "tokens_out", models.IntegerField(null=True)),
    ]
