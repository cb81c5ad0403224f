"""Other people's programs, which tests run against the product: real MCP servers, frameworks and an OpenID provider.

Each folder of `tests/outside` lists one set, in a `package.json`, a `requirements.txt` or a `conda.txt`. A set is
installed on first use, apart from the product's libraries, and kept until its list changes. Tests that use one are
marked `slow`.
"""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

LISTS = Path(__file__).resolve().parents[1] / "outside"
INSTALLS = Path(sys.prefix) / "outside"
NO_MICROMAMBA = "Debian has no micromamba, which installs programs from conda-forge: put it on the PATH."


def node_packages(name):
    """The folder that holds this set's `node_modules`. Its commands are in `node_modules/.bin`."""
    if not shutil.which("npm"):
        pytest.skip("npm was not found.")
    return _installed(LISTS / name / "package.json", ["npm", "install", "--no-audit", "--no-fund"])


def node_script(name, script):
    """The command that runs one of our scripts in `tests/outside/NAME`, where it can import the set's packages."""
    folder = node_packages(name)
    source = (LISTS / name / script).read_bytes()
    copy = folder / f"{_digest(source)}-{script}"
    if not copy.exists():
        copy.write_bytes(source)
    own_node = folder / "node_modules/.bin/node"  # a set that needs a newer Node lists the package `node`
    return [str(own_node) if own_node.exists() else "node", str(copy)]


def python_packages(name):
    """The folder of this set's virtual environment. Its commands are in `bin`."""
    create = [sys.executable, "-m", "venv", "--without-pip", "."]
    install = [sys.executable, "-m", "pip", "--python", "bin/python", "install", "--requirement", "requirements.txt"]
    return _installed(LISTS / name / "requirements.txt", create, install)


def conda_programs(name):
    """The folder that holds this set's programs, from conda-forge."""
    if not shutil.which("micromamba"):
        pytest.skip(NO_MICROMAMBA)
    create = ["micromamba", "create", "--yes", "--prefix", "./env", "--override-channels", "--channel", "conda-forge"]
    return _installed(LISTS / name / "conda.txt", [*create, "--file", "conda.txt"]) / "env/bin"


def _installed(package_list, *commands):
    folder = INSTALLS / f"{package_list.parent.name}-{_digest(package_list.read_bytes())}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            shutil.copy(package_list, folder)
            for command in commands:
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                assert not done.returncode, f"Could not install {package_list}:\n{done.stdout}{done.stderr}"
            (folder / "installed").touch()
    return folder


def _digest(content):
    return hashlib.sha256(content).hexdigest()[:12]
