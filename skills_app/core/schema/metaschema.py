"""Whether a schema is valid JSON Schema, as judged by the `jsonschema` package against its draft's metaschema.

Giving `jsonschema` each whole schema would be too slow for an import of thousands of tools. But the same parts, such
as `{"type": "string"}`, appear again and again. So each part is checked by itself, without its title and description,
and the result is cached.
"""

import json
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from skills_app.core.schema.walk import HOLDS_NAMED_SCHEMAS

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

# Keywords whose value is a list of schemas, and those whose value is one schema. `items` can be either.
_LISTS = {"allOf", "anyOf", "oneOf", "prefixItems", "items"}
_SINGLES = {
    *("items", "additionalItems", "unevaluatedItems", "contains", "propertyNames", "contentSchema"),
    *("additionalProperties", "unevaluatedProperties", "not", "if", "then", "else"),
}
_WORDING = {"title", "description"}
# `jsonschema` looks for duplicates by comparing every pair, which could take minutes in a long list. So it sees only
# this many items. The rest are checked when the schema is compiled.
_JUDGED_ITEMS = 200
_MAX_CACHED_CHARS = 2000

Path = tuple[str | int, ...]


class Fault(NamedTuple):
    path: Path
    value: Any
    message: str


def first_fault(schema: Any, draft: str) -> Fault | None:
    """The first thing that makes the schema invalid, or None. `draft` is, for example, "2020-12" or "draft-07"."""
    for path, part in _parts(schema, draft, ()):
        text = json.dumps(part)
        judge = _judge_cached if len(text) <= _MAX_CACHED_CHARS else _judge
        if fault := judge(text, draft):
            return fault._replace(path=(*path, *fault.path))
    return None


def _parts(schema: Any, draft: str, path: Path) -> Iterator[tuple[Path, Any]]:
    """Every schema within this one, itself included, each with the schemas inside it emptied or left out."""
    if not isinstance(schema, dict):
        yield path, schema
        return
    part: dict[str, Any] = {}
    inner: dict[Path, Any] = {}
    for keyword, value in schema.items():
        if not _is_restricted(keyword[:100], draft) or (keyword in _WORDING and isinstance(value, str)):
            continue
        if keyword in HOLDS_NAMED_SCHEMAS and isinstance(value, dict):
            inner |= {(keyword, name): each for name, each in value.items() if isinstance(each, dict)}
            part[keyword] = {name: _shortened(each) for name, each in value.items() if not isinstance(each, dict)}
        elif keyword in _LISTS and isinstance(value, list):
            inner |= {(keyword, place): each for place, each in enumerate(value) if isinstance(each, dict)}
            part[keyword] = [{} if isinstance(each, dict) else each for each in _shortened(value)]
        elif keyword in _SINGLES and isinstance(value, dict):
            inner[keyword,] = value
            part[keyword] = {}
        else:
            part[keyword] = _shortened(value)
    yield path, part
    for steps, each in inner.items():
        yield from _parts(each, draft, (*path, *steps))


def _shortened(value: Any) -> Any:
    return value[:_JUDGED_ITEMS] if isinstance(value, list) else value


@lru_cache(maxsize=1024)
def _is_restricted(keyword: str, draft: str) -> bool:
    """False for a keyword that may hold anything, such as `default` or one that the draft does not know."""
    return not _validator(draft).is_valid({keyword: None})


def _judge(text: str, draft: str) -> Fault | None:
    error = next(_validator(draft).iter_errors(json.loads(text)), None)
    return None if error is None else Fault(tuple(error.absolute_path), error.instance, error.message)


_judge_cached = lru_cache(maxsize=4096)(_judge)


@cache
def _validator(draft: str) -> "Validator":
    import jsonschema  # Imported late, since a process that saves no schema has no use for it.

    kind = {
        "draft-04": jsonschema.Draft4Validator,
        "draft-06": jsonschema.Draft6Validator,
        "draft-07": jsonschema.Draft7Validator,
        "2019-09": jsonschema.Draft201909Validator,
        "2020-12": jsonschema.Draft202012Validator,
    }[draft]
    # No format checker: it would read patterns with Python's `re`, which lacks `\p{Han}`.
    return kind(kind.META_SCHEMA)
