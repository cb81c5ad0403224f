"""An operation's parameters and body as one flat set of arguments, each with its place in the request."""

from dataclasses import dataclass, field
from typing import Any

from skills_app.core.calls.files import NEVER_TEXT, UNKNOWN_TYPE
from skills_app.core.definition.checks import PLACEHOLDER, TRANSPORT_HEADERS
from skills_app.core.definition.fields import BODY_METHODS
from skills_app.core.errors import Invalid
from skills_app.core.formats.merging import alternatives, intersection, one_object
from skills_app.core.schema.checks import schema_problems
from skills_app.core.schema.walk import Schema, as_schema, described, types_of, without
from skills_app.core.text import Text, shortened
from skills_app.core.values.jsontext import as_text
from skills_app.executors.http.uploads import is_binary
from skills_app.files.documents import words
from skills_app.files.found import Target
from skills_app.files.openapi import soundness
from skills_app.files.openapi.requests import Body, Parameter
from skills_app.files.openapi.schemas import TAG, Schemas, readable

# The request itself, or the connection, supplies these.
_OWN_HEADERS = frozenset({"accept", "content-type", "authorization", *TRANSPORT_HEADERS})
_TEXT_RULES = ("enum", "pattern", "minLength", "maxLength")
_MAX_QUOTED_SCHEMA_CHARS = 2000
_NOT_FLAT = (
    *("anyOf", "oneOf", "not", "if", "patternProperties", "minProperties", "maxProperties"),
    *("dependentRequired", "dependentSchemas"),
)
_AS_BINARY = "Give the `id` of a file from an earlier result, or the content in base64."
_AS_ANY_FILE = "Give the `id` of a file from an earlier result, a base64 data: URL, or the file's text."


@dataclass
class Arguments:
    method: str
    path: str
    properties: Schema = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    conditions: Schema = field(default_factory=dict)
    """Keywords that tie the arguments to each other."""
    place: dict[str, dict[str, Any]] = field(default_factory=dict)
    optional_body: bool = False
    definitions: Schema = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def add(self, name: str, schema: Any, required: bool, location: str, /, **manner: Any) -> str:
        """A second argument of the same name, such as a body's `id` beside the path's, becomes `body_id`."""
        argument = name
        while argument in self.properties:
            argument = f"{location.replace('whole_body', 'request')}_{argument}"
        self.properties[argument] = schema
        if required:
            self.required.append(argument)
        if argument != name and location != "whole_body":
            manner.setdefault("name", name)
        if manner or location not in ("path", "body" if self.method in BODY_METHODS else "query"):
            self.place[argument] = {"location": location, **manner}
        return argument

    def remarked(self, schema: Any, remark: str) -> Schema:
        """The schema with a remark after its description, which may be that of the component it refers to."""
        told = described(intersection(as_schema(schema), self.definitions), remark)
        return as_schema(schema) | {"description": told["description"]}

    def checked_schema(self) -> Schema:
        required = {"required": self.required} if self.required else {}
        definitions = {"$defs": self.definitions} if self.definitions else {}
        schema = readable(
            {"type": "object", "properties": self.properties, **required, **self.conditions, **definitions}
        )
        self.warnings += soundness.mend_examples(schema)
        self.warnings += soundness.check_satisfiable(schema)
        return schema


def arguments_of(
    schemas: Schemas, method: str, path: str, parameters: list[Parameter], body: Body | None, target: Target
) -> Arguments:
    arguments = Arguments(
        method, path, optional_body=body is None if method in BODY_METHODS else bool(body and not body.required)
    )
    sent = _sendable(parameters, target, arguments)
    shapes = {f"{each.location}:{each.name}": each.schema for each in sent} | ({"body": body.schema} if body else {})
    whole = schemas.standalone(shapes)
    arguments.warnings += soundness.drop_broken_patterns(whole)
    # Everything after this point relies on the schemas being well formed.
    if problems := schema_problems(whole):
        raise Invalid(problems[0])
    soundness.allow_overlaps(whole)
    arguments.definitions = whole.get("$defs", {})
    for parameter in sent:
        shape = as_schema(whole["properties"][f"{parameter.location}:{parameter.name}"])
        manner = parameter.manner
        if parameter.location == "query" and any(map(_is_object, _forms(shape, arguments.definitions))):
            manner = {"style": "form", **manner}  # Without a style, an object is sent as JSON.
        arguments.add(parameter.name, shape, parameter.required, parameter.location, **manner)
    if body:
        _add_body(arguments, body, as_schema(whole["properties"]["body"]))
    return arguments


def _sendable(parameters: list[Parameter], target: Target, arguments: Arguments) -> list[Parameter]:
    """Path parameters come first, so that they keep the names that the path uses."""
    in_path = {parameter.name: parameter for parameter in parameters if parameter.location == "path"}
    sent = [
        in_path.pop(name) if name in in_path else Parameter(name, "path", True, {"type": "string"})
        for name in dict.fromkeys(PLACEHOLDER.findall(arguments.path))
    ]
    arguments.warnings += [Text("The path has no place for its parameter {name}.", name=name) for name in in_path]
    for parameter in parameters:
        name, location = parameter.name, parameter.location
        if location == "cookie":
            arguments.warnings.append(
                Text("The cookie {name} is not an argument. Set it in the connection's headers.", name=name)
            )
        elif (location == "header" and name.lower() not in _OWN_HEADERS | target.header_names) or (
            location == "query" and name not in target.query_names
        ):
            sent.append(parameter)
    return sent


def _add_body(arguments: Arguments, body: Body, schema: Schema) -> None:
    shape = intersection(schema, arguments.definitions)
    told = {"description": words(body.description)} if words(body.description) else {}
    if body.encoding == "text":
        if body.media_type.startswith("multipart/") or "properties" in shape:
            message = Text("Its body is {type}, which the model has to write as one text.", type=body.media_type)
            arguments.warnings.append(message)
        text = _text_body(body, shape, arguments.definitions)
        if _is_base64(shape):
            text["description"] += " Write it in base64."
        elif NEVER_TEXT.match(body.media_type) or shape.get("format") == "binary" or body.media_type == UNKNOWN_TYPE:
            text["description"] += f" {_how_to_give(body.media_type)}"
        arguments.add("body", text, body.required, "whole_body", **{"style": "text"} if _is_base64(shape) else {})
        return
    arguments.warnings += soundness.refused_examples(schema, arguments.definitions, body.examples)
    subtypes = [intersection(branch, arguments.definitions) for branch in shape["anyOf"]] if TAG in shape else []
    if _is_flat(shape):
        _add_fields(arguments, body, shape)
    elif subtypes and all(map(_is_flat, subtypes)) and _is_flat(without(shape, "anyOf") | subtypes[0]):
        _add_subtypes(arguments, body, shape, subtypes)
    else:
        if not shape.keys() & {"type", "anyOf", "oneOf", "enum", "const", "items"}:
            schema = {"type": "object", **schema}
        if not without(shape, "type", "title", "description") and shape.get("type", "object") == "object":
            arguments.warnings.append(Text("The document does not say which fields its body has."))
        fields = one_object(shape, arguments.definitions).get("properties", {}) if body.encoding != "json" else {}
        manners = {name: manner for name, child in fields.items() if (manner := _manner(arguments, body, name, child))}
        if files := [name for name, manner in manners.items() if manner.get("style") == "file"]:
            schema = arguments.remarked({**told, **schema}, f"These are files: {', '.join(files)}. {_AS_ANY_FILE}")
        arguments.add("body", {**told, **schema}, body.required, "whole_body", **{"fields": manners} if manners else {})


def _text_body(body: Body, shape: Schema, definitions: Schema) -> Schema:
    """The schema of a body that is sent as text.

    Rules for a string are kept, and any other schema is only described.
    """
    told = [f"The request's body, as {body.media_type}.", words(body.description) or words(shape.get("description"))]
    if shape.keys() & {"properties", "items"}:
        content = as_text(readable(without(shape, "description") | {"$defs": definitions}))
        told.append(f"Its content has this schema: {shortened(content, _MAX_QUOTED_SCHEMA_CHARS)}")
    is_text = types_of(shape) == ["string"] and shape.get("format") != "binary"
    rules: Schema = {key: shape[key] for key in _TEXT_RULES if is_text and key in shape}
    return {"type": "string", **rules, "description": " ".join(filter(None, told))}


def _add_fields(arguments: Arguments, body: Body, shape: Schema) -> dict[str, str]:
    """Add an argument for each of the body's properties, and return the arguments' names by property.

    If the body is optional, its required fields are needed only once any of its fields is given.
    """
    required, names, files = shape.get("required", []), {}, {}
    for name, child in shape["properties"].items():
        manner = _manner(arguments, body, name, child)
        if manner.get("style") == "file":
            child = arguments.remarked(child, _how_to_give(manner.get("content_type", "")))
        if name in required and not body.required and len(shape["properties"]) > 1:
            child = arguments.remarked(child, "Required, unless the whole body is left out.")
        names[name] = arguments.add(name, child, name in required and body.required, "body", **manner)
        if manner.get("style") == "file":
            files[name] = any("items" in form for form in _forms(child, arguments.definitions))
    for name, is_list in files.items():
        one = {"type": "string", "description": f"The file name for {names[name]}, with its extension."}
        schema = {"type": "array", "items": one} if is_list else one
        arguments.add(f"{name}_filename", schema, False, "file_name", name=name)
    if required and not body.required:
        arguments.optional_body = True
        needs = {names[name]: [names[other] for other in required if other != name] for name in names}
        if needs := {name: others for name, others in needs.items() if others}:
            arguments.conditions["dependentRequired"] = needs
    return names


def _add_subtypes(arguments: Arguments, body: Body, shape: Schema, subtypes: list[Schema]) -> None:
    """Every subtype's fields are arguments, and the discriminator says which of them a call needs."""
    tag, merged = shape[TAG], one_object(shape | {"anyOf": subtypes}, arguments.definitions)
    properties = dict(merged["properties"])
    tags = [
        intersection(as_schema(subtype["properties"].get(tag)), arguments.definitions).get("enum", [])
        for subtype in subtypes
    ]
    if all(tags):
        options = {as_text(value): value for values in tags for value in values}
        declared = intersection(subtypes[0]["properties"][tag], arguments.definitions)
        properties[tag] = without(declared, "const", "default", "examples") | {"enum": list(options.values())}
    for name, child in properties.items():
        owners = [values for subtype, values in zip(subtypes, tags, strict=True) if name in subtype["properties"]]
        if all(tags) and 0 < len(owners) < len(subtypes):
            when = " or ".join(as_text(value) for values in owners for value in values)
            properties[name] = arguments.remarked(child, f"Only when {tag} is {when}.")
    names = _add_fields(arguments, body, merged | {"properties": properties})
    branches = []
    for subtype, values in zip(subtypes, tags, strict=True):
        own = {name: child for name, child in subtype["properties"].items() if child != merged["properties"][name]}
        own |= {tag: {"enum": values}} if values else {}
        needed = [names[name] for name in subtype.get("required", ())]
        branches.append({"properties": {names[name]: child for name, child in own.items()}, "required": needed})
    if body.required or tag not in names:
        arguments.conditions["anyOf"] = branches
    else:
        arguments.conditions["dependentSchemas"] = {names[tag]: {"anyOf": branches}}


def _is_object(shape: Schema) -> bool:
    kinds = types_of(shape)
    return "object" in kinds if kinds else bool(shape.keys() & {"properties", "additionalProperties"})


def _is_flat(shape: Schema) -> bool:
    """Whether spreading the body's properties among the arguments loses nothing."""
    return (
        bool(shape.get("properties"))
        and "object" in (types_of(shape) or ["object"])
        and shape.get("additionalProperties", False) is False
        and not any(keyword in shape for keyword in _NOT_FLAT)
        and set(shape.get("required", ())) <= shape["properties"].keys()
    )


def _forms(schema: Any, definitions: Schema) -> list[Schema]:
    """The schema and its alternatives, since an optional field is often written as "this or null"."""
    shape = intersection(as_schema(schema), definitions)
    return [shape, *(intersection(branch, definitions) for branch in alternatives(shape))]


def _manner(arguments: Arguments, body: Body, name: str, schema: Any) -> dict[str, Any]:
    manner = body.manners.get(name, {})
    if body.encoding == "json":
        return manner
    forms = _forms(schema, arguments.definitions)
    if manner.get("style") == "json" and "string" in types_of(forms[0]):
        manner = without(manner, "style")  # The text is the JSON already.
    if body.encoding == "form":
        return manner
    items = [item for form in forms for item in _forms(form.get("items", form), arguments.definitions)]
    stated = manner.get("content_type") or next((i["contentMediaType"] for i in items if "contentMediaType" in i), "")
    untyped = not any(item.keys() & {"type", "properties", "enum", "const", "anyOf", "oneOf"} for item in items)
    has_bytes = any(item.get("format") == "binary" or "contentMediaType" in item for item in items)
    if not has_bytes and not (untyped and manner.get("style") != "json" and (stated or "file" in name.lower())):
        return manner
    if any(map(_is_base64, items)):  # The server wants the base64 itself, and not the bytes that it stands for.
        return manner
    is_telling = stated not in ("", "application/octet-stream")
    return {"style": "file", **({"content_type": stated} if is_telling else {})}


def _is_base64(schema: Schema) -> bool:
    return schema.get("format") in ("byte", "base64") or schema.get("contentEncoding") in ("base64", "base64url")


def _how_to_give(media_types: str) -> str:
    return _AS_BINARY if is_binary(media_types) else _AS_ANY_FILE
