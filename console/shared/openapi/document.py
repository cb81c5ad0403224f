"""Builds the document: the management API from its views, and the runtime API from its routes."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

from django.conf import settings
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema

from console.shared.access import rule_of
from console.shared.openapi import runtime
from console.shared.review import HeldForReview
from skills_app.accounts.policy import Thing, Verb

MANAGEMENT = "/api/v1/"
_INTRODUCTION = (
    "The management API, under `/api/v1`, takes a management token and can do all that the console can. "
    "The runtime API, under `/runtime/v1`, takes an agent's key, and lists and calls that agent's skills. "
    "The same key opens the MCP server at `/mcp`, which speaks JSON-RPC and is not described here."
)
_SCHEMES = {
    "managementToken": {"type": "http", "scheme": "bearer", "description": "From `agent-skills token`."},
    "agentKey": {"type": "http", "scheme": "bearer", "description": "Shown once, when an agent is created."},
}
_FAILURE = {"$ref": "#/components/responses/Failure"}
_REVIEWED = (Thing.SKILL, Thing.AGENT, Thing.CONNECTION, Thing.GROUP, Thing.IMPORT, Thing.TEAM)
_HELD = {
    "description": "Review is on, and this widens or alters what callers get. Nothing has changed yet.",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/HeldForReview"}}},
}


class Operation(AutoSchema):
    """Derives an operation's id from its method and path, and its tag from its view's module."""

    def get_auth(self) -> list[Any]:
        return []

    def get_operation_id(self) -> str:
        return re.sub(r"\W+", "_", f"{self.method} {self.path.removeprefix(MANAGEMENT)}").strip("_").lower()

    def get_tags(self) -> list[str]:
        return [type(self.view).__module__.rpartition(".")[2].replace("_", " ").capitalize()]


@cache
def document() -> dict[str, Any]:
    generator = SchemaGenerator()
    management = generator.get_schema(public=True)
    endpoints: Any = generator.endpoints
    for path, _, method, view in endpoints:
        if operation := management["paths"].get(path, {}).get(method.lower()):
            _complete(operation, method, view)
            _add_query(operation, management["components"]["schemas"])
    runtime_paths, components = runtime.paths_and_components()
    for operations in runtime_paths.values():
        for operation in operations.values():
            operation["security"] = [{"agentKey": []}]
            operation["responses"]["default"] = _FAILURE
    schemas = management["components"]["schemas"]
    held = HeldForReview.model_json_schema(ref_template="#/components/schemas/{model}")
    schemas |= {**held.pop("$defs"), "HeldForReview": held}
    # Both APIs use a call's `Status`. Any other shared name would make one type replace another.
    assert schemas.keys() & components["schemas"].keys() <= {"Status"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "agent-skills", "version": version("agent-skills-console"), "description": _INTRODUCTION},
        "servers": [{"url": settings.PUBLIC_URL}],
        "paths": runtime_paths | management["paths"],
        "components": components | {"schemas": schemas | components["schemas"], "securitySchemes": _SCHEMES},
    }


def _complete(operation: dict[str, Any], method: str, view: Any) -> None:
    rule = rule_of(view)
    role = rule and rule.least_role(method)
    operation["security"] = [{"managementToken": []}] if role else []
    if role:
        operation["x-role"] = role
    if rule and method != "GET" and rule.write is Verb.CHANGE and rule.thing in _REVIEWED:
        operation["responses"].setdefault("202", _HELD)
    operation["responses"]["default"] = _FAILURE
    for response in operation["responses"].values():
        if response.get("description") == "":
            response["description"] = "Done."


def _add_query(operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    query = operation.pop("x-query", {})
    schemas.update(query.get("$defs", {}))
    for name, schema in query.get("properties", {}).items():
        parameter = {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
        operation.setdefault("parameters", []).append(parameter)
