"""A real `agent-skills serve`, with a data folder of its own."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from unittest.mock import patch

import psutil
import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row

from console.server.configuration import environment
from tests.harness import forks
from tests.harness.clients import Api
from tests.harness.shell import Shell
from tests.harness.waiting import wait_until

ROOT = Path(__file__).resolve().parents[2]
COMMAND = (sys.executable, str(ROOT / "manage.py"))
NOT_INHERITED = ("AGENT_SKILLS_", "DJANGO_", "OTEL_")
# These settings are read when the product is imported, so a fork could not change them.
NEED_A_NEW_PROCESS = tuple(f"AGENT_SKILLS_{name}" for name in ("OIDC_", "CLIENT_METADATA"))


def _checked(done, what):
    assert not done.returncode, f"{what} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


class Server:
    """Settings may be named with or without their prefix: `LOG_FORMAT="json"`. `environ` holds any other variables."""

    template = None
    """Under pytest, the data folder that `with Server()` starts from. `Server().start()` makes a new one."""
    quick_starts = False
    """Under pytest, commands fork from a process that has the product loaded."""
    scratch_root = None
    """Where data folders go. By default, the system's temporary folder."""

    def __init__(self, *args, home=None, command=COMMAND, subcommand="serve", environ=None, popen=None, **settings):
        self.scratch = Path(tempfile.mkdtemp(prefix="agent-skills-test-", dir=self.scratch_root))
        self.home = Path(home or self.scratch / "data folder")
        self.command, self.subcommand, self.args = list(command), subcommand, [str(arg) for arg in args]
        self.popen = {"cwd": self.scratch, **(popen or {})}
        settings = {"HOME": self.home, "EMBEDDINGS": "off", **settings}
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        self.env |= {f"AGENT_SKILLS_{name.removeprefix('AGENT_SKILLS_')}": str(v) for name, v in settings.items()}
        self.env |= environ or {}
        self.process = self._shell = None
        self._spare_sessions = []
        # Libraries read some variables on import, and a fork keeps its user.
        self._is_plain = self.quick_starts and command == COMMAND and not environ and not popen
        self.port = 0

    def __enter__(self):
        try:
            if self.template and self.home.parent == self.scratch and "AGENT_SKILLS_DATABASE_URL" not in self.env:
                return self.start_from_template()
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    @property
    def _forks(self):
        return self._is_plain and not any(name.startswith(NEED_A_NEW_PROCESS) for name in self.env)

    def start_from_template(self):
        self.token = self.template.copy_to(self.home)
        return self.start()

    def start(self, wait=True):
        """Start, or start again on the same port."""
        listens = self.subcommand in ("serve", "web")
        options = ["--port", str(self.port), "--workers", "2"] if listens else []
        command = [*self.command, self.subcommand, *options, *self.args]
        with open(self.scratch / "output", "w") as output:
            if self._forks:
                streams = {"stdout": output.name, "stderr": output.name}
                self.process = forks.Fork(forks.run_script, *command[1:], env=self.env, **streams, **self.popen)
            else:
                streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                self.process = subprocess.Popen(command, env=self.env, **streams, **self.popen)
        return self.wait_until_ready() if wait and listens else self

    def wait_until_ready(self):
        def ready():
            assert self.process.poll() is None, f"The server ended:\n{self.output}"
            assert "ended with status" not in self.output, f"A process of the server ended:\n{self.output}"
            return re.search(r"Listening on (http://\S+:(\d+))\n.*Data folder", self.output, re.DOTALL)

        found = wait_until(ready, timeout=180, interval=0.02)
        self.url, self.port = found[1], int(found[2])
        return self

    def is_serving(self):
        return bool(self.process) and self.process.poll() is None

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(timeout=120)

    def close(self):
        if "api" in vars(self):
            self.api.close()
        if self._shell:
            self._shell.close()
        for session in self._spare_sessions:
            session.close()
        if self.process and self.process.poll() is None:
            family = self.family()
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(timeout=20)
            if self.process.poll() is None:  # a test left a call hanging
                for process in family:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                self.process.wait()
        if self.home.is_relative_to(self.scratch) or not (self.home / "postgres/postmaster.pid").exists():
            for folder in self.folders_in_tmp():
                shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(self.scratch, ignore_errors=True)

    @property
    def output(self):
        """All that the server has printed since it last started."""
        return (self.scratch / "output").read_text(errors="replace")

    def cli(self, *args, check=True, **options):
        """Run a subcommand. The result has `.stdout`, `.stderr` and `.returncode`."""
        command = [*self.command, *map(str, args)]
        if self._forks and not options:
            done = forks.run(forks.run_script, *command[1:], env=self.env, **self.popen)
        else:
            options = {"env": self.env, "timeout": 300, **self.popen, **options}
            done = subprocess.run(command, capture_output=True, text=True, **options)
        return _checked(done, args) if check else done

    def python(self, code):
        """Run Python with Django set up on this server's store, and return what it printed."""
        if not (self._is_plain and self.is_serving()):
            return self.cli("shell", "--no-imports", "-c", code).stdout.strip()
        self._shell = self._shell or Shell(self.env, self.scratch, preloaded=self._forks)
        return _checked(self._shell.run(code), code).stdout.strip()

    @cached_property
    def conninfo(self):
        return make_conninfo("", **self._as_configured(environment.database))

    def sql(self, query, params=None):
        """Run one statement, and return its rows as dicts."""
        session = self._take_session()
        try:
            cursor = session.execute(query, params)
            return cursor.fetchall() if cursor.description else []
        finally:
            self._spare_sessions.append(session)

    def _take_session(self):
        """A session that is as good as new. A really new one costs Postgres far more than most statements do."""
        with suppress(IndexError, psycopg.OperationalError):  # There is none, or Postgres has restarted.
            session = self._spare_sessions.pop()
            session.execute("DISCARD ALL")
            return session
        return psycopg.connect(self.conninfo, autocommit=True, prepare_threshold=None, row_factory=dict_row)

    def last_sweep(self):
        """When the sweeper last ran, or None. It shows that scheduler, broker and worker are all at work."""
        return self.sql("SELECT max(at) AS at FROM agents_app_heartbeat")[0]["at"]

    @cached_property
    def token(self):
        return self.cli("token").stdout.strip()

    def token_of(self, name):
        """A new management token for this user."""
        return self.python(
            "from skills_app.accounts import actor, tokens\n"
            f"print(tokens.issue_token(actor.Actor.command_line_as({name!r}), 'test')[1])"
        )

    @cached_property
    def api(self):
        return Api(self.url, self.token)

    def family(self):
        """The launcher and every process below it."""
        launcher = psutil.Process(self.process.pid)
        return [launcher, *launcher.children(recursive=True)]

    def children(self, kind=""):
        """The supervised processes whose name starts with `kind`: web, worker, worker-quick, scheduler or demo."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if child.name().startswith(kind) and child.status() != psutil.STATUS_ZOMBIE:
                    found += [child] if child.name() != "postgres" else []
        return found

    def postgres(self):
        return psutil.Process(int((self.home / "postgres/postmaster.pid").read_text().split()[0]))

    def folders_in_tmp(self):
        return [self._as_configured(folder) for folder in (environment.run_folder, environment.socket_folder)]

    def _as_configured(self, read):
        user = self.popen.get("user", os.geteuid())
        ours = {name: value for name, value in self.env.items() if name.startswith("AGENT_SKILLS_")}
        with patch.dict(os.environ, ours, clear=True), patch("os.geteuid", return_value=user):
            return read()
