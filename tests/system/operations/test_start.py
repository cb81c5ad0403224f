"""`agent-skills serve`, as someone starts and stops it."""

import fcntl
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.harness.browser import PASSWORD
from tests.harness.clients import expect
from tests.harness.processes import is_alive
from tests.harness.server import ROOT
from tests.harness.services import as_ordinary_user, ordinary_folder

needs_root = pytest.mark.xfail(os.geteuid() != 0, run=False, reason="Only root runs Postgres as another user.")


def password_link(text):
    return re.search(r"http://\S+/set-password/\S+", text)[0]


def choose_password(link):
    """Whether the link let us choose a password."""
    with httpx2.Client(follow_redirects=True, trust_env=False) as browser:
        form = browser.get(link)
        fields = re.findall(r'name="(\w*password\w*)"', form.text)
        if not fields:
            return False
        data = dict.fromkeys(fields, PASSWORD) | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        return "/set-password/" not in str(browser.post(form.url, data=data).url)


@pytest.mark.slow
def test_a_new_store_is_empty_private_and_has_no_default_password(idle_server):
    server = idle_server().start()

    assert expect(server.api.get("/skills"))["results"] == []
    assert [user["password"][0] for user in server.sql("SELECT password FROM skills_app_user")] == ["!"]
    assert stat.S_IMODE(server.home.stat().st_mode) == 0o700
    assert stat.S_IMODE((server.home / "secret_key").stat().st_mode) == 0o600
    sockets = [s for process in server.family() for s in process.net_connections("tcp")]
    assert {tuple(s.laddr) for s in sockets if s.status == psutil.CONN_LISTEN} == {("127.0.0.1", server.port)}
    assert server.postgres().uids().effective != 0
    assert server.api.get(f"{server.url}/sign-in", headers={"Host": "rebound.example"}).status_code == 400

    link = password_link(server.output)
    assert choose_password(link)
    assert not choose_password(link)
    assert choose_password(password_link(server.cli("reset-password").stdout))

    family = server.family()
    assert server.stop() == 0
    assert "WARNING" not in server.output
    assert not any(map(is_alive, family))

    server.start()
    assert "/set-password/" not in server.output
    assert server.api.get("/skills").status_code == 200


def nobody_can(*command):
    return subprocess.run(command, capture_output=True, **as_ordinary_user()).returncode == 0


def within_nobodys_reach(server):
    pid, sockets = server.postgres().pid, conninfo_to_dict(server.conninfo)["host"]
    attempts = {
        "folder": ("ls", server.home),
        "files": ("cat", server.home / "postgres/PG_VERSION"),
        "log": ("cat", server.home / "postgres.log"),
        "socket": ("test", "-w", f"{sockets}/.s.PGSQL.5432"),
        "process": ("cat", f"/proc/{pid}/cwd/PG_VERSION"),
    }
    return {name for name, command in attempts.items() if nobody_can(*command)}


@needs_root
@pytest.mark.slow
def test_roots_store_is_closed_to_other_programs_even_in_an_open_folder(start_server, cleanup):
    home = ordinary_folder()
    cleanup.callback(shutil.rmtree, home)
    os.chown(home, 0, 0)
    home.chmod(0o755)
    server = start_server(home=home)
    skill = server.api.make_skill()

    assert within_nobodys_reach(server) == {"folder"}

    assert server.stop() == 0
    subprocess.run(["chown", "-R", "nobody:", home / "postgres"], check=True)
    (home / "postgres.log").chmod(0o644)
    server.start()

    assert server.api.get(f"/skills/{skill}").status_code == 200
    assert within_nobodys_reach(server) == {"folder"}


def test_the_socket_folder_is_never_free_for_another_user_to_take(start_server, wait_until, cleanup):
    server = start_server()
    sockets = conninfo_to_dict(server.conninfo)["host"]
    first = os.open(sockets, os.O_RDONLY)
    cleanup.callback(os.close, first)
    server.postgres().kill()
    wait_until(lambda: (server.home / "postgres.log").read_text().count("ready to accept connections") == 2)

    assert os.path.samestat(os.fstat(first), os.stat(sockets))


def test_the_folders_in_tmp_are_locked_which_keeps_systemd_from_cleaning_them(server, cleanup):
    for folder in server.folders_in_tmp():
        descriptor = os.open(folder, os.O_RDONLY)
        cleanup.callback(os.close, descriptor)
        with pytest.raises(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.xfail(not socket.has_dualstack_ipv6(), run=False, reason="This machine has no IPv6.")
def test_the_address_that_is_announced_for_all_of_ipv6_answers(server):
    announced = server.python(
        "import socket; from urllib.parse import urlsplit; from console.server.launcher.web import WebWorkers\n"
        "web = WebWorkers('::', 0, 1); url = urlsplit(web.url)\n"
        "socket.create_connection((url.hostname, url.port)); print(url.hostname)"
    )

    assert announced == "::1"


def test_a_public_url_counts_however_it_is_spelled(idle_server):
    server = idle_server(PUBLIC_URL="HTTPS://[2001:DB8::1]:8443")
    code = "from console import settings as s; print(s.SESSION_COOKIE_SECURE, s.ALLOWED_HOSTS[-1])"
    printed = subprocess.check_output([sys.executable, "-c", code], env=server.env, cwd=ROOT, text=True)

    assert printed.strip() == "True [2001:db8::1]"


def test_ctrl_c_stops_everything_quietly(start_server):
    server = start_server()
    family = server.family()
    server.process.send_signal(signal.SIGINT)

    assert server.process.wait(timeout=60) == 0
    assert not any(map(is_alive, family))
    assert "Traceback" not in server.output


@pytest.mark.slow
def test_commands_work_with_no_server_and_leave_nothing_running(idle_server):
    server = idle_server()
    with ThreadPoolExecutor() as together:
        tokens = [done.stdout for done in together.map(server.cli, ["token", "token"])]

    assert all(re.fullmatch(r"mt_\S+\n", token) for token in tokens), tokens
    assert not (server.home / "postgres/postmaster.pid").exists()
    server.start()
    for token in tokens:
        assert server.api.get("/skills", headers={"Authorization": f"Bearer {token.strip()}"}).status_code == 200


def test_an_instance_beside_another_shares_nothing(server, make_skill, unused_server, wait_until):
    name = make_skill()
    # Another application's variables must not be followed.
    foreign = {"DATABASE_URL": server.conninfo, "CELERY_BROKER_URL": "memory://", "PGSERVICE": "another"}
    other = unused_server(environ=foreign).start()

    assert other.api.get(f"/skills/{name}").status_code == 404
    assert other.api.get("/skills", headers=server.api.headers).status_code == 401
    wait_until(other.last_sweep)
    assert other.stop() == 0
    assert server.api.get(f"/skills/{name}").status_code == 200


def test_a_port_in_use_is_refused_and_never_shared(server):
    done = server.cli("serve", "--port", server.port, "--workers", 2, check=False)

    assert done.returncode == 1
    assert f"Port {server.port} is in use" in done.stderr
    assert server.api.get("/skills").status_code == 200


def test_both_workers_get_connections(server, cleanup):
    for _ in range(24):
        cleanup.enter_context(httpx2.Client(trust_env=False)).get(f"{server.url}/healthz")

    def served(worker):
        return [s for s in worker.net_connections("tcp") if s.raddr and s.laddr.port == server.port]

    assert [bool(served(worker)) for worker in server.children("web")] == [True, True]


def test_a_second_postgres_is_never_started_on_a_folder_in_use(server, idle_server):
    """The same files under another path, as a second container would see them."""
    elsewhere = idle_server()
    elsewhere.home.mkdir()
    for entry in server.home.iterdir():
        (elsewhere.home / entry.name).symlink_to(entry)

    done = elsewhere.cli("token", check=False)

    assert "in use by a Postgres that cannot be reached" in done.stderr
    assert server.postgres().is_running()
    assert server.api.get("/skills").status_code == 200


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"DATABASE_URL": "postgresql://u:hunter2@/store?host=/nowhere"}, ["token"], "Set AGENT_SKILLS_SECRET_KEY"),
        (
            {"DATABASE_URL": "postgresql://u:hunter2@/store?host=/nowhere", "SECRET_KEY": "k" * 32},
            ["token"],
            "The database cannot be reached",
        ),
        (
            {"DATABASE_URL": "mysql://u:hunter2@db/store", "SECRET_KEY": "k" * 32},
            ["token"],
            "must look like postgresql",
        ),
        ({"PUBLIC_URL": "skills.example.com"}, ["serve"], "must look like https://"),
        ({"BROKER_URL": "memcached:hunter2"}, ["token"], "must look like redis://"),
        ({"PUBLIC_URL": "https://[::1"}, ["token"], "must look like https://"),
        ({"PUBLIC_URL": "https://skills.example.com:port"}, ["token"], "must look like https://"),
        ({"BROKER_URL": "redis://:hunter2/x@127.0.0.1/0"}, ["token"], "must look like redis://"),
        ({"TRUSTED_PROXIES": "10.0.0.1, proxy"}, ["token"], "'proxy' is neither"),
        ({"LOG_FORMAT": "xml"}, ["serve"], "must be one of text, json"),
        ({}, ["serve", "--workers", "0"], "must be 1 or more"),
        ({}, ["sevre"], "no command called 'sevre'"),
    ],
)
def test_a_mistake_gets_a_plain_message(idle_server, settings, arguments, message):
    done = idle_server(**settings).cli(*arguments, check=False)

    assert done.returncode
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert "hunter2" not in done.stderr


def test_a_token_for_nobody_is_refused(server):
    done = server.cli("token", "--user", "nobody", check=False)

    assert (done.returncode, done.stdout) == (1, "")
    assert "No active user is called nobody" in done.stderr


def test_help_touches_no_data(idle_server):
    server = idle_server()

    assert {"serve", "token", "import", "export", "eval", "backup", "restore"} <= set(server.cli().stdout.split())
    assert "--demo" in server.cli("serve", "--help").stdout
    assert not server.home.exists()
