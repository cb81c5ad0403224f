"""What an operation takes, in one form for OpenAPI 3 and Swagger 2."""

from dataclasses import dataclass, field
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.schema.walk import Schema, without
from skills_app.core.text import Text
from skills_app.files.documents import mapping, sequence, words, yes_or_no
from skills_app.files.openapi.document import Document

JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"
_ENCODINGS = ("json", "form", "multipart", "text")
_NOT_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue", "style", "explode", "examples")
_COLLECTION_FORMATS: dict[str, dict[str, Any]] = {
    "csv": {"explode": False},
    "ssv": {"style": "spaceDelimited", "explode": False},
    "pipes": {"style": "pipeDelimited", "explode": False},
    "tsv": {"style": "tabDelimited", "explode": False},
    "multi": {},
}


@dataclass
class Parameter:
    """`manner` is the style and explode of a placement, where they are not the usual ones."""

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

    @property
    def encoding(self) -> str:
        return _encoding(self.media_type)


def request_of(
    document: Document, item: dict[str, Any], operation: dict[str, Any]
) -> tuple[list[Parameter], Body | None]:
    listed = [*sequence(item.get("parameters"), "parameters"), *sequence(operation.get("parameters"), "parameters")]
    resolved = [document.resolved(entry, "parameters") for entry in listed]
    # An operation's parameter replaces its path's parameter of the same name and place.
    written = list({(words(entry.get("name")), words(entry.get("in"))): entry for entry in resolved}.values())
    parameters = [_parameter(entry, "swagger" in document.content) for entry in written]
    plain = [parameter for parameter in parameters if parameter.location not in ("body", "formData")]
    if "requestBody" in operation:
        return plain, _request_body(document.resolved(operation["requestBody"], "requestBody"))
    consumes = sequence(operation.get("consumes", document.content.get("consumes")), "consumes")
    return plain, _swagger_body(parameters, [words(media_type) for media_type in consumes])


def _parameter(entry: dict[str, Any], swagger: bool) -> Parameter:
    name, location = entry.get("name"), entry.get("in")
    if not words(name) or location not in ("path", "query", "header", "cookie", "body", "formData"):
        raise Invalid(Text("Each parameter needs a name, and a place such as in: query."))
    manner = _style(entry)
    if content := mapping(entry.get("content"), "content"):
        media_type, media = next(iter(content.items()))
        schema = mapping(mapping(media, media_type).get("schema"), "schema")
        manner = {"style": "json"} if _encoding(media_type) == "json" else {}
    elif "schema" in entry:
        schema = mapping(entry["schema"], "schema")
    else:
        schema = without(entry, *_NOT_SCHEMA)
    if swagger and schema.get("type") == "array" and location in ("query", "formData"):
        manner = _collection_format(entry)
    told = {key: entry[key] for key in ("description", "example") if entry.get(key) is not None}
    return Parameter(
        str(name), location, location == "path" or bool(yes_or_no(entry.get("required"))), schema | told, manner
    )


def _style(entry: dict[str, Any]) -> dict[str, Any]:
    usual = "simple" if entry.get("in") in ("path", "header") else "form"
    style = entry.get("style", usual)
    explode = entry.get("explode", style == "form")
    if (style, explode) == (usual, usual == "form"):
        return {}
    return {"explode": explode} | ({} if style == usual else {"style": style})


def _collection_format(entry: dict[str, Any]) -> dict[str, Any]:
    return dict(_COLLECTION_FORMATS.get(words(entry.get("collectionFormat")), _COLLECTION_FORMATS["csv"]))


def _request_body(written: dict[str, Any]) -> Body | None:
    content = mapping(written.get("content"), "content")
    if not content:
        return None
    media_type = _preferred(list(content))
    media = mapping(content[media_type], media_type)
    manners = {name: _style(mapping(way, name)) for name, way in mapping(media.get("encoding"), "encoding").items()}
    schema = mapping(media.get("schema"), "schema")
    return Body(media_type, schema, bool(yes_or_no(written.get("required"))), written.get("description"), manners)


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
    return min(media_types, key=lambda media_type: (_ENCODINGS.index(_encoding(media_type)), media_type != JSON))


def _encoding(media_type: str) -> str:
    bare = media_type.partition(";")[0].strip().lower()
    if bare.endswith(("/json", "+json")) or bare in ("*/*", "application/*"):
        return "json"
    return {_FORM: "form", _MULTIPART: "multipart"}.get(bare, "text")
