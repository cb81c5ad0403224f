"""Finds the cursors and links in a result that lead to the downstream system's next page.

They are hidden while a result is cut, because a model that followed one would skip the part that it has not read.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

_NAMES = re.compile(
    r"(odata)?next(page)?(cursor|token|link|url|uri|href|marker|offset|key|id|number|start|index|recordsurl)?"
    r"|(next|end|page|paging|pagination|query)?cursor(s|mark)?|after(key|cursor|url|id)?"
    r"|(next)?(page|paging|pagination|continuation|sync)(token|key)|continuation|continue|marker|bookmark|scrollid"
    r"|lastid|lastevaluatedkey|searchafter|startingafter|(odata)?(deltalink|skiptoken)"
)
# These names count as cursors only if their value is text, since they are also common words, as in {"before": {...},
# "after": {...}}.
_ONLY_AS_TEXT = ("after", "marker", "bookmark")


def without_cursors(
    fields: dict[str, Any], labels: Collection[str], found: dict[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """A copy of the object without its cursors, which are added to `found` under their dotted paths.

    A cursor inside a list belongs to one item and not to the page, so it stays.
    """
    kept: dict[str, Any] = {}
    for name, item in fields.items():
        if _is_cursor("cursor" if name in labels else name, item):
            found[prefix + name] = item
        elif isinstance(item, dict):
            kept[name] = without_cursors(item, labels, found, f"{prefix}{name}.")
        elif name in ("link", "links") and isinstance(item, list) and (onward := list(filter(_is_next_link, item))):
            found[prefix + name], kept[name] = onward, [link for link in item if link not in onward]
        else:
            kept[name] = item
    return kept


def cursor_labels(output_labels: Mapping[str, str]) -> list[str]:
    """The labels that a skill's `output_labels` give to fields that are cursors."""
    return [label for path, label in output_labels.items() if _is_cursor(path.rpartition(".")[2], label)]


def _is_cursor(name: str, item: Any) -> bool:
    if item in (None, "", 0, {}) or isinstance(item, bool | list):
        return False
    plain = re.sub(r"[\W_]", "", name.lower())
    return bool(_NAMES.fullmatch(plain)) and (isinstance(item, str) or plain not in _ONLY_AS_TEXT)


def _is_next_link(link: Any) -> bool:
    return isinstance(link, dict) and "next" in (link.get("rel"), link.get("relation"))
