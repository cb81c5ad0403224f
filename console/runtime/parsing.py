"""Turns a JSON body or a query into its typed definition, or refuses it with a message for each field.

msgspec does the checking. This module adds what all runtime requests share: null means that a field was left out, and
a whole number may stand for text, because applications often keep ids as numbers.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct, inspect

from skills_app.core.errors import Invalid
from skills_app.core.text import Text

S = TypeVar("S", bound=Struct)

_EXPECTED = {
    inspect.StrType: Text("Expected text."),
    inspect.IntType: Text("Expected a whole number."),
    inspect.BoolType: Text("Expected true or false."),
    inspect.ListType: Text("Expected a list."),
    inspect.DictType: Text("Expected an object."),
}
_LONGEST_NAME = 100
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")


class Parser(Generic[S]):
    def __init__(self, definition: type[S]) -> None:
        described = inspect.type_info(definition)
        assert isinstance(described, inspect.StructType)
        self._definition, self._refuses_unknown = definition, described.forbid_unknown_fields
        self._types = {field.name: _plain_type(field.type) for field in described.fields}
        self._texts = {name for name, kind in self._types.items() if isinstance(kind, inspect.StrType)}
        self._numbers = [name for name, kind in self._types.items() if isinstance(kind, inspect.IntType)]
        self._take_null = {name for name, kind in self._types.items() if isinstance(kind, inspect.AnyType)}

    def parse_query(self, sent: Mapping[str, str]) -> S:
        """In a query, whole numbers are text too."""
        numbers = {name: int(sent[name]) for name in self._numbers if _WHOLE_NUMBER.fullmatch(sent.get(name, ""))}
        return self._parse_leniently({**sent, **numbers} if numbers else sent)

    def parse(self, sent: Mapping[str, Any]) -> S:
        try:
            return msgspec.convert(sent, self._definition)
        except (msgspec.ValidationError, UnicodeError):  # A field's name may hold half of a surrogate pair.
            return self._parse_leniently(sent)

    def _parse_leniently(self, sent: Mapping[str, Any]) -> S:
        given = {}
        for name, value in sent.items():
            if name not in self._types:
                if self._refuses_unknown:
                    unknown = [name[:_LONGEST_NAME] for name in sent if name not in self._types]
                    raise Invalid.by_field({name: [Text("There is no such field.")] for name in unknown})
            elif value is not None or name in self._take_null:
                given[name] = str(value) if type(value) is int and name in self._texts else value
        try:
            return msgspec.convert(given, self._definition)
        except msgspec.ValidationError:
            raise Invalid.by_field({name: [fault] for name, fault in self._faults(given)}) from None

    def _faults(self, given: dict[str, Any]) -> Iterator[tuple[str, str]]:
        """msgspec stops at the first fault and words it for programmers, so each field is checked again alone."""
        for field in msgspec.structs.fields(self._definition):
            name, kind = field.name, self._types[field.name]
            if name in given:
                try:
                    msgspec.convert(given[name], field.type)
                except msgspec.ValidationError:
                    yield from _explain(name, kind, given[name])
            elif field.required:
                yield name, Text("This field is required.") if name in self._texts else _EXPECTED[type(kind)]


def _plain_type(kind: inspect.Type) -> inspect.Type:
    """The type without its description, and without the None that an optional field allows."""
    if isinstance(kind, inspect.Metadata):
        return _plain_type(kind.type)
    return _plain_type(kind.types[0]) if isinstance(kind, inspect.UnionType) else kind


def _explain(name: str, kind: inspect.Type, value: Any) -> Iterator[tuple[str, str]]:
    """Why msgspec refused this value."""
    match kind, value:
        case inspect.StrType(max_length=int(limit)), str():
            yield name, Text("At most {max_length} characters.", max_length=limit)
        case inspect.IntType(ge=int(least)), int() if type(value) is int and value < least:
            yield name, Text("Must be at least {ge}.", ge=least)
        case inspect.IntType(le=int(most)), int() if type(value) is int:
            yield name, Text("Must be at most {le}.", le=most)
        case inspect.ListType(max_length=int(limit)), list() if len(value) > limit:
            yield name, Text("At most {max_length} allowed.", max_length=limit)
        case inspect.ListType(item_type=inspect.StrType()), list():
            wrong = (index for index, item in enumerate(value) if not isinstance(item, str))
            yield from ((f"{name}.{index}", _EXPECTED[inspect.StrType]) for index in wrong)
        case _:
            yield name, _EXPECTED[type(kind)]
