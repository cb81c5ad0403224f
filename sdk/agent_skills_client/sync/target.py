"""The folder that is synced into, and the records of what was written there.

A file counts as ours only if its skill's record holds its digest for its path. Any other file belongs to a person. A
new digest is recorded before its file is written, and the old one is forgotten only afterwards. So if a run is
interrupted, the next one never mistakes one of our files for a person's edit.

Each skill's record is a file of its own, so that writing one skill takes no longer when there are many.
"""

import json
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from agent_skills_client.sync.source import Skill, digest

STATE = ".agent-skills"
_SKILL_MD = "SKILL.md"


class Found(NamedTuple):
    own: dict[str, str]
    """The digests of the files that we wrote and nobody has changed, by their paths in the skill."""
    in_the_way: list[str]
    """The files that a person has edited, and their own files or links where the skill needs to write.

    These paths are relative to the folder that is synced into.
    """


class Target:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._records_folder, self._staging = root / STATE / "records", root / STATE / "staging"
        self._records_folder.mkdir(exist_ok=True)
        self._records = {file.stem: _read_record(file) for file in sorted(self._records_folder.glob("*.json"))}
        shutil.rmtree(self._staging, ignore_errors=True)  # An interrupted run may have left files there.
        self._staging.mkdir()

    def names(self, agent: str) -> list[str]:
        return [name for name in self._records if self.owner(name) == agent]

    def owner(self, name: str) -> str | None:
        return self._records[name]["agent"] if name in self._records else None

    def inspect(self, skill: Skill) -> Found:
        home = self._root / skill.name
        if os.path.lexists(home) and not _is_folder(home):
            return Found({}, [skill.name] if skill.files else [])
        written = self._records.get(skill.name, {}).get("files", {})
        # In lower case, since many disks take notes.md and Notes.md for the same file.
        needed = {path.casefold() for path in skill.files}
        needed_folders = {parent for path in needed for parent in _parents(path)}
        found = Found({}, [])
        for entry in _entries(home) if home.exists() else ():
            path = entry.relative_to(home).as_posix()
            is_recorded_file = path in written and stat.S_ISREG(entry.lstat().st_mode)
            folded = path.casefold()
            if is_recorded_file and (now := digest(entry.read_bytes())) in written[path]:
                found.own[path] = now
            elif path in written or folded in needed_folders or needed & {folded, *_parents(folded)}:
                found.in_the_way.append(f"{skill.name}/{path}")
        return found

    def back_up(self, paths: list[str]) -> Path:
        backup = Path(tempfile.mkdtemp(prefix=time.strftime("backup-%Y%m%d-%H%M%S-"), dir=self._root / STATE))
        for path in paths:
            (backup / path).parent.mkdir(parents=True, exist_ok=True)
            (self._root / path).rename(backup / path)
            self._prune(path)
        return backup

    def write(self, agent: str, skill: Skill, own: Mapping[str, str]) -> bool:
        """Turn our files into the skill's, and say whether any changed. Nothing of a person's may be in the way."""
        home, wanted = self._root / skill.name, skill.digests
        # SKILL.md is removed first and written last, so that it never points to files that are not there.
        gone = sorted(own.keys() - wanted.keys(), key=lambda path: path != _SKILL_MD)
        new = sorted((path for path in wanted if own.get(path) != wanted[path]), key=lambda path: path == _SKILL_MD)
        staged = {path: self._stage(str(number), skill.files[path].content) for number, path in enumerate(new)}
        self._remember(agent, skill.name, own, wanted)
        for path in gone:
            (home / path).unlink()
            self._prune(f"{skill.name}/{path}")
        modes = [_set_mode(staged.get(path, home / path), file.executable) for path, file in skill.files.items()]
        for path in new:
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            for empty, _, _ in os.walk(home / path, topdown=False):  # An interrupted run may have left a folder here.
                os.rmdir(empty)
            staged[path].replace(home / path)
        self._remember(agent, skill.name, wanted)
        return bool(gone or new or any(modes))

    def _remember(self, agent: str, name: str, *versions: Mapping[str, str]) -> None:
        paths = sorted({path for version in versions for path in version})
        files = {path: sorted({version[path] for version in versions if path in version}) for path in paths}
        record, file = {"agent": agent, "files": files}, self._records_folder / f"{name}.json"
        if not files:
            file.unlink(missing_ok=True)
            self._records.pop(name, None)
        elif record != self._records.get(name):
            self._stage("record", json.dumps(record, indent=1).encode()).replace(file)
            self._records[name] = record

    def _stage(self, name: str, content: bytes) -> Path:
        with open(self._staging / name, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        return self._staging / name

    def _prune(self, removed: str) -> None:
        """Remove the folders that this leaves empty."""
        with suppress(OSError):
            for parent in _parents(removed):
                (self._root / parent).rmdir()


@contextmanager
def opened(root: Path) -> Iterator[Target]:
    """Waits while another sync is at work in the same folder."""
    state = root / STATE
    state.mkdir(parents=True, exist_ok=True)
    if not _is_folder(state) or any(entry.is_symlink() for entry in state.iterdir()):
        raise ValueError(f"{state} is a link or holds one, so writing there could change files elsewhere. Remove it.")
    with open(state / "lock", "ab") as lock:
        _wait_for(lock)
        yield Target(root)


def _wait_for(lock: IO[bytes]) -> None:
    """The system lets go of the lock when the process ends, however it ends."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(lock.fileno(), msvcrt.LK_LOCK, 1)
    else:
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX)


def _read_record(file: Path) -> dict[str, Any]:
    try:
        record = json.loads(file.read_bytes())
        return {"agent": str(record["agent"]), "files": dict(record["files"])}
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{file} is damaged, so nothing was changed. Delete it, and sync with --force.") from None


def _entries(folder: Path) -> Iterator[Path]:
    """Every file and link below the folder. Links are not followed."""
    for entry in sorted(folder.iterdir()):
        yield from _entries(entry) if _is_folder(entry) else [entry]


def _is_folder(path: Path) -> bool:
    """Whether it is a real folder, and not a link or a Windows junction to one."""
    return path.is_dir() and path.resolve().parent == path.parent.resolve() and not path.is_symlink()


def _parents(path: str) -> list[str]:
    """For a/b/c, these are a/b and a."""
    return [path[:end] for end in range(len(path) - 1, 0, -1) if path[end] == "/"]


def _set_mode(file: Path, executable: bool) -> bool:
    """Make the file executable, or not, for everyone who may read it. Returns whether its mode changed."""
    mode = stat.S_IMODE(file.stat().st_mode)
    if os.name == "nt" or bool(mode & stat.S_IXUSR) == executable:
        return False
    file.chmod(mode | (mode & 0o444) >> 2 if executable else mode & ~0o111)
    return True
