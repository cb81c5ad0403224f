"""Asks git where a folder comes from. The store recognises the folder by these answers, and records its commit."""

import re
import socket
import subprocess
from pathlib import Path

# https://user:token@host:443/acme/skills.git, ssh://git@host/acme/skills and git@host:acme/skills are one repository.
_URL = re.compile(r"[a-z+]+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d*)?/(?P<path>[^?#]+).*")
_SCP = re.compile(r"(?:[^/]*@)?(?P<host>[^/:]+):(?!//)/?(?P<path>.+)")


def describe(folder: Path) -> dict[str, str]:
    """What identifies the folder and its commit, as the fields of `Checkout`."""
    facts = _git(folder, "rev-parse", "--is-shallow-repository", "--show-prefix", "HEAD").split("\n")
    if len(facts) != 3:
        return {"place": _place(folder)}
    is_shallow, prefix, commit = facts
    inside = f"/{prefix}".rstrip("/")
    is_dirty = _git(folder, "status", "--porcelain", "--", "skills", "config.yaml", "config.yml", "test-cases.*")
    is_dirty = is_dirty or _git(folder, "diff", "--name-only", "HEAD", "--", ".")
    found = {"place": _place(folder), "commit": commit + ("-dirty" if is_dirty else "")}
    if is_shallow == "false":
        found["first_commit"] = _git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD") + inside
    remote = _git(folder, "config", "--get", "remote.origin.url")
    if repository := repository_of(remote):
        found["repository"] = repository + inside
    elif remote:  # The remote is a path on this machine, so the folder is identified by its place there.
        found["place"] = _place(Path(remote.removeprefix("file://").removesuffix("/.git") + inside))
    return found


def repository_of(remote: str) -> str:
    """A remote's host and path, without its protocol and any password. Empty if the remote is a local path."""
    match = _URL.fullmatch(remote) or _SCP.fullmatch(remote)
    return f"{match['host']}/{match['path'].rstrip('/').removesuffix('.git')}".lower() if match else ""


def _place(folder: Path) -> str:
    return f"{socket.gethostname()}:{folder.resolve()}".encode(errors="replace").decode()


def _git(folder: Path, *arguments: str) -> str:
    """The output of a git command. It is empty if the command fails, as without git or outside a repository."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    except OSError:
        return ""
    return done.stdout.removesuffix("\n") if done.returncode == 0 else ""
