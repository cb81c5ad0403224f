"""Turns the bytes in a Python skill's result into files."""

import base64
from pathlib import PurePosixPath
from typing import Any

from skills_app.core.calls.files import File, new_file

# `child.py` sends the bytes apart from the result, and leaves {MARK: index} in their place.
MARK = "\0file"


def with_files(result: Any, contents: list[str]) -> tuple[Any, list[File]]:
    """The result with a description in place of each bytes value, and the files that were made of those values.

    A file takes its name and type from the fields `filename` and `content_type` of the object that holds it.
    """
    files = []

    def described(value: Any, beside: dict[str, Any]) -> Any:
        if isinstance(value, list):
            return [described(item, {}) for item in value]
        if not isinstance(value, dict):
            return value
        if MARK not in value:
            return {name: described(item, value) for name, item in value.items()}
        name = str(beside.get("filename") or beside.get("name") or "")
        name = name if PurePosixPath(name).suffix or "filename" in beside else ""
        files.append(new_file(base64.b64decode(contents[value[MARK]]), str(beside.get("content_type") or ""), name))
        return files[-1].described()

    return described(result, {}), files
