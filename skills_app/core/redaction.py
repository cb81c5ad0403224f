"""Masking for the log: by a field's name, by a `sensitive` path, and by known values wherever they are echoed."""

import copy
import json
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import quote, quote_plus

from skills_app.core import jsontext, paths
from skills_app.core.secret_names import HINTS, classify, plain

MASK = "***"
# Each value sought inside text costs a pass over it. Further ones are masked only where they stand alone.
MAX_SOUGHT = 100

Trail = tuple[str, ...]

_STRING = r""""[^"\\]*+(?:\\.?[^"\\]*+)*+"?|'[^'\\]*+(?:\\.?[^'\\]*+)*+'?"""
_TOKEN = re.compile(rf"""{_STRING}|[{{}}\[\]:,=]|[^\s{{}}\[\]:,="&;?]+""", re.DOTALL)
_URL_PASSWORD = re.compile(r"""(://[^\s:/?#@"]*+:)[^\s/?#@"]++(?=@)""")
_UNQUOTED_VALUE = re.compile(r"""[^\r\n{}\[\],"&;]*""")


class Redactor:
    """A `sensitive` path matches wherever a location ends with it, so an envelope around a result hides nothing."""

    def __init__(self, sensitive: Sequence[str] = (), secrets: Sequence[str] = ()) -> None:
        self._paths, self._hints = _compile_paths(tuple(sensitive))
        self._secrets = _spellings(tuple(secrets))
        self._sought: tuple[str, ...] = ()
        self._known: frozenset[str] = frozenset()

    def value(self, value: Any) -> Any:
        """The value as the log may hold it: the same object when nothing was masked."""
        return self._masked(value, ())

    def text(self, text: str) -> str:
        """The text with secrets masked and every other character in place, whether or not it is valid JSON."""
        return self._masked_text(text, (), 0)

    def for_model(self, value: Any) -> Any:
        """The value without the connections' secrets. A model may see everything else."""
        if not self._secrets:
            return value
        if isinstance(value, str):
            return self._without_secrets(value)
        if not isinstance(value, dict | list):
            return value
        spelled = jsontext.dumps(value)
        # JSON doubles a backslash, so a secret that has one must be sought in the strings themselves.
        if not any(secret in spelled or ("\\" in secret and "\\\\" in spelled) for secret in self._secrets):
            return value
        if isinstance(value, list):
            return [self.for_model(item) for item in value]
        return {self._without_secrets(name): self.for_model(item) for name, item in value.items()}

    def knowing(self, arguments: Any) -> "Redactor":
        """A redactor that also masks these arguments' hidden values wherever something repeats them."""
        masked = self._masked(arguments, ())
        if masked is arguments:
            return self
        found = dict.fromkeys(text for text in _hidden(arguments, masked) if len(text) >= (3 if text.isascii() else 2))
        # An error often repeats the URL that held the value.
        sought = list(islice(found, MAX_SOUGHT))
        sought += [encode(text, safe="", errors="replace") for text in sought for encode in (quote, quote_plus)]
        wiser = copy.copy(self)
        wiser._known = self._known.union(found)
        wiser._sought = tuple(sorted({*self._sought, *sought}, key=len, reverse=True))
        return wiser

    def _hides(self, trail: Trail, *, loosely: bool = False) -> bool:
        ends = self._paths.get(trail[-1], ())
        return any(loosely or trail[-len(path) :] == path for path in ends)

    def _masked(self, value: Any, trail: Trail) -> Any:
        if isinstance(value, str):
            if len(value) > 4 and ('"' in value or "=" in value or ": " in value):
                return self._masked_text(value, trail, 1)
            return self._without_values(value) if self._secrets or self._known or "@" in value else value
        if isinstance(value, dict):
            return self._masked_object(value, trail)
        if isinstance(value, list):
            items = [self._masked(item, trail) for item in value]
            return value if all(map(operator.is_, items, value)) else items
        return MASK if self._known and type(value) in (int, float) and str(value) in self._known else value

    def _masked_object(self, fields: dict[str, Any], trail: Trail) -> dict[str, Any]:
        changed = {}
        for name, item in fields.items():
            bare, secret = classify(name)
            inner = (*trail, bare) if self._paths else trail
            if secret or (bare in self._paths and self._hides(inner)):
                if item is not None:
                    changed[name] = MASK
            elif (masked := self._masked(item, inner)) is not item:
                changed[name] = masked
        result = fields | changed if changed else fields
        if (self._secrets or self._known) and any(self._without_values(name) is not name for name in result):
            return {self._without_values(name): item for name, item in result.items()}
        return result

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, MASK)
        return text

    def _without_values(self, text: str) -> str:
        if text in self._known:
            return MASK
        text = self._without_secrets(text)
        if "@" in text:
            text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
        for known in self._sought:
            if known not in text:
                continue
            if len(known) < 8 and known.isascii():
                # A short value, such as a card's 123, is not masked inside order A12345.
                text = re.sub(rf"(?<!\w){re.escape(known)}(?!\w)", MASK, text, flags=re.ASCII)
            else:
                text = text.replace(known, MASK)
        return text

    def _masked_text(self, text: str, trail: Trail, depth: int) -> str:
        lower = text.lower()
        escaped = "\\" in text and ("\\u" in text or self._secrets or self._known)
        if not escaped and not any(map(lower.__contains__, self._hints)):
            return self._without_values(text)
        pieces, position = [], 0
        for start, end, replacement in self._replacements(text, trail, depth):
            pieces += [text[position:start], replacement]
            position = end
        return self._without_values("".join([*pieces, text[position:]]) if pieces else text)

    def _replacements(self, text: str, trail: Trail, depth: int) -> Iterator[tuple[int, int, str]]:
        """Read `name: value` and `name=value` from JSON, near-JSON, headers and query strings alike."""
        # In malformed text the nesting cannot be trusted, so the last name of a path is enough.
        loosely = bool(self._paths) and not _is_json(text)
        parents, here, previous, position = [trail], trail, "", 0
        while token := _TOKEN.search(text, position):
            found, position = token[0], token.end()
            if found in (":", "="):
                bare, secret = classify(_unquoted(previous))
                here = (*parents[-1][-jsontext.MAX_DEPTH :], bare)
                if (secret or self._hides(here, loosely=loosely)) and (span := _value_span(text, position)):
                    position = span[1]
                    yield *span, f'"{MASK}"' if previous.startswith('"') else MASK
            elif found in ("{", "["):
                parents.append(here)
            elif found in ("}", "]", ","):
                if found != "," and len(parents) > 1:
                    parents.pop()
                here = parents[-1]
            elif found[0] in "\"'" and depth < 4:
                inner = _unquoted(found)
                if (masked := self._masked_text(inner, here, depth + 1)) is not inner:
                    yield *token.span(), jsontext.dumps(masked)
            previous = found


@lru_cache(maxsize=4096)
def _compile_paths(sensitive: tuple[str, ...]) -> tuple[dict[str, list[Trail]], tuple[str, ...]]:
    """The paths by their last name, and the words without which a text needs no closer look."""
    by_last: dict[str, list[Trail]] = {}
    hints = list(HINTS)
    for path in sensitive:
        steps = [step for step in paths.split(path) if not step.isdecimal()]
        if not steps:
            continue
        within = steps[1:] if steps[0] in ("args", "arguments", "result") else steps
        for spelling in (steps, within or steps, [path]):
            trail = tuple(map(plain, spelling))
            by_last.setdefault(trail[-1], []).append(trail)
        hints.append(re.split(r"[\W_]|(?<=[a-z])(?=[A-Z])", steps[-1])[0].lower())
    return by_last, tuple(hints)


@lru_cache(maxsize=1024)
def _spellings(secrets: tuple[str, ...]) -> tuple[str, ...]:
    """Each secret as it is, and as a URL or a JSON string would spell it; longest first."""
    forms = {
        form
        for secret in filter(None, secrets)
        for form in (secret, quote(secret, safe=""), jsontext.dumps(secret)[1:-1], secret.replace("/", "\\/"))
    }
    return tuple(sorted(forms, key=lambda form: (-len(form), form)))


def _value_span(text: str, position: int) -> tuple[int, int] | None:
    """Where the value after a name lies: a string, a bare value, or a bracket up to its partner."""
    first = _TOKEN.search(text, position)
    if first is None or first[0] in ("null", ",", "}", "]") or "&" in text[position : first.start()]:
        return None
    if first[0][0] in "\"'":
        return first.span()
    if first[0] not in ("{", "["):
        bare = _UNQUOTED_VALUE.match(text, first.start())
        return first.start(), first.start() + len(bare[0].rstrip() if bare else first[0])
    depth = 0
    for token in _TOKEN.finditer(text, first.start()):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            return first.start(), token.end()
    return first.start(), len(text)


def _unquoted(token: str) -> str:
    if not token.startswith(('"', "'")):
        return token
    inner = token[1:].removesuffix(token[0])
    if "\\" not in inner:
        return inner
    try:
        return str(json.loads(f'"{inner}"', strict=False))
    except ValueError:
        return inner.replace('\\"', '"')


def _is_json(text: str) -> bool:
    try:
        jsontext.loads(text)
    except ValueError:
        return False
    return True


def _hidden(value: Any, masked: Any) -> Iterable[str]:
    """The text of each string and number that masking took out of the value."""
    if masked is value:
        return ()
    if isinstance(value, dict | list):
        items = list(value.values() if isinstance(value, dict) else value)
        shown = [MASK] * len(items) if masked == MASK else masked.values() if isinstance(masked, dict) else masked
        return (text for item, mask in zip(items, shown, strict=False) for text in _hidden(item, mask))
    return [str(value)] if masked == MASK and type(value) in (str, int, float) else ()
