"""Plans and records compare secrets by their keyed fingerprints, so they notice a change and never hold a value."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from skills_app import encryption
from skills_app.core.connections.unsealed import SECRET_FIELDS, OAuth, is_http_url
from skills_app.core.text import Text

HIDDEN, REPLACED = Text("(secret)"), Text("(new secret)")
_MARK = "\N{OBJECT REPLACEMENT CHARACTER}fingerprint:"
_SECRET_VARIABLE = re.compile(r"(?i)(.*_)?(token|secret|(api)?key|password|passwd|pass|pwd|credentials?|authorization)")
# Many hosted MCP servers have the key in their URL's path.
_KEY_IN_PATH = re.compile(r"(?=[\w=-]*\d)(?=[\w=-]*[A-Za-z])[\w=-]{20,}", re.ASCII)


class Vault:
    """Swaps values for fingerprints, and back again for the writes that need them."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def hide(self, value: Any) -> str:
        mark = _MARK + encryption.fingerprint_json(value)
        self._values[mark] = value
        return mark

    def hide_secrets(self, connection: Mapping[str, Any]) -> dict[str, Any]:
        def hidden(value: Any, path: tuple[str, ...]) -> Any:
            if isinstance(value, dict):
                return {key: hidden(each, (*path, key)) for key, each in value.items()}
            return self.hide(value) if value not in (None, []) and is_secret(path) else value

        return hidden(dict(connection), ())

    def reveal(self, value: Any) -> Any:
        """A fingerprint that this vault did not make stays as it is."""
        return _replaced(value, lambda mark: self._values.get(mark, mark))


def is_secret(path: tuple[str, ...]) -> bool:
    """Whether this place in a connection's fields holds a secret."""
    if path[0] == "oauth" and len(path) > 1 and path[1] in OAuth.model_fields:
        return not OAuth.model_fields[path[1]].repr
    return path[0] in SECRET_FIELDS


def is_secret_place(path: tuple[str, ...]) -> bool:
    """Whether this place in config.yaml holds a secret."""
    return path[0] == "connections" and len(path) > 2 and is_secret(path[2:])


def shown(value: Any, word: str = HIDDEN) -> Any:
    return _replaced(value, lambda mark: word)


def is_named_as_secret(variable: str) -> bool:
    return bool(_SECRET_VARIABLE.fullmatch(variable))


def may_hold_key(value: Any) -> bool:
    return isinstance(value, str) and is_http_url(value) and bool(_KEY_IN_PATH.search(urlsplit(value).path))


def veiled(value: Any, word: str) -> str | None:
    """What to show for a value with a secret somewhere in it. A URL keeps its host, which a reviewer needs to see."""
    if isinstance(value, str) and is_http_url(value):
        parts = urlsplit(value)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{word}"
    return None if value is None else word


def _replaced(value: Any, replace: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(each, replace) for key, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, replace) for each in value]
    return replace(value) if isinstance(value, str) and value.startswith(_MARK) else value
