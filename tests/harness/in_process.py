"""The product inside the test's own process, on a real Postgres: no web server, no Celery worker and no scheduler."""

import os
from contextlib import ExitStack
from functools import cached_property, partial

import django.test
import httpx2
import psycopg
from anyio.from_thread import start_blocking_portal
from asgiref.sync import sync_to_async
from django.db import connection, transaction
from psycopg.rows import dict_row

from console.server.configuration import environment
from tests.harness.clients import Client
from tests.harness.server import Server


class InProcess(Server):
    """Django's settings are global, so a process has one of these. Creating it only sets Django up."""

    current = None
    url = "http://localhost"

    def __init__(self):
        super().__init__()
        self._running = ExitStack()
        self._is_running = False
        os.environ.clear()
        os.environ.update(self.env, DJANGO_SETTINGS_MODULE="console.settings")
        environment.prepare_home()
        django.setup()

    def start(self, wait=True):
        from agents_app import pipeline
        from console.asgi import application
        from console.server.postgres import database

        enter = self._running.enter_context
        enter(database.available(check_key=True))
        self._session = enter(psycopg.connect(self.conninfo, autocommit=True, row_factory=dict_row))
        self._tables_to_empty = _empty_tables()
        portal = self.portal = enter(start_blocking_portal(backend_options={"use_uvloop": True}))
        enter(portal.wrap_async_context_manager(pipeline.running()))
        Client.transports[self.url] = _Transport(application, portal)
        self._is_running = True
        return self

    @cached_property
    def api(self):
        from tests.harness.direct_api import DirectApi

        return DirectApi(self)

    def token_of(self, name):
        from skills_app.accounts.actor import Actor
        from skills_app.accounts.tokens import issue_token

        return issue_token(Actor.command_line_as(name), "test")[1]

    def sql(self, query, params=None):
        cursor = self._session.execute(query, params)
        return cursor.fetchall() if cursor.description else []

    def empty_store(self):
        """Delete all but the people and their tokens, the default team and the audit log."""
        from agents_app.snapshot.refresh import snapshots
        from skills_app.changes.transaction import start_epoch
        from skills_app.models import Team

        with transaction.atomic(), connection.cursor() as cursor:
            start_epoch()
            cursor.execute(";".join(f"DELETE FROM {table}" for table in self._tables_to_empty))
            Team.objects.exclude(name="default").delete()
        self.portal.call(snapshots.fresh)

    @property
    def output(self):
        return ""  # pytest captures the log itself

    def is_serving(self):
        return self._is_running

    def close(self):
        self._running.close()
        super().close()


class Console(django.test.Client):
    """A browser for the product in this process. With `user`, it is signed in."""

    def __init__(self, user=None, **options):
        super().__init__(headers={"Host": "localhost"}, **options)
        if user:
            self.force_login(user)

    def request(self, **request):
        """A view that waits for the pipeline must find the pipeline's event loop, as it does in a web worker."""
        return InProcess.current.portal.call(sync_to_async(partial(super().request, **request)))


def _empty_tables():
    tables = sorted(connection.introspection.django_table_names())
    with connection.cursor() as cursor:
        return [table for table in tables if not cursor.execute(f"SELECT FROM {table} LIMIT 1").rowcount]


class _Transport(httpx2.BaseTransport):
    """Hands each request to the application, on the one event loop that stands for a web worker."""

    def __init__(self, application, portal):
        self._asgi, self._portal = httpx2.ASGITransport(application), portal

    def handle_request(self, request):
        request.read()
        return self._portal.call(self._answer, request)

    async def _answer(self, request):
        response = await self._asgi.handle_async_request(request)
        body = httpx2.ByteStream(await response.aread())
        return httpx2.Response(response.status_code, headers=response.headers, stream=body)
