"""What a definition must satisfy beyond the types of its fields."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from skills_app.core.calls.conditions import rule_problem, success_problem
from skills_app.core.definition.parameters import declared
from skills_app.core.errors import Invalid, TooLarge
from skills_app.core.schema.checks import schema_problems
from skills_app.core.text import Text
from skills_app.core.values import jsontext

if TYPE_CHECKING:
    from skills_app.core.definition.fields import Definition, HttpExecutor

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
MAX_DEFINITION_BYTES = 2 * 1024 * 1024

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
TRANSPORT_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade"}
_STYLES = (
    *("form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"),
    *("simple", "label", "matrix", "json", "file", "text"),
)
_LEAVES_CONNECTION = re.compile(r"^[A-Za-z][\w+.-]*://|^//|(^|/)\.\.?(/|$)|[\\\x00-\x1f]")
_BIND_SOURCE = re.compile(r"user|conversation|agent|context\..+")

Faults = Iterator[tuple[str, str]]
"""Pairs of a field's name and a message."""


def check_size(data: dict[str, Any]) -> None:
    if jsontext.too_deep(data):
        raise Invalid(Text("A definition is nested at most {limit} levels deep.", limit=jsontext.MAX_DEPTH))
    try:
        size = len(jsontext.encode_checked(data))
    except (TypeError, ValueError) as error:
        raise Invalid(Text("A definition holds only JSON values: {cause}", cause=str(error))) from None
    if size > MAX_DEFINITION_BYTES:
        raise TooLarge(Text("A definition is at most {limit} MB.", limit=MAX_DEFINITION_BYTES >> 20))


def check_definition(definition: Definition) -> None:
    fields = defaultdict(list)
    for check in (_wording, _schemas):
        for field, message in check(definition):
            fields[field].append(message)
    if "parameters" not in fields:  # The remaining checks read the schema, so it has to be valid.
        for field, message in (*_expressions(definition), *_arguments(definition)):
            fields[field].append(message)
    if fields:
        raise Invalid.by_field(fields)


def _wording(definition: Definition) -> Faults:
    if not NAME.fullmatch(definition.name):
        yield "name", Text("Use up to 64 letters, digits, _ or -, starting with a letter or _.")
    if not definition.description.strip():
        yield "description", Text("This field cannot be empty.")
    if definition.name in definition.requires:
        yield "requires", Text("A skill cannot require itself.")
    labels = {(path.rpartition(".")[0], label) for path, label in definition.output_labels.items()}
    if len(labels) < len(definition.output_labels):
        yield "output_labels", Text("Two fields of one object cannot share a label.")


def _schemas(definition: Definition) -> Faults:
    schemas = {"parameters": definition.parameters, "returns": definition.returns}
    if definition.executor.type == "prompt":
        schemas["executor.output_schema"] = definition.executor.output_schema
    for field, schema in schemas.items():
        if schema is not None:
            yield from ((field, problem) for problem in schema_problems(schema))
    if definition.parameters["type"] != "object":
        yield "parameters", Text("The parameters must be a schema of type object.")


def _expressions(definition: Definition) -> Faults:
    sources = {"risk": definition.risk}
    sources |= {f"rules.{index}.check": rule.check for index, rule in enumerate(definition.rules)}
    for field, source in sources.items():
        if problem := rule_problem(source, definition):
            yield field, problem
    success = definition.executor.success if definition.executor.type == "http" else None
    if problem := success_problem(success):
        yield "executor.success", problem
    if definition.executor.type == "http" and (poll := definition.executor.poll):
        for field, source in (("done", poll.done), ("failed", poll.failed)):
            if problem := success_problem(source):
                yield f"executor.poll.{field}", problem
    if definition.confirmation_policy == "on_risk" and not definition.risk:
        yield "risk", Text("The policy on_risk needs a risk expression, such as args.amount > 500.")


def _arguments(definition: Definition) -> Faults:
    """Every field that names an argument must name one that exists."""
    known = declared(definition.parameters) | definition.bind.keys()
    for name, source in definition.bind.items():
        if not _BIND_SOURCE.fullmatch(source):
            yield "bind", Text("Bind {name} to user, conversation, agent or context.NAME.", name=name)
    for path in definition.ask_user:
        if path in definition.bind:
            yield "ask_user", Text("{name} is bound, so the model cannot ask for it.", name=path)
        elif not {path, path.partition(".")[0]} & known:
            yield "ask_user", _not_a_parameter(path)
    if definition.executor.type == "http":
        yield from _request(definition.executor, known)


def _request(executor: HttpExecutor, known: set[str]) -> Faults:
    for field, path in (("path", executor.path), ("poll.url", executor.poll.url if executor.poll else None)):
        if path and _LEAVES_CONNECTION.search(unquote(path.partition("?")[0])):
            yield f"executor.{field}", Text("Give a path below the connection's URL, such as /orders.")
    renamed = {place.name for place in executor.place.values() if place.location == "path"}
    placeholders = PLACEHOLDER.findall(executor.path)
    for name in placeholders:
        if name not in known and name not in renamed:
            yield "executor.path", _not_a_parameter(name)
    for name, place in executor.place.items():
        sent_as = place.name or name
        if name not in known:
            yield "executor.place", _not_a_parameter(name)
        elif place.location == "header" and (
            sent_as.lower() in TRANSPORT_HEADERS or not HEADER_NAME.fullmatch(sent_as)
        ):
            yield "executor.place", Text("An argument cannot set the header {name}.", name=sent_as)
        elif place.location == "path" and sent_as not in placeholders:
            yield "executor.place", Text("{name} is placed in the path, which does not name it.", name=sent_as)
        elif place.style not in (None, *_STYLES):
            yield (
                "executor.place",
                Text("{name} is unknown here. Use {known}.", name=place.style, known=", ".join(_STYLES)),
            )


def _not_a_parameter(name: str) -> Text:
    return Text("{name} is not one of the parameters.", name=name)
