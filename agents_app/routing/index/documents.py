"""The text of a skill that ranking reads."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

from skills_app.core.definition.fields import Definition
from skills_app.core.values.jsontext import storable
from skills_app.core.values.words import spaced

MAX_CHARS = 2000
MAX_EXAMPLES = 100
MAX_EXAMPLE_CHARS = 1000


class Document(NamedTuple):
    skill: str
    name: str  # The name as words, and the title.
    description: str
    whole: str  # The name, description, tags, group and parameters together.
    examples: tuple[str, ...]

    def digest(self) -> bytes:
        return blake2b(repr(self).encode(), digest_size=16).digest()


def document_of(definition: Definition) -> Document:
    name = spaced(definition.name) or definition.name
    if definition.title != definition.name:
        name = f"{name} {definition.title}"
    description = definition.description.strip()[:MAX_CHARS] or name
    labels = [*definition.tags, *filter(None, [definition.group])]
    whole = " ".join([f"{name}: {description}", *labels, *_parameters(definition.visible_parameters)])
    examples = dict.fromkeys(storable(example.strip()[:MAX_EXAMPLE_CHARS]) for example in definition.examples)
    kept = tuple(filter(None, examples))[:MAX_EXAMPLES]
    return Document(definition.name, name, description, storable(whole[: 2 * MAX_CHARS]), kept)


def _parameters(schema: Any) -> Iterator[str]:
    """One line for each parameter, at any depth: its name, its description and its choices."""
    if not isinstance(schema, dict):
        return
    for name, field in schema.get("properties", {}).items():
        if isinstance(field, dict):
            choices = (choice for choice in field.get("enum", []) if isinstance(choice, str))
            yield f"{spaced(name)}: {field.get('description', '')} {' '.join(choices)}".strip()
            yield from _parameters(field)
    for inner in (schema.get("items"), *schema.get("$defs", {}).values()):
        yield from _parameters(inner)
