from pathlib import Path
from typing import Any

from common.results import error

FOLDER = Path(__file__).resolve().parent / "files"


def run(params: dict[str, Any]) -> dict[str, str]:
    # The argument is only looked up in a listing and never used as a path, so it cannot reach outside the folder.
    files = {
        path.relative_to(FOLDER).as_posix(): path
        for path in FOLDER.rglob("*")
        if path.is_file() and path.resolve().is_relative_to(FOLDER)
    }
    name = params["file_path"].removeprefix("./")
    if name not in files:
        return error("FILE_NOT_FOUND", f"No such file. There are: {', '.join(sorted(files))}.")
    return {"file_path": name, "content": files[name].read_text(encoding="utf-8-sig")}
