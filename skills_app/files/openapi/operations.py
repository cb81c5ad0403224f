"""One skill for each path and method."""

import re
from collections import Counter
from typing import Any
from urllib.parse import urlsplit

from skills_app.core.definition.checks import PLACEHOLDER
from skills_app.core.errors import Invalid
from skills_app.core.text import Text, shortened
from skills_app.files.documents import mapping, sequence, words
from skills_app.files.found import Found, Note, Reading, Target
from skills_app.files.naming import is_safe
from skills_app.files.openapi.arguments import arguments_of
from skills_app.files.openapi.document import Document
from skills_app.files.openapi.requests import JSON, Body, request_of

_METHODS = ("get", "put", "post", "delete", "patch", "head", "options", "trace")
_MAX_DESCRIPTION = 4000


def is_openapi(document: Any) -> bool:
    return isinstance(document, dict) and any(
        isinstance(document.get(key), str | int | float) for key in ("openapi", "swagger")
    )


def read_openapi(source: str, content: dict[str, Any], target: Target | None, reading: Reading) -> None:
    if target is None or target.kind != "http":
        raise Invalid.about("connection", Text("An OpenAPI document needs an HTTP connection to call. Choose one."))
    document = Document(content)
    listed = []
    for path, written in mapping(content.get("paths"), "paths").items():
        with reading.skipping(f"{source}: {path}"):
            item = {} if path.startswith("x-") else document.resolved(written, path)
            listed += [(method, path, item) for method in item if method in _METHODS]
    ids = Counter(_operation_id(item[method]) for method, _, item in listed)
    for method, path, item in listed:
        where = f"{source}: {method.upper()} {path}"
        with reading.skipping(where):
            found = _read_operation(document, where, method, path, item, target)
            if (operation_id := _operation_id(item[method])) and ids[operation_id] == 1:
                found.original = operation_id
                if not is_safe(operation_id):
                    found.fields["title"] = operation_id[:200]
            reading.found.append(found)
    if target.base_path is None and (base := _base_path(target, content)):
        reason = Text("Paths start with the document's base path, {path}, as the connection's URL has none.", path=base)
        reading.warnings.append(Note(source, reason))


def _read_operation(
    document: Document, source: str, method: str, path: str, item: dict[str, Any], target: Target
) -> Found:
    operation = mapping(item[method], method)
    parameters, body = request_of(document, item, operation)
    # Some documents tell two operations on one path apart by a fragment, which is never sent.
    route = "/" + path.partition("#")[0].removeprefix("/")
    arguments = arguments_of(document, method.upper(), route, parameters, body, target.header_names)
    executor = {
        "type": "http",
        "connection": target.name,
        "method": method.upper(),
        "path": _base_path(target, operation, item, document.content) + route,
        "place": arguments.place,
        **_encoding(body),
    }
    fields = {**_wording(operation, f"{method.upper()} {path}"), "parameters": arguments.schema(), "executor": executor}
    found = Found(source, f"{method} {path}", "operation", fields, target.name, warnings=arguments.warnings)
    if operation.get("deprecated") is True:
        found.warnings.append(Text("The document marks it as deprecated."))
    return found


def _operation_id(operation: Any) -> str:
    return words(operation.get("operationId")) if isinstance(operation, dict) else ""


def _wording(operation: dict[str, Any], request: str) -> dict[str, Any]:
    summary, details = words(operation.get("summary")), words(operation.get("description"))
    told = details if details.startswith(summary.rstrip(".")) else f"{summary}\n\n{details}".strip()
    tags = [words(tag)[:100] for tag in sequence(operation.get("tags"), "tags") if words(tag)][:100]
    return {
        "description": shortened(told or request, _MAX_DESCRIPTION),
        **({"title": shortened(" ".join(summary.split()).rstrip("."), 200)} if summary else {}),
        **({"group": tags[0], "tags": tags} if tags else {}),
    }


def _encoding(body: Body | None) -> dict[str, str]:
    if body is None:
        return {}
    special = body.encoding in ("json", "text") and not body.media_type.startswith(JSON + ";")
    named = special and body.media_type != JSON and "*" not in body.media_type
    return {"encoding": body.encoding, **({"content_type": body.media_type} if named else {})}


def _base_path(target: Target, *levels: dict[str, Any]) -> str:
    """A connection's URL stands for the document's server. A bare host still needs the server's path."""
    if target.base_path is not None:
        written = target.base_path
    elif urlsplit(target.url).path.strip("/"):
        written = ""
    else:
        written = next((path for level in levels if (path := _server_path(level))), "")
    return f"/{written.strip('/')}".rstrip("/")


def _server_path(level: dict[str, Any]) -> str:
    servers = level.get("servers")
    if not (isinstance(servers, list) and servers and isinstance(servers[0], dict)):
        return words(level.get("basePath"))
    variables = mapping(servers[0].get("variables"), "variables")
    url = PLACEHOLDER.sub(
        lambda match: str(mapping(variables.get(match[1]), match[1]).get("default", "")), words(servers[0].get("url"))
    )
    return re.sub(r"^([\w+.-]*:)?//[^/]*|^[^/]*[.:][^/]*|^\.", "", url) or "/"
