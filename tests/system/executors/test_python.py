"""The `python` and `instructions` executors, with files that arrive as a user's do: by `agent-skills import`."""

import json
import textwrap
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from skills_app.executors.python.code_check import check_code
from tests.harness.clients import expect
from tests.harness.downstream import Downstream
from tests.harness.waiting import unique

CODE = """
import asyncio, datetime, decimal, os, subprocess, sys, time
from pathlib import Path

import helper
from common.money import CURRENCY
from . import helper as relative
from ..common import money
from ...common import money as above_a_domain

async def later():
    await asyncio.sleep(0)
    return "async"

def hang(folder):
    sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    Path(folder, "pids").write_text(f"{os.getpid()} {sleeper.pid}")
    time.sleep(600)

def meet(folder):
    Path(folder, str(os.getpid())).touch()
    while len(os.listdir(folder)) < 3:
        time.sleep(0.01)

def run(params, context):
    return {
        "imports": lambda: [helper.VERSION, relative.VERSION, CURRENCY, money.CURRENCY, above_a_domain.CURRENCY],
        "async": later,
        "pid": os.getpid,
        "context": lambda: [context["user"], context.agent, context.connections["CONNECTION"]["url"]],
        "headers": lambda: dict(context.connections["CONNECTION"].headers),
        "environment": lambda: sorted(os.environ),
        "noise": lambda: [print("x" * 200_000), print("y", file=sys.stderr), os.write(1, b"z"), sys.stdin.read()],
        "types": lambda: [datetime.date(2025, 1, 2), decimal.Decimal("1.10"), {"深圳"}, 10**20 + 1],
        "object": object,
        "huge": lambda: "x" * 17_000_000,
        "raise": lambda: 1 / 0,
        "exit": lambda: sys.exit(2),
        "crash": lambda: os._exit(3),
        "error": lambda: {"status": "error", "code": "FILE_NOT_FOUND", "message": "文件不存在"},
        "hang": lambda: hang(params["folder"]),
        "meet": lambda: meet(params["folder"]),
    }[params["do"]]()
"""


def write(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture(scope="module")
def imported(server, api, tmp_path_factory):
    root, name, guide, agent = tmp_path_factory.mktemp("code"), unique("code"), unique("guide"), api.make_agent()
    with Downstream() as service, agent:
        connection = api.make_connection(service.url, headers={"X-Key": "connection-secret"})
        files = {
            f"skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: Does what it is told.\n---\n",
            f"skills/{name}/schema.json": json.dumps({"do": {"type": "string"}, "folder": {"type": "string"}}),
            f"skills/{name}/executor.py": CODE.replace("CONNECTION", connection),
            f"skills/{name}/helper.py": "VERSION = 1",
            "skills/common/money.py": "CURRENCY = '¥'",
            f"skills/{guide}/SKILL.md": f"---\nname: {guide}\ndescription: A guide.\n---\nRead the forms.\n",
            f"skills/{guide}/references/表单.md": "\ufeffFill in every field.",
            f"skills/{guide}/assets/logo.png": b"\x89PNG\xff",
        }
        write(root, files)
        server.cli("import", root, "--publish")
        changes = {"executor": {"type": "python", "connections": [connection]}, "timeout_s": 60}
        number = expect(api.post(f"/skills/{name}/versions", json=changes), 201)["version"]
        expect(api.post(f"/skills/{name}/publish", json={"version": number}))
        for skill in (name, guide):
            expect(api.patch(f"/skills/{skill}", json={"allowlist": [agent.name]}))
        yield {"root": root, "name": name, "guide": guide, "agent": agent, "url": service.url}


@pytest.fixture
def do(imported):
    return lambda what, folder="", **body: imported["agent"].call(
        imported["name"], {"do": what, "folder": str(folder)}, **body
    )


@pytest.fixture
def candidate(api, imported, cleanup):
    """Serve a version to the user `tester` alone."""

    def roll_out(version):
        url = f"/skills/{imported['name']}/rollout"
        expect(api.put(url, json={"version": version, "percent": 0, "users": ["tester"], "guard": False}))
        cleanup.callback(api.delete, url)

    return roll_out


@pytest.mark.parametrize(
    ("what", "result"),
    [
        ("imports", [1, 1, "¥", "¥", "¥"]),
        ("async", "async"),
        ("noise", [None, None, 1, ""]),
        ("types", ["2025-01-02", "1.10", ["深圳"], 10**20 + 1]),
        ("headers", {"X-Key": "***"}),
    ],
)
def test_results(do, what, result):
    assert do(what)["result"] == result


def test_the_context_has_the_caller_and_the_declared_connections(do, imported):
    assert do("context", user="u1")["result"] == ["u1", imported["agent"].name, imported["url"]]


def test_the_servers_environment_is_not_passed_on(do):
    allowed = {"PATH", "HOME", "TZ", "LANG", "LC_CTYPE", "SSL_CERT_FILE", "SSL_CERT_DIR", "__CF_USER_TEXT_ENCODING"}
    assert set(do("environment")["result"]) <= allowed


def test_the_process_stays_warm(do):
    assert len({do("pid")["result"] for _ in range(6)}) <= 2  # One for each web worker.


@pytest.mark.parametrize(
    ("what", "code", "says"),
    [
        ("raise", "EXECUTOR_ERROR", "ZeroDivisionError"),
        ("exit", "EXECUTOR_ERROR", "SystemExit"),
        ("crash", "EXECUTOR_ERROR", "exit code 3"),
        ("object", "EXECUTOR_ERROR", "not a JSON value"),
        ("huge", "EXECUTOR_ERROR", "more than 16 MB"),
        ("error", "FILE_NOT_FOUND", "文件不存在"),
    ],
)
def test_a_failure_harms_no_later_call(do, what, code, says):
    answer = do(what)
    assert (answer["status"], answer["error"]["code"]) == ("failed", code)
    assert says in answer["error"]["message"]
    assert do("async")["status"] == "ok"


def test_the_log_has_the_traceback(api, do):
    assert 'File "executor.py"' in str(expect(api.get(f"/calls/{do('raise')['call_id']}"))["raw_result"])


def test_calls_run_side_by_side(do, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        assert [answer["status"] for answer in pool.map(do, ["meet"] * 3, [tmp_path] * 3)] == ["ok"] * 3


def test_a_timeout_kills_the_code_and_what_it_started(api, do, imported, candidate, tmp_path, wait_until):
    candidate(expect(api.post(f"/skills/{imported['name']}/versions", json={"timeout_s": 2}), 201)["version"])
    do("pid")
    assert do("hang", tmp_path, user="tester")["error"]["code"] == "SKILL_TIMEOUT"

    def gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    pids = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
    assert wait_until(lambda: all(map(gone, pids)))


def test_two_versions_of_the_code_are_live_in_a_rollout(server, api, do, imported, candidate):
    write(imported["root"], {f"skills/{imported['name']}/helper.py": "VERSION = 2"})
    server.cli("import", imported["root"])
    candidate(max(each["version"] for each in expect(api.get(f"/skills/{imported['name']}/versions"))["results"]))
    assert [do("imports", user=user)["result"][0] for user in ("tester", "other", "tester")] == [2, 1, 2]


def test_instructions_come_with_the_names_of_their_files(imported):
    def read(file=None):
        return imported["agent"].call(imported["guide"], {"file": file})

    assert read()["result"].startswith("Read the forms.")
    assert "references/表单.md" in read()["result"]
    assert read("./references/表单.md")["result"] == "Fill in every field."
    assert read("assets/logo.png")["files"][0]["name"] == "logo.png"
    assert "references/表单.md" in read(f"../{imported['name']}/executor.py")["error"]["action"]


def test_the_check_follows_imports_and_leaves_optional_ones_alone():
    entry = """
        import json, helper
        try:
            import optional_package
        except ImportError:
            pass
        def run(params):
            from common import tools
    """
    files = {
        "executor.py": textwrap.dedent(entry),
        "helper.py": "from no_such_package.sub import thing",
        "common/tools.py": "def broken(:",
        "scripts/unused.py": "import never_imported",
    }
    broken, missing = check_code({path: text.encode() for path, text in files.items()})
    assert broken.startswith("common/tools.py is not valid Python")
    assert missing == "helper.py imports no_such_package, which is not installed."
    assert check_code({"executor.py": b"def main(): pass"}) == ["executor.py has no function run(params)."]


def test_the_check_reports_an_import_that_only_the_authors_repository_could_satisfy():
    code = b"from skills.common import money\nfrom . import helper\nfrom skills.orders.helper import x\nrun = x"
    [problem] = check_code({"executor.py": code, "helper.py": b"", "common/money.py": b""})
    assert problem.startswith("executor.py imports skills.orders, which is not among the skill's files.")


def test_what_a_call_prints_is_in_its_own_raw_result_only(do, api):
    noisy, quiet = do("noise"), do("async")
    raw = [expect(api.get(f"/calls/{answer['call_id']}"))["raw_result"] for answer in (noisy, quiet)]
    assert raw == ['[null,null,1,""]\n\nPrinted:\n' + "x" * 200_000 + "\ny\nz", '"async"']
