"""What the fork server holds: the product and its libraries, imported once for all the commands that tests run.

Django has to be set up for that, so each fork then takes on the settings of its own environment.
"""

import os
import runpy
from importlib import import_module

import django
from django.conf import settings
from django.db.migrations.loader import MigrationLoader
from django.test import override_settings
from django.urls import reverse

# `console.server` and `console.asgi` are left out, since they read the environment when they are imported.
MODULES = """
    console.urls console.runtime.app console.management.local_store
    aiohttp.web celery.beat celery.worker kombu.transport.pgmq mcp numpy openai psutil psycopg_pool uvicorn uvloop
"""

for name in [name for name in os.environ if name.startswith("AGENT_SKILLS_")]:
    del os.environ[name]
os.environ.update(DJANGO_SETTINGS_MODULE="console.settings", AGENT_SKILLS_HOME=f"{os.devnull}/no folder")

_set_up = django.setup
_set_up()
for name in MODULES.split():
    import_module(name)
import_module("console.celery").load_tasks()
MigrationLoader(None)
reverse("sign-in")

# Django keeps each setting that has been read. Three may still change: the database's are replaced in place, logging is
# set up again, and the OAuth toolkit reloads its own.
_READ_ON_IMPORT = set(vars(settings)) - {"DATABASES", "LOGGING", "OAUTH2_PROVIDER"}


def set_up_with_own_settings(**options):
    """Takes the place of a fork's first `django.setup`, which is when a new process would read its settings."""
    django.setup = _set_up
    loaded = import_module("console.settings")
    own = {name: value for name, value in runpy.run_path(loaded.__file__).items() if name.isupper()}
    settings.DATABASES["default"].update(own.pop("DATABASES")["default"])
    changed = {name: value for name, value in own.items() if value != getattr(loaded, name, None)}
    too_late = _READ_ON_IMPORT & set(changed)
    assert not too_late, f"{too_late} was read on import. Add its variable to NEED_A_NEW_PROCESS in server.py."
    override_settings(**changed).enable()
    _set_up(**options)
