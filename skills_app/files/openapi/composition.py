"""Reads a schema together with its `$ref` and `allOf` parts, and finds the subtypes that a discriminator picks from."""

from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

from skills_app.core.errors import Invalid
from skills_app.core.schema.walk import Schema, as_schema, without
from skills_app.core.values.jsontext import as_text
from skills_app.files.documents import words, yes_or_no
from skills_app.files.openapi.document import Document
from skills_app.files.openapi.keywords import as_type

Heirs = dict[str, list[str]]
"""For each schema, the components that have it in their `allOf`."""


class Subtype(NamedTuple):
    reference: str
    tags: list[Any]
    """The discriminator's values that choose it. Empty if it can be recognised only by matching its schema."""
    unless: list[Any] | None = None
    """Set only for the default subtype: the values that choose another. Any other value, or none, chooses this one."""


def listed(node: Schema, keyword: str) -> list[Schema]:
    value = node.get(keyword)
    return [as_schema(each) for each in value] if isinstance(value, list) else []


def parts_of(document: Document, node: Schema) -> list[Schema]:
    """The schema and all that a value must match along with it, through `$ref` and `allOf`."""
    parts, seen = [node], set()
    for part in parts:
        parts += listed(part, "allOf")
        if isinstance(reference := part.get("$ref"), str) and reference not in seen:
            seen.add(reference)
            parts.append(as_schema(document.at(reference)))
    return parts


def properties_of(document: Document, parts: list[Schema]) -> dict[str, list[Schema]]:
    """Each property, with what each of the parts says of it."""
    found: dict[str, list[Schema]] = {}
    for part in parts:
        for name, child in as_schema(document.followed(part.get("properties"))).items():
            found.setdefault(name, []).append(as_schema(child))
    return found


def said(document: Document, schemas: list[Schema], keyword: str) -> Any:
    """The nearest value that these schemas, or their parts, give the keyword."""
    parts = (part for schema in schemas for part in ([schema] if keyword in schema else parts_of(document, schema)))
    return next((part[keyword] for part in parts if keyword in part), None)


def read_only_names(document: Document, parts: list[Schema]) -> frozenset[str]:
    properties = properties_of(document, parts)
    return frozenset(name for name, schemas in properties.items() if yes_or_no(said(document, schemas, "readOnly")))


def tag_name(node: Schema) -> str:
    """The property that a discriminator reads. Swagger 2 gives only its name."""
    written = node.get("discriminator")
    return words(written.get("propertyName") if isinstance(written, dict) else written)


def with_own_discriminator(node: Schema) -> Schema:
    """A base schema that is an `allOf` often has its discriminator in one of the parts."""
    parts = listed(node, "allOf")
    holder = next((part for part in parts if tag_name(part) and not part.keys() & {"oneOf", "anyOf"}), None)
    if holder is None or tag_name(node):
        return node
    rest = [without(part, "discriminator") if part is holder else part for part in parts]
    return node | {"allOf": rest, "discriminator": holder["discriminator"]}


def with_inherited_discriminator(document: Document, heirs: Heirs, node: Schema, place: str) -> Schema:
    """A subtype that has heirs of its own chooses among them by its base's discriminator."""
    parts = parts_of(document, node)
    base = next((part for part in parts if tag_name(part)), node)
    if base is node or any(part.keys() & {"oneOf", "anyOf"} for part in parts):
        return node
    family, mapping = {place, *_descendants(heirs, place)}, as_schema(as_schema(base["discriminator"]).get("mapping"))
    own = {tag: reference for tag, reference in mapping.items() if real_place(document, reference) in family}
    if not any(real_place(document, reference) == place for reference in own.values()):
        own[_name(place)] = place
    return node | {"discriminator": {"propertyName": tag_name(base), "mapping": own}}


def subtypes(document: Document, heirs: Heirs, node: Schema, place: str) -> list[Subtype]:
    found = _named_subtypes(document, heirs, node, place)
    if not isinstance(written := as_schema(node["discriminator"]).get("defaultMapping"), str):
        return found
    default = real_place(document, written)
    others = [subtype for subtype in found if subtype.reference != default]
    return [*others, Subtype(default, [], [tag for subtype in others for tag in subtype.tags])]


def _named_subtypes(document: Document, heirs: Heirs, node: Schema, place: str) -> list[Subtype]:
    """The subtypes in the schema's `oneOf` or `anyOf`.

    If it has neither, they are the schemas in its mapping, those that inherit from it, and the schema itself.
    """
    branches = listed(node, "oneOf") or listed(node, "anyOf")
    mapped: dict[str, list[str]] = {}
    for tag, reference in as_schema(as_schema(node["discriminator"]).get("mapping")).items():
        # If the branches are listed anyway, a broken entry in the mapping can be ignored without losing any field.
        with suppress(*([Invalid] if branches else [])):
            mapped.setdefault(real_place(document, reference), []).append(tag)
    if branches:
        references = [real_place(document, branch["$ref"]) for branch in branches if "$ref" in branch]
        return [Subtype(each, _tags(document, node, each, mapped.get(each, []))) for each in references]
    references = [each for each in dict.fromkeys([*mapped, *_descendants(heirs, place)]) if each != place]
    found = [Subtype(each, _tags(document, node, each, mapped.get(each, []))) for each in references]
    claimed = [tag for subtype in found for tag in subtype.tags]
    options = _options(document, [node], tag_name(node))
    unclaimed = [tag for tag in options or ([] if mapped else [_name(place)]) if tag not in claimed]
    own = (_tags(document, node, place, mapped[place]) if place in mapped else []) or unclaimed
    return [*found, Subtype(place, own)] if found and own and place else found


def real_place(document: Document, reference: Any) -> str:
    """One name for a schema, however many bare references lead to it."""
    seen = set()
    place, target = document.locate(str(reference))
    while isinstance(target, dict) and target.keys() == {"$ref"} and place not in seen:
        seen.add(place)
        place, target = document.locate(str(target["$ref"]))
    return place


def heirs_in(document: Document) -> Heirs:
    heirs: Heirs = {}
    for reference in document.components:
        with suppress(Invalid):  # A broken component is reported by the operations that use it.
            place = real_place(document, reference)
            for part in listed(as_schema(document.at(place)), "allOf"):
                if "$ref" in part:
                    heirs.setdefault(real_place(document, part["$ref"]), []).append(place)
    return heirs


def _descendants(heirs: Heirs, place: str) -> list[str]:
    found = [place]
    for each in found:
        found += [heir for heir in heirs.get(each, ()) if heir not in found]
    return found[1:]


def _tags(document: Document, node: Schema, reference: str, mapped: list[str]) -> list[Any]:
    target = as_schema(document.at(reference))
    name = tag_name(node)
    wanted = mapped or [words(target.get("x-discriminator-value")) or _name(reference)]
    if options := _options(document, [target, node], name):
        exact = [option for option in options if as_text(option) in wanted]
        return exact or [option for option in options if as_text(option).lower() in map(str.lower, wanted)]
    declared = properties_of(document, [*parts_of(document, target), *parts_of(document, node)]).get(name, [])
    if not mapped and (not declared or "oneOf" in target or "anyOf" in target):
        return []  # The schema's name is then not a value of the property.
    return [as_type(tag, said(document, declared, "type")) for tag in wanted]


def _options(document: Document, schemas: list[Schema], name: str) -> list[Any]:
    parts = [part for schema in schemas for part in parts_of(document, schema)]
    declared = properties_of(document, parts).get(name, [])
    constant, options = said(document, declared, "const"), said(document, declared, "enum")
    return [constant] if constant is not None else options if isinstance(options, list) else []


def _name(place: str) -> str:
    file, _, pointer = place.partition("#")
    return unquote(pointer.rpartition("/")[2]) or file.rpartition("/")[2].rpartition(".")[0]
