"""The queues of the default Celery broker, installed as plain SQL so that no extension or superuser is needed."""

from typing import Any

from django.db import migrations


def install(apps: Any, editor: Any) -> None:
    from pgmq.install import get_embedded_install_sql

    with editor.connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('pgmq.meta')")
        if cursor.fetchone()[0] is None:
            cursor.execute(get_embedded_install_sql())
        cursor.execute("SELECT pgmq.create('quick'), pgmq.create('slow')")


class Migration(migrations.Migration):
    operations = [migrations.RunPython(install, migrations.RunPython.noop)]
