"""Masking for the log: by a field's name, by a `sensitive` path, and by known values wherever they are repeated.

Always mask before cutting a text to length, since half of a secret can no longer be recognised.
"""

import copy
import html
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import quote, quote_plus

import regex

from skills_app.core.caches import cached_up_to, total_length
from skills_app.core.masking.echoes import MASK, KnownValues, Search
from skills_app.core.masking.secret_names import HINTS, classify, may_name_a_secret, plain
from skills_app.core.values import json_pieces, jsontext, paths, pieces
from skills_app.core.values.decimals import LongDecimal

Trail = tuple[str, ...]
"""The names of the fields that lead to a value."""

_STRING = r""""[^"\\]*+(?:\\.?[^"\\]*+)*+"?|'[^'\\]*+(?:\\.?[^'\\]*+)*+'?"""
_TOKEN = re.compile(rf"""{_STRING}|[{{}}\[\]:：,=]|[^\s{{}}\[\]:：,="&;?]+""", re.DOTALL)
_LONG_TOKEN = regex.compile(_TOKEN.pattern, regex.DOTALL)
_LENIENT = json.JSONDecoder(strict=False)
_URL_PASSWORD = re.compile(r"""(://[^\s:/?#@"]*+:)[^\s/?#@"]++(?=@)""")
_UNQUOTED_VALUE = re.compile(r"""[^\r\n{}\[\],"&;]*""")
_NUMBERS = (int, float, LongDecimal)
_LONGEST_NAME = 10_000  # Pieces of a long text overlap by this much, so that no field's name is missed at a cut.


class Masker:
    """A `sensitive` path matches at any depth: `user.name` also masks `data.user.name`."""

    known = KnownValues()
    """Values from fields that were masked. They are also hidden wherever they are repeated."""

    def __init__(self, sensitive: Sequence[str] = (), secrets: Sequence[str] = ()) -> None:
        self.paths, self.hints = _compile_paths(tuple(sensitive))
        self.secrets = _spellings(tuple(secrets))

    def value(self, value: Any) -> Any:
        """The value as the log may hold it: the same object when nothing was masked."""
        return _Masking(self).value(value, ())

    def text(self, text: str) -> str:
        """The text with secrets masked and every other character in place, whether or not it is valid JSON."""
        return text if self._is_surely_clear(text) else _Masking(self).text(text, (), 0)

    def prose(self, text: str) -> str:
        """Mask only secrets and known values.

        Unlike `text`, it does not treat "password: ..." in a sentence as a field.
        """
        return _Masking(self).without_values(text)

    def for_model(self, value: Any) -> Any:
        """The value without the connections' secrets. A model may see everything else."""
        if not self.secrets:
            return value
        if isinstance(value, str):
            return _without(self.secrets, value)
        if not isinstance(value, dict | list):
            return MASK if type(value) in _NUMBERS and str(value) in self.secrets else value
        spelled = jsontext.dumps(value)
        # JSON doubles a backslash, so a secret that has one can be found only in the strings themselves.
        if not any(secret in spelled or ("\\" in secret and "\\\\" in spelled) for secret in self.secrets):
            return value
        if isinstance(value, list):
            return [self.for_model(item) for item in value]
        return {_without(self.secrets, name): self.for_model(item) for name, item in value.items()}

    def knowing(self, value: Any) -> "Masker":
        """A masker that also hides repeats of this value's masked fields. Returns `self` if nothing is masked."""
        if not self.paths and self._is_surely_clear(jsontext.dumps(value)):
            return self
        masking = _Masking(self)
        if masking.value(value, ()) is value:
            return self
        return copy.copy(self).also_hiding(text for part in masking.hidden for text in _texts_in(part))

    def also_hiding(self, values: Iterable[str]) -> "Masker":
        if not (new := set(values) - self.known.values):
            return self
        return self.hiding_only(KnownValues(self.known.values | new))

    def hiding_only(self, known: KnownValues) -> "Masker":
        masker = copy.copy(self)
        masker.known = known
        return masker

    def _is_surely_clear(self, text: str) -> bool:
        """Most calls have nothing to mask. A glance at their JSON shows that far sooner than a walk through it."""
        if self.paths or self.known.values or "\\" in text or "@" in text or any(map(text.__contains__, self.secrets)):
            return False
        if len(text) <= pieces.PIECE:
            return not may_name_a_secret(text)
        return not any(map(may_name_a_secret, pieces.cut(text, overlap=_LONGEST_NAME)))


class _Masking:
    """One walk through one value or text."""

    __slots__ = ("_hints", "_known", "_paths", "_search", "_secrets", "hidden")

    def __init__(self, masker: Masker) -> None:
        self._paths, self._hints, self._secrets = masker.paths, masker.hints, masker.secrets
        self._known = masker.known.values
        self._search = Search(masker.known) if self._known else None
        self.hidden: list[Any] = []
        """What was masked because of its name or path."""

    def value(self, value: Any, trail: Trail) -> Any:
        if isinstance(value, str):
            if len(value) > 4 and ('"' in value or "=" in value or ":" in value or "：" in value):
                return self.text(value, trail, 1)
            return self.without_values(value) if self._secrets or self._known or "@" in value else value
        if isinstance(value, dict):
            return self._object(value, trail)
        if isinstance(value, list):
            items = [self.value(item, trail) for item in value]
            return value if items == value else items
        if (self._known or self._secrets) and type(value) in _NUMBERS:
            return MASK if str(value) in self._known or str(value) in self._secrets else value
        return value

    def text(self, text: str, trail: Trail, depth: int) -> str:
        if len(text) <= pieces.PIECE:
            has_hint = self._has_hint(text)
        else:
            has_hint = any(map(self._has_hint, pieces.cut(text, overlap=max(map(len, self._hints)))))
        if not has_hint:
            return self.without_values(text)
        masked, position = io.StringIO(), 0  # Joining a list of a million parts would keep other threads waiting.
        for start, end, replacement in self._replacements(text, trail, depth):
            masked.write(text[position:start] + replacement)
            position = end
        return self.without_values(masked.getvalue() + text[position:] if position else text)

    def _has_hint(self, text: str) -> bool:
        """Whether it may name a field that is masked, or spell something hidden with escapes."""
        if "\\" in text and ("\\u" in text or self._secrets or self._known):
            return True
        return any(map(text.lower().__contains__, self._hints))

    def _object(self, fields: dict[str, Any], trail: Trail) -> dict[str, Any]:
        changed = {}
        for name, item in fields.items():
            bare, secret = classify(name)
            inner = (*trail, bare) if self._paths else trail
            if secret or (bare in self._paths and self._hides(inner)):
                if item is not None:
                    changed[name] = MASK
                    self.hidden.append(item)
            elif (masked := self.value(item, inner)) is not item:
                changed[name] = masked
        result = fields | changed if changed else fields
        names_may_hide = self._secrets or self._known or "@" in "".join(result)
        if names_may_hide and any(self.without_values(name) is not name for name in result):
            return {self.without_values(name): item for name, item in result.items()}
        return result

    def _hides(self, trail: Trail, *, loosely: bool = False) -> bool:
        ends = self._paths.get(trail[-1], ())
        return any(loosely or trail[-len(path) :] == path for path in ends)

    def without_values(self, text: str) -> str:
        text = _without(self._secrets, text)
        if "@" in text:
            text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
        return self._search.hide(text) if self._search else text

    def _replacements(self, text: str, trail: Trail, depth: int) -> Iterator[tuple[int, int, str]]:
        """Read `name: value` and `name=value` from JSON, near-JSON, headers and query strings alike."""
        # In malformed text the nesting cannot be trusted, so the last name of a path is enough.
        loosely = bool(self._paths) and not _is_json(text)
        parents, here, previous, position = [trail], trail, "", 0
        search = _TOKEN.search if len(text) <= pieces.PIECE else _next_token
        while token := search(text, position):
            found, position = token[0], token.end()
            if found in (":", "：", "="):
                bare, secret = classify(_unquoted(previous))
                here = (*parents[-1][-jsontext.MAX_DEPTH :], bare)
                if (secret or self._hides(here, loosely=loosely)) and (span := _value_span(text, position)):
                    position = span[1]
                    self.hidden.append(jsontext.json_or_text(_unquoted(text[span[0] : position])))
                    yield *span, f'"{MASK}"' if previous.startswith('"') else MASK
            elif found in ("{", "["):
                parents.append(here)
            elif found in ("}", "]", ","):
                if found != "," and len(parents) > 1:
                    parents.pop()
                here = parents[-1]
            elif found[0] in "\"'" and depth < 4:
                inner = _unquoted(found)
                if (masked := self.text(inner, here, depth + 1)) is not inner:
                    yield *token.span(), jsontext.dumps(masked)
            previous = found


@cached_up_to(500_000, total_length)
def _compile_paths(sensitive: tuple[str, ...]) -> tuple[dict[str, list[Trail]], tuple[str, ...]]:
    """The paths by their last name, and hint words. A text that has none of the hints need not be parsed."""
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


@cached_up_to(1_000_000, total_length)
def _spellings(secrets: tuple[str, ...]) -> tuple[str, ...]:
    """Each secret as it is, and as a URL, JSON or HTML would spell it; longest first."""
    forms = set()
    for secret in filter(None, secrets):
        data = secret.encode(errors="surrogatepass")
        forms |= {secret, quote(data), quote(data, safe=""), quote_plus(data)}
        forms |= {jsontext.dumps(secret)[1:-1], json.dumps(secret)[1:-1], secret.replace("/", "\\/")}
        escaped = html.escape(secret)
        forms |= {escaped, escaped.replace("&#x27;", "&#39;"), html.escape(secret, quote=False)}
    return tuple(sorted(forms, key=lambda form: (-len(form), form)))


def _next_token(text: str, position: int) -> "re.Match[str] | regex.Match[str] | None":
    """`re` is quicker, but only `regex` lets other threads run while it goes through a string of megabytes."""
    end = position + pieces.PIECE
    token = _TOKEN.search(text, position, end)
    if end >= len(text) or (token and token.end() < end):
        return token
    return _LONG_TOKEN.search(text, position, concurrent=True)


def _value_span(text: str, position: int) -> tuple[int, int] | None:
    """Where the value after a name lies: a string, a bare value, or a whole list or object."""
    first = _next_token(text, position)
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
        return str(json_pieces.Reader(f'"{inner}"', _LENIENT, _LENIENT.decode).read())
    except ValueError:
        return inner.replace('\\"', '"')


def _is_json(text: str) -> bool:
    try:
        jsontext.loads(text, jsontext.MAX_SENT_VALUES)
    except ValueError:
        return False
    return True


def _without(secrets: tuple[str, ...], text: str) -> str:
    for secret in secrets:
        if secret in text:
            text = text.replace(secret, MASK)
    return text


def _texts_in(value: Any) -> Iterator[str]:
    """The text of each string and number in a value. A credential also counts without its scheme."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool) and value != MASK:
        yield (text := str(value))
        if text.lower().startswith(("bearer ", "basic ")):
            yield text.partition(" ")[2]
