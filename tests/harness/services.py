"""The servers that a company would bring: its own Postgres and Redis, which both insist on TLS."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import psycopg

from tests.harness.waiting import unique, wait_until

PASSWORD = "p@ss word/'1"  # it needs escaping in a URL and quoting in a libpq string


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def as_ordinary_user():
    """Arguments for `subprocess` that give up root, if we are root."""
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}


def roomy_memory_folder():
    """A new store flushes a thousand files, which takes seconds on a busy disk. None means the usual place."""
    usable = os.access("/dev/shm", os.W_OK) and not os.statvfs("/dev/shm").f_flag & os.ST_NOEXEC
    return "/dev/shm" if usable and shutil.disk_usage("/dev/shm").free > 2**32 else None


def ordinary_folder():
    folder = Path(tempfile.mkdtemp(prefix="agent-skills-test-", dir=roomy_memory_folder() or "/tmp"))
    if user := as_ordinary_user():
        os.chown(folder, user["user"], user["group"])
    return folder


def find_postgres():
    """The folder of a system Postgres's programs. The embedded one is built without TLS."""
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    return found and Path(found).resolve().parent


def make_certificate(key, certificate):
    """The command that writes a self-signed certificate for 127.0.0.1."""
    subject = ["-subj", "/CN=tests", "-addext", "subjectAltName=IP:127.0.0.1"]
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    return ["openssl", "req", "-x509", *new_key, *subject, "-keyout", key, "-out", certificate]


class ExternalPostgres:
    def __enter__(self):
        self.folder, self.port = ordinary_folder(), free_port()
        self._as_owner = {"cwd": self.folder, "env": {"PATH": os.environ["PATH"], "LC_ALL": "C"}, **as_ordinary_user()}
        self._run(find_postgres() / "initdb", "--no-sync", "-D", "data", "-U", "root", "-E", "UTF8", "--locale=C.UTF-8")
        self._run(*make_certificate("data/server.key", "data/server.crt"))
        (self.folder / "data/pg_hba.conf").write_text("local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256")
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = ["-D", "data", "-p", str(self.port), "-h", "127.0.0.1", "-k", self.folder, "-N", "200", "-lF"]
        self.process = subprocess.Popen(
            [find_postgres() / "postgres", *options], stderr=subprocess.DEVNULL, **self._as_owner
        )
        ready = [find_postgres() / "pg_isready", "-q", "-h", self.folder, "-p", str(self.port)]
        wait_until(lambda: subprocess.call(ready) == 0)
        return self

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(timeout=60)

    def new_database(self, encoding="UTF8"):
        """The URL of an empty database, for an owner who is no superuser."""
        name = unique("store")
        address = {"host": str(self.folder), "port": self.port, "user": "root", "dbname": "postgres"}
        with psycopg.connect(**address, autocommit=True) as admin:
            admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD $${PASSWORD}$$")
            admin.execute(f"CREATE DATABASE {name} OWNER {name} TEMPLATE template0 ENCODING {encoding} LOCALE 'C'")
        tls = f"sslmode=verify-full&sslrootcert={self.folder}/data/server.crt"
        return f"postgresql://{name}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{name}?{tls}"

    def _run(self, *command):
        subprocess.run(command, check=True, capture_output=True, **self._as_owner)


class Redis:
    """It saves nothing, so a restart loses what was queued."""

    def __init__(self, folder):
        self.port, self.key, self.certificate = free_port(), folder / "redis.key", folder / "redis.crt"
        self.url = f"rediss://127.0.0.1:{self.port}/0?ssl_ca_certs={self.certificate}"
        subprocess.run(make_certificate(self.key, self.certificate), check=True, capture_output=True)

    def start(self):
        tls = ["--tls-cert-file", self.certificate, "--tls-key-file", self.key, "--tls-auth-clients", "no"]
        address = ["--bind", "127.0.0.1", "--port", "0", "--tls-port", str(self.port)]
        self.process = subprocess.Popen(["redis-server", *address, *tls, "--save", ""], stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()
