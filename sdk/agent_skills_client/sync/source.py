"""Skill folders as the server gives them, checked before anything is written."""

import base64
import hashlib
import os
import re
from typing import Any, NamedTuple

from agent_skills_client.client import Client

_FOLDER_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\..*)?", re.I | re.S)


class File(NamedTuple):
    digest: str
    executable: bool
    content: bytes
    """Empty in a list."""


class Skill(NamedTuple):
    name: str
    version: int
    files: dict[str, File]
    """By path. A skill that was withdrawn has none."""

    @property
    def digests(self) -> dict[str, str]:
        return {path: file.digest for path, file in self.files.items()}

    def check_paths(self) -> None:
        if not _FOLDER_NAME.fullmatch(self.name):
            raise ValueError("this is not the name of a skill's folder.")
        for path in self.files:
            if "\\" in path or not all(map(_is_plain_name, path.split("/"))):
                raise ValueError(f"{path!r} is not a path inside the skill's folder.")
        if len({path.casefold() for path in self.files}) < len(self.files):
            raise ValueError("two of its files differ only in case, and many disks would keep just one.")


class Source(Client):
    def listed(self) -> tuple[str, dict[str, Skill]]:
        """The agent's name, and its skills by the names of their folders."""
        answer = self._get("/skill-folders")
        return answer["agent"], {folder["name"]: _skill(folder["name"], folder) for folder in answer["folders"]}

    def read_skill(self, name: str) -> Skill:
        skill = _skill(name, self._get(f"/skill-folders/{name}/files"))
        skill.check_paths()
        for path, file in skill.files.items():
            if digest(file.content) != file.digest:
                raise ValueError(f"{path} does not match its digest.")
        return skill

    def _get(self, path: str) -> Any:
        return self._run(self._runtime.fetch("GET", path, query={"user": self._defaults.get("user", "")}))


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _skill(name: str, folder: dict[str, Any]) -> Skill:
    files = {
        path: File(file["digest"], file["executable"], base64.b64decode(file.get("content", "")))
        for path, file in folder["files"].items()
    }
    return Skill(name, folder["version"], files)


def _is_plain_name(name: str) -> bool:
    return name not in ("", ".", "..") and not (os.name == "nt" and is_special_on_windows(name))


def is_special_on_windows(name: str) -> bool:
    """Windows reads a colon as a drive or a stream, drops final dots and spaces, and has devices such as NUL."""
    return ":" in name or name.endswith((".", " ")) or bool(_WINDOWS_DEVICE.fullmatch(name))
