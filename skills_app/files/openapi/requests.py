"""What an operation takes, in one form for OpenAPI 3 and Swagger 2."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.schema.walk import Schema, as_schema, without
from skills_app.core.text import Text
from skills_app.files.documents import mapping, sequence, words, yes_or_no
from skills_app.files.openapi.document import Document

JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"
_ENCODINGS = ("json", "form", "multipart", "text")
_LOCATIONS = {name.lower(): name for name in ("path", "query", "querystring", "header", "cookie", "body", "formData")}
_NOT_SCHEMA = (
    *("name", "in", "required", "collectionFormat", "allowEmptyValue", "allowReserved"),
    *("style", "explode", "examples"),
)
_COLLECTION_FORMATS: dict[str, dict[str, Any]] = {
    "csv": {"explode": False},
    "ssv": {"style": "spaceDelimited", "explode": False},
    "pipes": {"style": "pipeDelimited", "explode": False},
    "tsv": {"style": "tabDelimited", "explode": False},
    "multi": {},
}
_MAX_EXAMPLES = 3


@dataclass
class Parameter:
    """`manner` holds the fields of a placement that say how it is written, where they are not the usual ones."""

    name: str
    location: str
    required: bool
    schema: Schema
    manner: dict[str, Any] = field(default_factory=dict)


@dataclass
class Body:
    media_type: str
    schema: Schema
    required: bool
    description: Any = ""
    manners: dict[str, dict[str, Any]] = field(default_factory=dict)
    examples: list[Any] = field(default_factory=list)

    @property
    def encoding(self) -> str:
        is_any_file = self.media_type.endswith("/*") and self.schema.get("format") == "binary"
        return "text" if is_any_file else encoding_of(self.media_type)


def request_of(
    document: Document, item: dict[str, Any], operation: dict[str, Any], warnings: list[str]
) -> tuple[list[Parameter], Body | None]:
    lists = [sequence(document.followed(level.get("parameters")), "parameters") for level in (item, operation)]
    listed = [_parameter(document, document.resolved(entry, "parameters")) for entries in lists for entry in entries]
    # An operation's parameter replaces its path's parameter of the same name and place.
    parameters = list({_identity(parameter): parameter for parameter in listed}.values())
    plain = [parameter for parameter in parameters if parameter.location not in ("body", "formData")]
    if operation.get("requestBody") is not None:
        body = _request_body(document, document.resolved(operation["requestBody"], "requestBody"))
        if body is None:
            warnings.append(Text("Its requestBody has no content, so no body is sent."))
        return plain, body
    consumes = sequence(operation.get("consumes", document.content.get("consumes")), "consumes")
    bodies = [each for each in parameters if each.location == "body"]
    for unsent in [*bodies[1:], *(each for each in parameters if bodies and each.location == "formData")]:
        warnings.append(Text("A request has only one body, so the parameter {name} is not sent.", name=unsent.name))
    for each in plain if "swagger" in document.content else ():
        if as_schema(each.schema.get("items")).get("type") == "array":
            warnings.append(Text("{name} is a list of lists. The inner lists are sent as JSON.", name=each.name))
    return plain, _swagger_body(parameters, [words(media_type) for media_type in consumes])


def _identity(parameter: Parameter) -> tuple[str, str]:
    return parameter.location, parameter.name.lower() if parameter.location == "header" else parameter.name


def _parameter(document: Document, entry: dict[str, Any]) -> Parameter:
    name, location = words(entry.get("name")), _LOCATIONS.get(words(entry.get("in")).lower())
    if not name or location is None:
        raise Invalid(Text("Each parameter needs a name, and a place such as in: query."))
    manner, media_type = _style(entry, location), ""
    if content := mapping(entry.get("content"), "content"):
        media_type, media = next(iter(content.items()))
        schema = _schema(document.resolved(media, media_type))
        manner = {"style": "json"} if encoding_of(media_type) == "json" else {}
    elif "schema" in entry:
        schema = _schema(entry)
    else:
        schema = without(entry, *_NOT_SCHEMA)
    if location == "querystring":
        if encoding_of(media_type) != "form":
            raise Invalid(Text("{name} is a whole query string that is not a form, which cannot be sent.", name=name))
        location, manner = "query", {"style": "form"}
    if "swagger" in document.content and schema.get("type") == "array" and location != "body":
        manner = dict(_COLLECTION_FORMATS.get(words(entry.get("collectionFormat")), _COLLECTION_FORMATS["csv"]))
        manner = manner if location in ("query", "formData") or "style" in manner else {}
    told = {key: entry[key] for key in ("description", "example") if entry.get(key) is not None}
    if "example" not in entry and (examples := _examples(document, entry)):
        told["examples"] = examples
    return Parameter(
        name, location, location == "path" or bool(yes_or_no(entry.get("required"))), schema | told, manner
    )


def _schema(holder: dict[str, Any]) -> Schema:
    if "itemSchema" in holder and "schema" not in holder:  # For a sequence, such as JSON Lines.
        return {"type": "array", "items": holder["itemSchema"]}
    return {} if holder.get("schema") is True else mapping(holder.get("schema"), "schema")


def _examples(document: Document, holder: dict[str, Any]) -> list[Any]:
    values = [holder.get("example")]
    for entry in list(as_schema(holder.get("examples")).values())[:_MAX_EXAMPLES]:
        with suppress(Invalid):  # A broken example is ignored, since the request does not depend on it.
            example = as_schema(document.followed(entry))
            values.append(example.get("dataValue", example.get("value")))
    return [value for value in values if value is not None]


def _style(entry: dict[str, Any], location: str) -> dict[str, Any]:
    usual = "simple" if location in ("path", "header") else "form"
    style, stated = words(entry.get("style")) or usual, yes_or_no(entry.get("explode"))
    explode = style == "form" if stated is None else stated
    manner: dict[str, Any] = {"allow_reserved": True} if yes_or_no(entry.get("allowReserved")) else {}
    if (style, explode) == (usual, usual == "form"):
        return manner
    return manner | {"explode": explode} | ({} if style == usual else {"style": style})


def _request_body(document: Document, written: dict[str, Any]) -> Body | None:
    content = document.resolved(written.get("content"), "content")
    if not content and "schema" in written:  # As Swagger 2 writes a body.
        content = {JSON: written}
    if not content:
        return None
    media_type = _preferred(list(content))
    media = document.resolved(content[media_type], media_type)
    body = Body(media_type, _schema(media), bool(yes_or_no(written.get("required"))), written.get("description"))
    if body.encoding in ("form", "multipart"):
        ways = mapping(media.get("encoding"), "encoding")
        body.manners = {name: _field_manner(mapping(way, name), body.encoding) for name, way in ways.items()}
    body.examples = [example for example in _examples(document, media) if isinstance(example, dict | list)]
    return body


def _field_manner(way: dict[str, Any], encoding: str) -> dict[str, Any]:
    """A stated style outranks a content type."""
    if way.keys() & {"style", "explode", "allowReserved"}:
        return {"style": "form"} | _style(way, "query")
    content_type = words(way.get("contentType"))
    manner = {"content_type": content_type} if content_type and encoding == "multipart" else {}
    return manner | ({"style": "json"} if "json" in content_type and encoding_of(content_type) == "json" else {})


def _swagger_body(parameters: list[Parameter], consumes: list[str]) -> Body | None:
    for parameter in parameters:
        if parameter.location == "body":
            return Body(_preferred(consumes or [JSON]), parameter.schema, parameter.required)
    fields = [parameter for parameter in parameters if parameter.location == "formData"]
    if not fields:
        return None
    has_file = any(each.schema.get("type") == "file" for each in fields)
    media_type = _MULTIPART if has_file or (_MULTIPART in consumes and _FORM not in consumes) else _FORM
    schema = {
        "properties": {each.name: each.schema for each in fields},
        "required": [each.name for each in fields if each.required],
    }
    return Body(media_type, schema, True, manners={each.name: each.manner for each in fields})


def _preferred(media_types: list[str]) -> str:
    return min(media_types, key=lambda media_type: (_ENCODINGS.index(encoding_of(media_type)), media_type != JSON))


def encoding_of(media_type: str) -> str:
    bare = media_type.partition(";")[0].strip().lower()
    if bare.endswith(("/json", "+json")) or bare in ("*/*", "application/*"):
        return "json"
    return {_FORM: "form", _MULTIPART: "multipart"}.get(bare, "text")
