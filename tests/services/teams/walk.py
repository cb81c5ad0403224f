"""Sends a request to every address of the console and the API, each naming the marked team's things."""

import json
import re
from typing import NamedTuple

from django.urls import get_resolver

from tests.harness.in_process import InProcess
from tests.services.teams.marked import DATA, ID, NAME, UUID, is_marked, rows_as_text, tables

# What to send in a field, by its name.
FIELDS = {
    **dict.fromkeys(("skill", "agent", "connection", "team", "group", "webhook", "target", "actor"), NAME),
    **dict.fromkeys(("clone", "files_of", "conversation", "q"), NAME),
    **{field: [NAME] for field in ("skills", "agents", "connections", "webhooks", "grant")},
    **dict.fromkeys(("message", "description", "note", "model"), "Typed."),
    "name": "typed",
    "version": 2,
    "percent": 10,
    "role": "owner",
    "enabled": False,
    "replay": str(UUID),
    "approve": True,
    "happened": True,
    "archived": True,
    "expected_revision": 2,
    "messages": [{"role": "user", "content": "Typed."}],
    "url": "https://typed.example",
}
# A page takes any parameter, and one that is refused would hide the others, so they are sent a few at a time.
PAGE_QUERIES = (["skill"], ["agent", "conversation", "message"], ["q"], ["team", "group"], ["clone", "replay"])
# These change with any request.
BOOKKEEPING = {"Store", "Submission", "Heartbeat"}


class Request(NamedTuple):
    method: str
    path: str
    fields: dict

    @property
    def names_the_team(self):
        return is_marked(self.path + json.dumps(self.fields))


def routes(patterns=None, prefix="/"):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(each, "url_patterns"):
            yield from routes(each.url_patterns, prefix + str(each.pattern))
        elif each.name not in ("sign-out", "change-password"):
            yield prefix + str(each.pattern)


def paths(route, name):
    """The route with each parameter filled in. A number is a version's, or else a row's id."""

    def fill(found):
        converter, _, parameter = found[0][1:-1].rpartition(":")
        if converter == "uuid" or "call" in parameter:
            return str(UUID)
        return ("2" if parameter == "number" else str(ID)) if converter == "int" else name

    return re.sub(r"<[^>]+>", fill, route)


def requests(document, own_name, only=""):
    """`document` is the OpenAPI document. `own_name` is that of the visitor's own things, whose pages list others."""
    operations = {re.sub(r"\{[^}]+}", "", path): item for path, item in document["paths"].items()}
    for route in filter(re.compile(only).search, routes()):
        path, own = paths(route, NAME), paths(route, own_name)
        if own != path:
            yield Request("GET", own, {})
        if described := operations.get(re.sub(r"<[^>]+>", "", route)):
            for method, operation in described.items():
                for fields in _fields_of(operation, document):
                    yield Request(method.upper(), path, fields)
        else:
            queries = [[], *PAGE_QUERIES] if path == route and not route.startswith("/api") else [[]]
            yield from (Request("GET", path, {field: FIELDS[field] for field in query}) for query in queries)
            yield Request("POST", path, {field: value for field, value in FIELDS.items() if field != "messages"})


def agent_requests(document):
    """The same for each operation of the runtime API."""
    for route, operations in document["paths"].items():
        if route.startswith("/runtime/"):
            path = paths(route.replace("{number}", "2").replace("{", "<").replace("}", ">"), NAME)
            for method, operation in operations.items():
                yield from (Request(method.upper(), path, fields) for fields in _fields_of(operation, document))


def _fields_of(operation, document):
    """What the operation requires, alone and with each other field that has a value here."""
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    parameters = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
    known = [*schema.get("properties", ()), *(each["name"] for each in parameters)]
    required = [*schema.get("required", ()), *(each["name"] for each in parameters if each.get("required"))]
    least = {field: FIELDS.get(field, "Typed.") for field in required}
    extras = [{field: FIELDS[field]} for field in known if field in FIELDS and field not in least]
    telling = [extra for extra in extras if is_marked(json.dumps(extra)) or "enabled" in extra]
    return [least | extra for extra in [{}, *telling]]


def send(person, request):
    """The status and the text of the answer."""
    if request.path.startswith("/runtime/"):
        fields = {"params" if request.method == "GET" else "json": request.fields}
        response = person.agent.request(request.method, person.agent.base_url.join(request.path), **fields)
        return response.status_code, response.text
    client, method = person.console, request.method.lower()
    options = {"headers": {"Authorization": f"Bearer {person.api.token}"}} if request.path.startswith("/api") else {}
    if options and method != "get":
        options["content_type"] = "application/json"
    response = getattr(client, method)(request.path, request.fields, **options)
    is_async = getattr(response, "is_async", False)
    body = InProcess.current.portal.call(_joined, response) if is_async else response.getvalue()
    return response.status_code, body.decode(errors="replace") + response.headers.get("Location", "")


async def _joined(response):
    return b"".join([piece async for piece in response])


def faults(person, own_team, walked):
    """Each answer that shows marked data, and each marked row that the requests changed or added.

    The person may make a group of their own with the marked name. So reads go first, and their own rows do not count.
    """
    found, before = [], _rows(own_team)
    for request in sorted(walked, key=lambda request: request.method != "GET"):
        status, text = send(person, request)
        if DATA in text or (NAME in text and not request.names_the_team):
            found.append(f"leak: {request}")
        elif status >= 500:
            found.append(f"crash: {request}")
        elif is_marked(request.path) and request.method == "GET" and status == 200:
            found.append(f"found: {request}")
        person.console.cookies.pop("messages", None)  # A refusal's message would repeat the name on the next page.
    after = _rows(own_team)
    return found + [f"write: {table} {row}" for table in before for row in before[table] ^ after[table]]


def _rows(own_team):
    judged = (model for model in tables() if model.__name__ not in BOOKKEEPING)
    return {
        model.__name__: {row for row in rows_as_text(model) if is_marked(row) and own_team not in row}
        for model in judged
    }
