"""The broker overrides a private method of Kombu. This fails if Kombu stops calling it."""


def test_the_broker_connects_with_every_option_of_the_database_address(server):
    printed = server.python("""
from django.conf import settings
from django.db import connection
from console.celery import app

settings.DATABASE_CONNINFO += " application_name=broker_under_test"
with app.connection_for_write() as broker, connection.cursor() as cursor:
    broker.ensure_connection(max_retries=0)
    cursor.execute("SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'broker_under_test'")
    print(cursor.fetchone()[0])
""")
    assert printed == "True"
