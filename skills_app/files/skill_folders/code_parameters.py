"""The parameters that an executor.py implies, for a skill whose schema.json declares none."""

import re
from typing import Any

_RUN = re.compile(r"^(?:async +)?def +run *\(\s*(\w+)", re.MULTILINE)


def parameters_read_by(code: bytes) -> dict[str, Any] | None:
    """Each name read as `params["name"]` or `params.get("name")`. None if `run` ignores its arguments."""
    text = code.decode(errors="replace")
    run = _RUN.search(text)
    if run is None:
        return None
    use = re.compile(rf"""(?<![\w.]){run[1]}\b(?:(?:\[|\.get\()\s*["']([\w-]{{1,64}})["'])?""")
    names = use.findall(text, run.end())
    if not names:
        return None
    schema: dict[str, Any] = {"type": "object", "properties": {name: {} for name in names if name}}
    # Code that passes the arguments on may need any name.
    return schema if all(names) else schema | {"additionalProperties": True}
