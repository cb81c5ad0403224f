"""The `instructions` executor: a skill's text, or one of its bundled files. Nothing is run."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress

from skills_app.core.calls.files import NEVER_TEXT, new_file, type_by_name
from skills_app.core.calls.vocabulary import CallError
from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.user_files import decoded
from skills_app.executors.base import Failure, Job, Output

_NAMES_SHOWN = 100


def read_instructions(job: Job, files: Mapping[str, bytes]) -> Output:
    asked = str(job.arguments.get("file") or "").strip()
    path = posixpath.normpath(asked.replace("\\", "/"))
    names = ", ".join(sorted(files)[:_NAMES_SHOWN])
    if not asked or path.lower() == "skill.md":
        listing = f"\n\nTo read a bundled file, call this skill with `file` set to one of: {names}"
        return Output(job.definition.instructions + (listing if files else ""))
    if path not in files:
        advice = Text("Choose one of: {names}", names=names) if files else Text("Call again without a file.")
        message = Text("This skill has no file {name}.", name=asked)
        raise Failure(CallError("EXECUTOR_ERROR", message, advice), fault=False)
    if not NEVER_TEXT.match(type_by_name(path) or ""):  # A PDF can be valid UTF-8.
        with suppress(Invalid):
            return Output(decoded(files[path]))
    file = new_file(files[path], name=path)
    return Output(file.described(), files=[file])
