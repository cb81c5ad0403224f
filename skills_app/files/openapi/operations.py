"""One skill for each path and method."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from skills_app.core.errors import Invalid
from skills_app.core.schema.walk import as_schema
from skills_app.core.text import Text, shortened
from skills_app.files.documents import mapping, sequence, words
from skills_app.files.found import Found, Note, Reading, Target
from skills_app.files.naming import is_safe
from skills_app.files.openapi.arguments import arguments_of
from skills_app.files.openapi.document import Document
from skills_app.files.openapi.requests import JSON, Body, Parameter, request_of
from skills_app.files.openapi.responses import accept_of, returns_of
from skills_app.files.openapi.schemas import Schemas
from skills_app.files.openapi.servers import Server, Servers, servers_at

_METHODS = ("get", "put", "post", "delete", "patch", "head", "options", "trace", "query")
_ABOUT_THE_PATH = ("summary", "description", "servers", "parameters", "additionalOperations")
_JSON_IN_A_CHARSET = re.compile(rf"{JSON}\s*;\s*charset=[^;]*", re.IGNORECASE)
_MAX_DESCRIPTION = 4000


class _Operation(NamedTuple):
    method: str
    path: str
    item: dict[str, Any]
    written: dict[str, Any]
    servers: list[Server]

    @property
    def request(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def id(self) -> str:
        return words(self.written.get("operationId"))


def is_openapi(document: Any) -> bool:
    return isinstance(document, dict) and any(
        isinstance(document.get(key), str | int | float) for key in ("openapi", "swagger")
    )


def read_openapi(source: str, content: dict[str, Any], target: Target | None, reading: Reading) -> None:
    if target is None or target.kind != "http":
        raise Invalid.about("connection", Text("An OpenAPI document needs an HTTP connection to call. Choose one."))
    document = Document(source, content, reading.files, reading.encoding)
    operations = _operations(source, document, reading)
    servers = Servers(target, document.content, [operation.servers for operation in operations])
    schemas, keys = Schemas(document), _api_keys(document)
    ids = Counter(operation.id for operation in operations)
    for operation in operations:
        where = f"{source}: {operation.request}"
        with reading.skipping(where):
            found = Found(where, f"{operation.method.lower()} {operation.path}", "operation", {}, target.name)
            base_path = servers.base_path(operation.servers, found.warnings)
            _describe(found, document, schemas, operation, target, base_path)
            if operation.id and ids[operation.id] == 1:
                found.original = operation.id
                if not is_safe(operation.id):
                    found.fields["title"] = operation.id[:200]
            reading.found.append(found)
    reading.parts |= document.files_used
    if base := servers.added_path:
        reason = Text("Paths start with the document's base path, {path}, as the connection's URL has none.", path=base)
        reading.warnings.append(Note(source, reason))
    demands = (operation.written.get("security", content.get("security")) for operation in operations)
    missing = dict.fromkeys(reason for demand in demands for reason in _missing_keys(demand, keys, target))
    reading.warnings += [Note(source, reason) for reason in missing]


def _operations(source: str, document: Document, reading: Reading) -> list[_Operation]:
    found = []
    for path, written in document.resolved(document.content.get("paths"), "paths").items():
        with reading.skipping(f"{source}: {path}"):
            item = {} if path.startswith("x-") else document.resolved(written, path)
            others = mapping(item.get("additionalOperations"), "additionalOperations")
            own = {key: value for key, value in item.items() if key not in _ABOUT_THE_PATH and key[:2] != "x-"}
            for key, value in (own | others).items():
                if key.lower() not in _METHODS and key not in others:
                    reason = Text("{name} is not a method or a field of a path, so it is left out.", name=key)
                    reading.warnings.append(Note(f"{source}: {path}", reason))
                    continue
                with reading.skipping(f"{source}: {key.upper()} {path}"):
                    operation = document.resolved(value, key)
                    servers = servers_at(operation, item, document.content)
                    found.append(_Operation(key.upper(), path, item, operation, servers))
    return found


def _describe(
    found: Found, document: Document, schemas: Schemas, operation: _Operation, target: Target, base_path: str
) -> None:
    parameters, body = request_of(document, operation.item, operation.written, found.warnings)
    route = _route(operation.path, parameters)
    arguments = arguments_of(schemas, operation.method, route, parameters, body, target)
    executor = {
        "type": "http",
        "connection": target.name,
        "method": operation.method,
        "path": base_path + route,
        "place": arguments.place,
        **_encoding(body),
        **({"optional_body": True} if arguments.optional_body else {}),
    }
    found.fields = {**_wording(operation), "parameters": arguments.checked_schema(), "executor": executor}
    found.warnings += dict.fromkeys(arguments.warnings)
    try:
        if accept := accept_of(document, operation.written):
            executor["accept"] = accept
        if returns := returns_of(document, operation.written, target.result_path):
            found.fields["returns"] = returns
    except Invalid as fault:
        found.warnings.append(Text("Its answer is not described: {cause}", cause=fault.message))
    if operation.written.get("deprecated") is True:
        found.warnings.append(Text("The document marks it as deprecated."))


def _route(path: str, parameters: list[Parameter]) -> str:
    # Some documents tell two operations on one path apart by a fragment, which is never sent.
    route = "/" + path.partition("#")[0].removeprefix("/")
    route = _without_query_template(route, {each.name for each in parameters if each.location == "query"})
    # Others keep their framework's spelling of a parameter: `:id`, `<int:id>`, `{id:[0-9]+}` or `{id+}`.
    names = {parameter.name for parameter in parameters if parameter.location == "path"}

    def respelled(match: re.Match[str]) -> str:
        name = match[1] or match[2] or match[3]
        return f"{{{name}}}" if name in names and match[0][1:-1] not in names - {name} else match[0]

    return re.sub(r"(?<=/):(\w+)|<(?:\w+:)?(\w+)>|\{[*+]?(\w+)(?:[*+?]|[:=][^{}]*)?\}", respelled, route)


def _without_query_template(route: str, names: set[str]) -> str:
    """Some documents repeat the query's parameters in the path, as `{?page,size}` or `?page={page}`."""
    path, _, query = re.sub(r"\{[?&][^{}]*\}", "", route).partition("?")
    kept = [pair for pair in query.split("&") if pair and pair not in {f"{name}={{{name}}}" for name in names}]
    return f"{path}?{'&'.join(kept)}" if kept else path


def _wording(operation: _Operation) -> dict[str, Any]:
    summary, details = words(operation.written.get("summary")), words(operation.written.get("description"))
    told = details if details.startswith(summary.rstrip(".")) else f"{summary}\n\n{details}".strip()
    told = told or words(operation.item.get("description")) or words(operation.item.get("summary"))
    written = operation.written.get("tags")
    listed = [written] if isinstance(written, str) else sequence(written, "tags")
    tags = [words(tag)[:100] for tag in listed if words(tag)][:100]
    return {
        "description": shortened(told or operation.request, _MAX_DESCRIPTION),
        **({"title": shortened(" ".join(summary.split()).rstrip("."), 200)} if summary else {}),
        **({"group": tags[0], "tags": tags} if tags else {}),
    }


def _encoding(body: Body | None) -> dict[str, str]:
    if body is None:
        return {}
    special = body.encoding in ("json", "text") and not _JSON_IN_A_CHARSET.fullmatch(body.media_type)
    named = special and body.media_type != JSON and (body.encoding == "text" or "*" not in body.media_type)
    named &= body.media_type != "text/*"
    return {"encoding": body.encoding, **({"content_type": body.media_type} if named else {})}


def _api_keys(document: Document) -> dict[str, tuple[str, str]]:
    """The place and name of each key that the document knows, by its scheme."""
    components = as_schema(document.content.get("components"))
    schemes = as_schema(components.get("securitySchemes", document.content.get("securityDefinitions")))
    keys = {}
    with suppress(Invalid):  # A broken scheme is ignored, since no request depends on it.
        for name, written in document.resolved(schemes, "securitySchemes").items():
            if (scheme := as_schema(document.followed(written))).get("type") == "apiKey":
                keys[name] = words(scheme.get("in")), words(scheme.get("name"))
    return keys


def _missing_keys(demand: Any, keys: dict[str, tuple[str, str]], target: Target) -> Iterator[Text]:
    """Warn about API keys that the connection does not send, but only if every way to sign in lacks one."""

    def is_sent(place: str, name: str) -> bool:
        if place == "query":
            return name in target.query_names
        header = "cookie" if place == "cookie" else name.lower()
        return header == "authorization" or header in target.header_names  # OAuth sets that header too.

    ways = [as_schema(way) for way in demand] if isinstance(demand, list) else []
    lacking = [[keys[name] for name in way if name in keys and not is_sent(*keys[name])] for way in ways]
    for place, name in lacking[0] if lacking and all(lacking) else ():
        yield Text("The API wants the key {name} in the {place}. Set it on the connection.", name=name, place=place)
