"""Workbooks (xlsx, xls, ods) as rows of text."""

import json
import subprocess
import sys
from pathlib import Path

from skills_app.core.errors import Invalid
from skills_app.core.text import Text

TIMEOUT_S = 20
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_CHILD = Path(__file__).with_name("child.py")


def is_workbook(content: bytes) -> bool:
    return content.startswith(_SIGNATURES)


def sheets_of(content: bytes) -> dict[str, list[tuple[int, list[str]]]]:
    """The rows of each visible sheet that are not blank, with their numbers.

    The library lays a sheet out in full, so one far-away cell can cost gigabytes. It therefore runs in a process of
    its own, with limited memory.
    """
    try:
        child = subprocess.run(
            [sys.executable, "-P", _CHILD], input=content, capture_output=True, timeout=TIMEOUT_S, check=True
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired):
        message = Text("The workbook is too large to read. Copy only the cells with test cases into a new one.")
        raise Invalid.about("file", message) from None
    answer = json.loads(child.stdout)
    if "fault" in answer:
        raise Invalid.about("file", Text("The workbook cannot be read: {cause}", cause=answer["fault"]))
    return {name: [(number, cells) for number, cells in rows] for name, rows in answer["sheets"].items()}
