"""The OpenAPI document, arranged for the API reference page."""

import json
import shlex
from dataclasses import dataclass
from functools import cache
from typing import Any

from console.shared.openapi.document import MANAGEMENT, document
from skills_app.core.schema.shapes import follow_pointer

_PLACEHOLDERS = {"string": "…", "integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}
_MAX_DEPTH = 2
_FIRST_TAGS = ("Skills", "Releases", "Agents", "Connections", "Calls", "Lists", "Calling")


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    required: bool
    default: str
    description: str


@dataclass(frozen=True)
class Endpoint:
    id: str
    method: str
    path: str
    summary: str
    description: str
    role: str
    parameters: list[Field]
    body: list[Field]
    status: str
    answer: list[Field]
    curl: str


@cache
def sections(management: bool) -> dict[str, list[Endpoint]]:
    """One API's endpoints by tag."""
    found: dict[str, list[Endpoint]] = {tag: [] for tag in _FIRST_TAGS}
    for path, operations in document()["paths"].items():
        if path.startswith(MANAGEMENT) == management:
            for method, operation in operations.items():
                found.setdefault(operation["tags"][0], []).append(_endpoint(method.upper(), path, operation))
    return {tag: endpoints for tag, endpoints in found.items() if endpoints}


def _endpoint(method: str, path: str, operation: dict[str, Any]) -> Endpoint:
    status, response = next(iter(operation["responses"].items()))
    parameters = [_resolved(each) for each in operation.get("parameters", ())]
    return Endpoint(
        id=operation["operationId"],
        method=method,
        path=path,
        summary=operation.get("summary", ""),
        description=operation.get("description", ""),
        role=operation.get("x-role", ""),
        parameters=[
            _field(each["name"], each | each["schema"], each.get("required"))
            for each in parameters
            if each["in"] != "path"
        ],
        body=_fields(_content(operation.get("requestBody", {}))),
        status=status,
        answer=_fields(_content(response)),
        curl=_curl(method, path, operation.get("requestBody", {})),
    )


def _content(message: dict[str, Any]) -> dict[str, Any]:
    return _resolved(next((media.get("schema") for media in message.get("content", {}).values()), None))


def _resolved(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, dict):
        return {}
    if "$ref" in schema:
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        return _resolved(follow_pointer(document(), schema["$ref"])) | rest
    return schema


def _fields(schema: dict[str, Any], prefix: str = "", depth: int = 1) -> list[Field]:
    fields = []
    for name, written in schema.get("properties", {}).items():
        child = _resolved(written)
        fields.append(_field(prefix + name, child, name in schema.get("required", ())))
        if depth < _MAX_DEPTH:
            inner = _resolved(child.get("anyOf", [child])[0])
            step = f"{name}[]." if "items" in inner else f"{name}."
            fields += _fields(_resolved(inner.get("items", inner)), step, depth + 1)
    return fields


def _field(name: str, schema: dict[str, Any], required: Any) -> Field:
    default = schema.get("default")
    shown = "" if default in (None, "", [], {}) else json.dumps(default, ensure_ascii=False)
    return Field(name, _type(schema), required is True, shown, schema.get("description", ""))


def _type(schema: dict[str, Any]) -> str:
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(dict.fromkeys(_type(_resolved(choice)) for choice in choices))
    if "enum" in schema or "const" in schema:
        return " | ".join(map(json.dumps, schema.get("enum", [schema.get("const")])))
    if schema.get("type") == "array":
        return f"{_type(_resolved(schema.get('items')))}[]"
    named = schema.get("format") or schema.get("type", "any")
    return named if isinstance(named, str) else " | ".join(named)


def _curl(method: str, path: str, request: dict[str, Any]) -> str:
    secret = "$TOKEN" if path.startswith(MANAGEMENT) else "$AGENT_KEY"
    address = document()["servers"][0]["url"] + "".join(
        part.upper() if index % 2 else part for index, part in enumerate(path.replace("}", "{").split("{"))
    )
    lines = [f"curl {'' if method == 'GET' else f'-X {method} '}{address}", f'-H "Authorization: Bearer {secret}"']
    schema = _content(request)
    needed = {name: _resolved(schema["properties"][name]) for name in schema.get("required", ())}
    if "multipart/form-data" in request.get("content", ()):
        lines.append("-F file=@FILE")
    elif schema and method != "DELETE":
        sample = {name: _PLACEHOLDERS.get(str(child.get("type")), "…") for name, child in needed.items()}
        lines.append(f"--json {shlex.quote(json.dumps(schema.get('examples', [sample])[0], ensure_ascii=False))}")
    return " \\\n  ".join(lines)
