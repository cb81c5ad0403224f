"""An operation's parameters and body as one flat set of arguments, each with its place in the request."""

from dataclasses import dataclass, field
from typing import Any

from skills_app.core.definition.checks import PLACEHOLDER, TRANSPORT_HEADERS
from skills_app.core.definition.fields import BODY_METHODS
from skills_app.core.errors import Invalid
from skills_app.core.formats.merging import intersection
from skills_app.core.schema.checks import schema_problems
from skills_app.core.schema.walk import Schema, as_schema, types_of
from skills_app.core.text import Text
from skills_app.files.documents import mapping, words
from skills_app.files.openapi.document import Document, readable
from skills_app.files.openapi.requests import Body, Parameter

# The request itself, or the connection, supplies these.
_OWN_HEADERS = frozenset({"accept", "content-type", "authorization", *TRANSPORT_HEADERS})
_NOT_FLAT = ("anyOf", "oneOf", "not", "if", "patternProperties", "minProperties", "dependentRequired")


@dataclass
class Arguments:
    method: str
    path: str
    properties: Schema = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    place: dict[str, dict[str, Any]] = field(default_factory=dict)
    definitions: Schema = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def add(self, name: str, schema: Any, required: bool, location: str, **manner: Any) -> None:
        """A second argument of the same name, such as a body's `id` beside the path's, becomes `body_id`."""
        argument = name
        while argument in self.properties:
            argument = f"{location.replace('whole_body', 'request')}_{argument}"
        self.properties[argument] = schema
        if required:
            self.required.append(argument)
        if argument != name and location != "whole_body":
            manner["name"] = name
        if manner or location not in ("path", "body" if self.method in BODY_METHODS else "query"):
            self.place[argument] = {"location": location, **manner}

    def schema(self) -> Schema:
        required = {"required": self.required} if self.required else {}
        definitions = {"$defs": self.definitions} if self.definitions else {}
        return readable({"type": "object", "properties": self.properties, **required, **definitions})


def arguments_of(
    document: Document, method: str, path: str, parameters: list[Parameter], body: Body | None, headers: frozenset[str]
) -> Arguments:
    arguments = Arguments(method, path)
    sent = _sendable(parameters, headers, arguments)
    shapes = {f"{each.location}:{each.name}": each.schema for each in sent} | ({"body": body.schema} if body else {})
    whole = document.standalone(shapes)
    # Everything after this point relies on the schemas being well formed.
    if problems := schema_problems(whole):
        raise Invalid(problems[0])
    arguments.definitions = whole.get("$defs", {})
    for parameter in sent:
        shape = as_schema(whole["properties"][f"{parameter.location}:{parameter.name}"])
        manner = parameter.manner
        if parameter.location == "query" and "object" in types_of(intersection(shape, arguments.definitions)):
            manner = {"style": "form", **manner}  # without a style, an object is sent as JSON
        arguments.add(parameter.name, shape, parameter.required, parameter.location, **manner)
    if body:
        _add_body(arguments, body, as_schema(whole["properties"]["body"]))
    return arguments


def _sendable(parameters: list[Parameter], headers: frozenset[str], arguments: Arguments) -> list[Parameter]:
    """Path parameters come first, so that they keep the names that the path uses."""
    in_path = {parameter.name: parameter for parameter in parameters if parameter.location == "path"}
    sent = [
        in_path.get(name) or Parameter(name, "path", True, {"type": "string"})
        for name in dict.fromkeys(PLACEHOLDER.findall(arguments.path))
    ]
    for parameter in parameters:
        supplied = parameter.location == "header" and parameter.name.lower() in _OWN_HEADERS | headers
        if parameter.location == "cookie":
            arguments.warnings.append(
                Text("The cookie {name} is not an argument. Set it in the connection's headers.", name=parameter.name)
            )
        elif parameter.location != "path" and not supplied:
            sent.append(parameter)
    return sent


def _add_body(arguments: Arguments, body: Body, schema: Schema) -> None:
    shape = intersection(schema, arguments.definitions)
    if body.encoding != "text" and _is_flat(shape):
        for name, child in shape["properties"].items():
            manner = _manner(name, intersection(as_schema(child), arguments.definitions), body)
            arguments.add(name, child, name in shape.get("required", ()), "body", **manner)
        return
    if body.encoding == "text":
        schema = {"type": "string", "description": f"The request's body, as {body.media_type}."}
    elif body.encoding == "json" and not shape.keys() & {"type", "anyOf", "oneOf", "enum", "const", "items"}:
        schema = {"type": "object", **schema}
    told = {"description": words(body.description)} if words(body.description) else {}
    arguments.add("body", {**told, **schema}, body.required, "whole_body")


def _is_flat(shape: Schema) -> bool:
    """Whether spreading the body's properties among the arguments loses nothing."""
    return (
        bool(shape.get("properties"))
        and "object" in (types_of(shape) or ["object"])
        and shape.get("additionalProperties", False) is False
        and not any(keyword in shape for keyword in _NOT_FLAT)
        and set(shape.get("required", ())) <= shape["properties"].keys()
    )


def _manner(name: str, shape: Schema, body: Body) -> dict[str, Any]:
    item = as_schema(shape.get("items", shape))
    if body.encoding == "multipart" and (item.get("format") == "binary" or "contentMediaType" in item):
        return {"style": "file"}
    return mapping(body.manners.get(name), name)
