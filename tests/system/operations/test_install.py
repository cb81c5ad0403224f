"""The project as users get it: built, installed outside the checkout, and run from an empty folder."""

import os
import re
import shutil
import subprocess
import sys
from zipfile import ZipFile

import httpx2
import pytest

from tests.harness.server import ROOT, Server
from tests.harness.services import as_ordinary_user, ordinary_folder

pytestmark = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder():
    folder = ordinary_folder()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def repository(folder):
    """A git repository of the files as they are now, committed or not."""
    copy = folder / "repository"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Test"]):
        run("git", *words, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def venv(folder):
    # Root's own Python may be in a home that no other user can enter.
    python = "/usr/bin/python3" if os.geteuid() == 0 else sys.executable
    run(python, "-m", "venv", "--without-pip", folder / "with space")
    return folder / "with space"


def install(venv, *requirements):
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile", *requirements)


def assert_serves_the_demo(server, wait_until):
    command = wait_until(lambda: re.search(r"^ *curl (.*\\\n)*.*", server.output, re.MULTILINE), timeout=120)[0]
    with httpx2.Client(base_url=server.url, trust_env=False) as browser:
        page = browser.get("/sign-in", headers={"Accept-Language": "zh-CN"}).text
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert "登录" in page
        assert {browser.get(asset).status_code for asset in assets} == {200}
    assert re.search(r'"status": ?"ok"', run("sh", "-c", command, env={**os.environ, "no_proxy": "*"}))
    wait_until(server.last_sweep)
    assert server.stop() == 0


def test_the_wheel_runs_as_an_ordinary_user(folder, repository, venv, wait_until):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    [wheel] = folder.glob("*.whl")
    with ZipFile(wheel) as archive:
        top = {name.split("/")[0] for name in archive.namelist() if ".dist-info/" not in name}
    assert top == {"console", "skills_app", "agents_app"}
    install(venv, wheel)

    empty = ordinary_folder()
    options = {"popen": {"cwd": empty, **as_ordinary_user()}, "environ": {"HOME": str(empty), "XDG_DATA_HOME": ""}}
    try:
        with Server("--demo", command=[venv / "bin/agent-skills"], home=empty / "my data", **options) as server:
            assert_serves_the_demo(server, wait_until)
        assert [path.name for path in empty.iterdir()] == ["my data"]
    finally:
        shutil.rmtree(empty)


def test_an_install_from_a_git_url_runs(repository, venv, wait_until):
    install(venv, "--force-reinstall", "--no-deps", f"git+{repository.as_uri()}")
    install(venv, "--requirement", repository / "requirements.txt")

    with Server("--demo", command=[venv / "bin/agent-skills"]) as server:
        assert_serves_the_demo(server, wait_until)
