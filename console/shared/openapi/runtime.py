"""The runtime API's half of the document, generated from the types that its routes parse and return."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from starlette.routing import Route

from console.shared.discovery import declared_in
from skills_app.core.errors import Error

_REFERENCE = "#/components/schemas/{name}"
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {"type": "string"},
    "description": "Kept for 7 days. A repeat gets the call's present state, 409 while it runs, or 422 if it differs.",
}
_IF_NONE_MATCH = {
    "name": "If-None-Match",
    "in": "header",
    "schema": {"type": "string"},
    "description": "The ETag of the last list.",
}


@dataclass(frozen=True)
class Description:
    method: str
    tag: str
    text: str
    """The summary, and after a blank line the description."""
    fields: type[msgspec.Struct]
    """The body, or the query of a GET."""
    answer: type
    status: int = 200
    example: dict[str, Any] | None = None
    """An example of the body."""
    body_schema: Callable[[], dict[str, Any]] | None = None
    """Gives the body's schema in place of `fields`, for an operation whose body is parsed by a service."""
    idempotency_key: bool = False
    etag: bool = False
    streams: bool = False


class DescribedRoute(Route):
    def __init__(self, path: str, endpoint: Callable[..., Any], description: Description) -> None:
        super().__init__(path, endpoint, methods=[description.method])
        self.description = description


def paths_and_components() -> tuple[dict[str, Any], dict[str, Any]]:
    declared = [route for routes in declared_in("console.runtime", "routes") for route in routes]
    routes = [route for route in declared if isinstance(route, DescribedRoute)]
    types = [Error, *(route.description.answer for route in routes)]
    (error, *answers), schemas = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    paths: dict[str, Any] = {}
    for route, answer in zip(routes, answers, strict=True):
        paths.setdefault(route.path_format, {})[route.description.method.lower()] = _operation(route, answer)
    refusal = {"type": "object", "required": ["error"], "properties": {"error": error}}
    failure = {"description": "The request was refused.", "content": _as_json(refusal)}
    return paths, {"schemas": schemas, "responses": {"Failure": failure}}


def _operation(route: DescribedRoute, answer: dict[str, Any]) -> dict[str, Any]:
    about = route.description
    summary, _, description = about.text.partition("\n\n")
    # An operation's id is made from its path, without the version and without any parameter except `call_id`.
    name = re.sub(r"/v1|/\{(?!call_id)\w+\}", "", route.path_format)
    operation: dict[str, Any] = {
        "operationId": "_".join(re.findall(r"\w+", f"{about.method.lower()} {name}")),
        "tags": [about.tag],
        "summary": summary.removesuffix("."),
        "description": " ".join(description.split()),
        "parameters": [_parameter(name, "path", {"type": "string"}) for name in route.param_convertors],
        "responses": {str(about.status): {"description": "Done.", "content": _as_json(answer)}},
    }
    fields = about.body_schema() if about.body_schema else _schema_of(about.fields)
    if about.method == "GET":
        operation["parameters"] += [_parameter(name, "query", schema) for name, schema in fields["properties"].items()]
    else:
        examples = {"examples": [about.example]} if about.example else {}
        operation["requestBody"] = {"required": True, "content": _as_json(fields | examples)}
    if about.idempotency_key:
        operation["parameters"].append(_IDEMPOTENCY_KEY)
    if about.etag:
        operation["parameters"].append(_IF_NONE_MATCH)
        operation["responses"]["304"] = {"description": "Nothing has changed."}
    if about.answer is bytes:
        operation["responses"]["200"]["content"] = {"*/*": {"schema": {"type": "string", "format": "binary"}}}
    if about.streams:
        operation["responses"]["200"]["content"]["text/event-stream"] = {"schema": {"type": "string"}}
    return operation


def _schema_of(fields: type[msgspec.Struct]) -> dict[str, Any]:
    """The struct's JSON Schema, without the class's name and docstring, which are meant for readers of the code."""
    (schema,) = msgspec.json.schema_components([fields])[1].values()
    return {keyword: value for keyword, value in schema.items() if keyword not in ("title", "description")}


def _parameter(name: str, place: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "in": place, "required": place == "path", "schema": schema}


def _as_json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
