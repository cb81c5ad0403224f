"""Migrated data folders, made once for a test run. A server that starts from a copy skips initdb and migrations."""

import fcntl
import shutil

MIGRATE = """
from django.db import connection
connection.cursor().execute("ALTER SYSTEM SET fsync = off")  # Tests kill processes, and never cut the power.
"""
ADD_ADMIN = """
from console.server.launcher.first_admin import first_admin
from skills_app.accounts.actor import Actor
from skills_app.accounts.tokens import issue_token
print(issue_token(Actor.of(first_admin()), "command line")[1])
"""
# Each copy gets a secret key of its own.
FORGET_KEY = """
from django.db import connection
connection.cursor().execute("DELETE FROM console_key_check")
"""


class Template:
    """`folder` may be shared by parallel workers: the first that needs the template makes it."""

    def __init__(self, folder, make_server):
        self.folder, self._make_server = folder, make_server

    def copy_to(self, home):
        """Returns a token of the copy's first admin."""
        self._copy("home/postgres", home)
        return (self.folder / "token").read_text()

    def copy_unused_to(self, home):
        """A store that has only been migrated, and so has no admin yet."""
        self._copy("unused", home)

    def _copy(self, source, home):
        with open(self.folder / "lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.folder / "token").exists():
                self._make()
        home.mkdir(mode=0o700, exist_ok=True)
        shutil.copytree(self.folder / source, home / "postgres")

    def _make(self):
        server = self._make_server(home=self.folder / "home")
        try:
            server.python(MIGRATE + FORGET_KEY)
            shutil.copytree(server.home / "postgres", self.folder / "unused")
            (self.folder / "token").write_text(server.python(ADD_ADMIN + FORGET_KEY))
        finally:
            server.close()
