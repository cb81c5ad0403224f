"""Plans and records compare secrets by their keyed fingerprints, so they notice a change and never hold a value."""

from collections.abc import Callable, Mapping
from typing import Any

from skills_app import encryption
from skills_app.core.connections.unsealed import SECRET_FIELDS, OAuth

HIDDEN, REPLACED = "(secret)", "(new secret)"
_MARK = "\N{OBJECT REPLACEMENT CHARACTER}fingerprint:"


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


def shown(value: Any, word: str = HIDDEN) -> Any:
    return _replaced(value, lambda mark: word)


def _replaced(value: Any, replace: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(each, replace) for key, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, replace) for each in value]
    return replace(value) if isinstance(value, str) and value.startswith(_MARK) else value
