"""A migrated data folder, made once for a test run. A server that starts from a copy skips initdb and migrations."""

import fcntl
import shutil

PREPARE = """
from django.db import connection
from console.server.launcher.first_admin import first_admin
from skills_app.accounts.actor import Actor
from skills_app.accounts.tokens import issue_token
print(issue_token(Actor.of(first_admin()), "command line")[1])
with connection.cursor() as cursor:
    cursor.execute("DELETE FROM console_key_check")  # each copy gets a secret key of its own
    cursor.execute("ALTER SYSTEM SET fsync = off")  # tests kill processes, and never cut the power
"""


class Template:
    """`folder` may be shared by parallel workers: the first that needs the template makes it."""

    def __init__(self, folder, make_server):
        self.folder, self._make_server = folder, make_server

    def copy_to(self, home):
        """Returns a token of the copy's first admin."""
        with open(self.folder / "lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.folder / "token").exists():
                self._make()
        home.mkdir(mode=0o700, exist_ok=True)
        shutil.copytree(self.folder / "home/postgres", home / "postgres")
        return (self.folder / "token").read_text()

    def _make(self):
        server = self._make_server(home=self.folder / "home")
        try:
            (self.folder / "token").write_text(server.python(PREPARE))
        finally:
            server.close()
