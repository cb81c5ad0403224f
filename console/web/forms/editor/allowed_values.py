"""A parameter's `enum` as one line of text, such as `red, "Washington, DC"`.

A value is written as it is where that is unambiguous, and as JSON otherwise.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values import jsontext

_COMMA = re.compile("[,，、]")
_GAP = re.compile(r"[\s,，、]*")


def spell(values: list[Any], kind: str) -> str:
    """The values as a line. `kind` is the parameter's type, or empty if it has none or several."""
    others, as_text = _non_strings(values), _holds_text(values, kind)

    def is_plain(text: str) -> bool:
        is_one_word = text.isprintable() and text[:1] not in '"[{' and not _COMMA.search(text) and text == text.strip()
        return is_one_word and text not in others and _value(text, kind, as_text) == text

    return ", ".join(value if isinstance(value, str) and is_plain(value) else _as_json(value) for value in values)


def read(line: str, kind: str, before: list[Any], *, retyped: bool) -> list[Any]:
    """Read the values in a line. A value that was there `before` keeps its type, unless the parameter was `retyped`."""
    others, as_text = {} if retyped else _non_strings(before), _holds_text(before, kind)
    return [others[word] if word in others else _value(word, kind, as_text) for word in _words(line)]


def _holds_text(values: list[Any], kind: str) -> bool:
    """Whether an unquoted 1 means the string "1", and not the number."""
    given = [value for value in values if value is not None]
    return kind == "string" if kind else bool(given) and all(isinstance(value, str) for value in given)


def _non_strings(values: list[Any]) -> dict[str, Any]:
    return {_as_json(value): value for value in values if not isinstance(value, str)}


def _as_json(value: Any) -> str:
    return jsontext.storable(jsontext.exactly(partial(json.dumps, ensure_ascii=False), value))


def _value(word: str, kind: str, as_text: bool) -> Any:
    if not as_text or word.startswith('"') or (word == "null" and not kind):
        with suppress(ValueError):
            return jsontext.loads(word)
    if word.startswith('"'):
        raise Invalid.about("parameters", Text("The quotes in the allowed value {value} do not match.", value=word))
    return word


def _words(line: str) -> Iterator[str]:
    """Split at commas, but not at those inside a JSON text, list or object."""
    while line := _GAP.sub("", line, count=1):
        quoted = 0
        with suppress(ValueError, RecursionError):
            quoted = json.JSONDecoder().raw_decode(line)[1]
        end = quoted + len(_COMMA.split(line[quoted:], maxsplit=1)[0])
        yield line[:end].strip()
        line = line[end:]
