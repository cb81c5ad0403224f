"""How a call's row avoids holding the same thing twice. Through the ORM, every column still reads as if it were whole.

Raw arguments and raw results mostly repeat the parsed ones. The repeated part is then replaced by a gap, and a second
column, the form, says how the parsed text is spelled there. Postgres fills the gap, so a search sees the whole text.
A result that was clipped repeats only a stretch of the raw one. Its gap says where that stretch starts, and its length.
"""

from bisect import bisect_left
from typing import Any

from django.db import models
from django.db.models.expressions import Col

from skills_app.core.values import jsontext
from skills_app.models.fields import JSONText

PASSED = ""
"""Stored for a precheck that passed with no repairs."""

_GAP = "\x01"
_SAME, _SPACED, _UNQUOTED = 1, 2, 3
_STRETCH = 4  # Added to one of the forms above.
# Stored rows depend on these, so they can never change.
_SPACING = ((",", ", "), (",  ", ", "), ('":', '": '))
_PROBE_CHARS = 128
_LEAST_CHARS_FOR_A_STRETCH = 512


def without_repeat(raw: str, parsed: str | None) -> tuple[str, int | None]:
    """What to store for this raw text, and its form. With no form, the raw text is stored whole."""
    if raw == parsed:
        return _GAP, _SAME
    if not parsed or _GAP in raw:
        return raw, None
    if parsed in raw:
        return raw.replace(parsed, _GAP), _SAME
    if parsed.startswith('"'):
        # Postgres cannot unquote NUL or a lone surrogate.
        form, spelled = _UNQUOTED, "" if "\\u" in parsed else jsontext.reread(parsed)
    else:
        form, spelled = _SPACED, parsed
        for old, new in _SPACING:
            spelled = spelled.replace(old, new)
    if spelled and spelled in raw:
        return raw.replace(spelled, _GAP), form
    if _LEAST_CHARS_FOR_A_STRETCH <= len(parsed) < len(raw):
        for each_form, text in {_SAME: parsed, form: spelled}.items():
            if rest := _without_stretch(raw, text):
                return rest, each_form + _STRETCH
    return raw, None


def _without_stretch(raw: str, text: str) -> str | None:
    """Finds the middle of `text` in `raw`, and takes out as much around it as they have in common."""
    middle = len(text) // 2
    if len(probe := text[middle : middle + _PROBE_CHARS]) < _PROBE_CHARS or (found := raw.find(probe, middle)) < 0:
        return None
    lengths = range(1, len(text) - middle + 1)
    before = bisect_left(lengths, True, hi=middle, key=lambda n: not raw.endswith(text[middle - n : middle], 0, found))
    after = bisect_left(lengths, True, key=lambda n: not raw.startswith(text[middle : middle + n], found))
    return _GAP.join((raw[: found - before], str(middle - before + 1), str(before + after), raw[found + after :]))


def whole(column: str, table: str = "") -> str:
    """SQL for the whole text of `raw_arguments` or `raw_result`."""
    prefix = f"{table}." if table else ""
    raw, form, parsed = prefix + column, f"{prefix}{column}_form", prefix + column.removeprefix("raw_")
    spaced = parsed
    for old, new in _SPACING:
        spaced = f"replace({spaced}, '{old}', '{new}')"
    spellings = {_SAME: parsed, _SPACED: spaced, _UNQUOTED: f"{parsed}::json #>> ARRAY[]::text[]"}
    gap = f"chr({ord(_GAP)})"
    before, start, length, after = (f"split_part({raw}, {gap}, {number})" for number in (1, 2, 3, 4))
    cases = (
        f"WHEN {number} THEN replace({raw}, {gap}, {text}) "
        f"WHEN {number + _STRETCH} THEN {before} || substr({text}, {start}::int, {length}::int) || {after}"
        for number, text in spellings.items()
    )
    return f"(CASE {form} {' '.join(cases)} ELSE {raw} END)"


class _Whole(Col):
    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[()]]:
        return whole(self.target.name, compiler.quote_name_unless_alias(self.alias) if self.alias else ""), ()


class RawText(models.TextField):
    """Read with its gap filled. Whoever writes it, or the parsed column, must write its form too."""

    def get_col(self, alias: str, output_field: Any = None) -> Col:
        return _Whole(alias, self, output_field)


class Precheck(JSONText):
    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return {"verdict": "passed", "repairs": [], "problems": []} if value == PASSED else super().from_db_value(value)
