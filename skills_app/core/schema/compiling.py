"""Compiles a schema with `jsonschema-rs`.

Schemas are read as draft 2020-12 unless ``$schema`` names an older draft. Nothing is ever fetched.
"""

from typing import Any

import jsonschema_rs

from skills_app.core.schema import patterns
from skills_app.core.schema.walk import subschemas
from skills_app.core.values.decimals import LongDecimal, with_long_decimals

MAX_NAME_PATTERNS = 10
MAX_NAME_PATTERN_BYTES = 256 * 1024

_DRAFTS: dict[str, Any] = {
    "draft-04": jsonschema_rs.Draft4Validator,
    "draft-06": jsonschema_rs.Draft6Validator,
    "draft-07": jsonschema_rs.Draft7Validator,
    "2019-09": jsonschema_rs.Draft201909Validator,
}


class _EnumKeyword:
    """Replaces the library's ``enum``, which copies every option into each error. That can take gigabytes."""

    def __init__(self, parent_schema: Any, value: list[Any], schema_path: Any) -> None:
        self._texts = frozenset(option for option in value if isinstance(option, str))
        others = [option for option in value if not isinstance(option, str)]
        self._others = jsonschema_rs.Draft202012Validator({"enum": others}) if others else None

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str):
            listed = instance in self._texts
        else:
            listed = self._others is not None and self._others.is_valid(instance)
        if not listed:
            raise ValueError("not listed")


def draft_of(schema: Any) -> str:
    declared = str(schema.get("$schema")) if isinstance(schema, dict) else ""
    if older := next((name for name in _DRAFTS if name in declared), None):
        return older
    # Before draft 2020-12, a tuple was written as a list under `items`. Such schemas rarely name their draft.
    has_tuples = any(isinstance(each.get("items"), list) for each, _ in subschemas(schema))
    return "2019-09" if has_tuples else "2020-12"


def has_costly_name_patterns(schema: Any) -> bool:
    """Whether the schema's `patternProperties` would be slow to compile.

    The library compiles them itself, and blocks all other threads meanwhile. Thirty patterns can take a second.
    """
    named = [each.get("patternProperties") for each, _ in subschemas(schema)]
    sources = [source for each in named if isinstance(each, dict) for source in each]
    if len(sources) > MAX_NAME_PATTERNS:
        return True
    options = jsonschema_rs.FancyRegexOptions(size_limit=MAX_NAME_PATTERN_BYTES)
    try:
        for source in sources:
            jsonschema_rs.Draft202012Validator({"patternProperties": {source: False}}, pattern_options=options)
    except ValueError:
        return True
    return False


def compile_schema(schema: Any, formats: bool = True) -> Any:
    return _DRAFTS.get(draft_of(schema), jsonschema_rs.Draft202012Validator)(
        with_long_decimals(schema, LongDecimal.for_schema),
        validate_formats=formats,
        offline=True,
        keywords={"pattern": patterns.PatternKeyword, "enum": _EnumKeyword},
        pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=10_000),
    )
