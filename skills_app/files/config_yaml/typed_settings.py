"""A YAML file of settings, read into typed definitions, with each fault named by its file and line."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import yaml
from pydantic import BaseModel

from skills_app.core.errors import Invalid, Refusal
from skills_app.core.text import Text
from skills_app.core.values.user_files import text_of
from skills_app.files.config_yaml import variables
from skills_app.files.documents import Unquoted, read_document, read_settings_yaml, yes_or_no

Path = tuple[str, ...]

MAX_LISTED_FAULTS = 20


class Fault(NamedTuple):
    place: str
    cause: str


class Faults(list[Fault]):
    """Collects everything that is wrong with a folder, so that one run reports it all."""

    def raise_any(self) -> None:
        if not self:
            return
        faults = list(dict.fromkeys(self))
        lines = [f"{place}: {cause}" for place, cause in faults[:MAX_LISTED_FAULTS]]
        if len(faults) > MAX_LISTED_FAULTS:
            lines.append(f"… and {len(faults) - MAX_LISTED_FAULTS} more.")
        fields: dict[str, list[str]] = {}
        for place, cause in faults[:MAX_LISTED_FAULTS]:
            fields.setdefault(place, []).append(cause)
        raise Invalid("\n".join(lines), fields=fields, code="INVALID_FOLDER")


class SettingsFile:
    def __init__(self, name: str, text: str, values: Mapping[str, str], faults: Faults) -> None:
        """`values` has the value of each variable that the file may use."""
        self.name, self.text, self._variables, self._faults = name, text, values, faults
        self._faulty: set[Path] = set()
        self.uses: dict[Path, list[str]] = {}
        """The variables in each value that has been read."""
        try:
            self.document = read_settings_yaml(text) if text else None
        except Invalid as refusal:
            raise Invalid(f"{name}: {refusal.message}", code="INVALID_FOLDER") from None

    def fault(self, path: Path, cause: str) -> None:
        """Only the first fault at a path is kept. An unset variable would otherwise be an invalid URL as well."""
        if path not in self._faulty:
            self._faulty.add(path)
            self._faults.append(Fault(self.place(path), f"{'.'.join(path)}: {cause}" if path else cause))

    def place(self, path: Path) -> str:
        return f"{self.name}:{line_of(self._nodes, path) or 1}"

    @contextmanager
    def blaming(self, path: Path) -> Iterator[None]:
        """Turn a refusal into faults at the fields that it names, below this path."""
        try:
            yield
        except Refusal as refusal:
            for field, causes in (refusal.fields or {"body": [refusal.message]}).items():
                for cause in causes:
                    self.fault(path if field == "body" else (*path, *field.split(".")), cause)

    def mapping(self, path: Path, value: Any, known: Iterable[str] | None = None) -> dict[str, Any]:
        """The value as a mapping, without any key that is not `known`."""
        if not isinstance(value, dict | None):
            self.fault(path, Text("Expected an object."))
            return {}
        entries = {str(key): each for key, each in (value or {}).items()}
        if known is None:
            return entries
        keys = list(known)
        for key in (key for key in entries if key not in keys):
            close = difflib.get_close_matches(key, keys, 1)
            hint = Text("Did you mean {key}?", key=close[0]) if close else Text("Use {keys}.", keys=", ".join(keys))
            self.fault((*path, key), f"{Text('There is no such key.')} {hint}")
        return {key: each for key, each in entries.items() if key in keys}

    def typed(self, path: Path, value: Any, annotation: Any) -> Any:
        """The value with its variables filled in, and each text turned into the type that the definition expects.

        Text that does not fit stays text, for the definition's own check to refuse.
        """
        expected = _without_none(annotation)
        if isinstance(value, dict) and isinstance(expected, type) and issubclass(expected, BaseModel):
            fields = expected.model_fields
            known = self.mapping(path, value, fields)
            return {key: self.typed((*path, key), each, fields[key].annotation) for key, each in known.items()}
        inner = Any if expected is Any else (get_args(expected) or (str,))[-1]
        if isinstance(value, dict):
            return {str(key): self.typed((*path, str(key)), each, inner) for key, each in value.items()}
        if isinstance(value, list):
            return [self.typed((*path, str(index)), each, inner) for index, each in enumerate(value)]
        if not isinstance(value, str):
            return value
        text = self._filled(path, value)
        if not text and value and type(None) in get_args(annotation):
            return None  # So that ${LIMIT:-} can mean no limit.
        return _converted(text, expected, isinstance(value, Unquoted))

    def _filled(self, path: Path, text: str) -> str:
        if "${" not in text:
            return str(text)
        self.uses[path] = variables.names_in(text)
        try:
            return variables.filled(str(text), self._variables)
        except Invalid as refusal:
            self.fault(path, refusal.message)
            return ""

    @cached_property
    def _nodes(self) -> yaml.Node | None:
        return yaml.compose(self.text, yaml.CSafeLoader)


def line_in(content: bytes, path: Path, encoding: str) -> int:
    """Like `line_of`, for a JSON file or the frontmatter of SKILL.md. JSON is YAML too, once it has no tabs."""
    try:
        documents = yaml.compose_all(text_of(content, encoding).replace("\t", " "), yaml.SafeLoader)
        return line_of(next(documents, None), path)
    except (yaml.YAMLError, Invalid, RecursionError):
        return 0


def line_of(node: yaml.Node | None, path: Path) -> int:
    """The line of the key at this path, or of the nearest one above it. 0 if there is none."""
    line = 0
    for step in path:
        if isinstance(node, yaml.MappingNode):
            children = {key.value: (key, value) for key, value in node.value if isinstance(key, yaml.ScalarNode)}
        elif isinstance(node, yaml.SequenceNode):
            children = {str(index): (value, value) for index, value in enumerate(node.value)}
        else:
            break
        if step not in children:
            break
        key, node = children[step]
        line = key.start_mark.line + 1
    return line


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) is Annotated:
        return _without_none(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return _without_none(next(option for option in get_args(annotation) if option is not type(None)))
    return annotation


def _converted(text: str, expected: Any, is_unquoted: bool) -> Any:
    if expected is bool:
        return text if (answer := yes_or_no(text)) is None else answer
    if expected in (int, float) or (expected is Any and is_unquoted):
        try:
            value = read_document("value.yaml", text.encode(errors="replace"))
        except Invalid:
            return text
        return value if isinstance(value, int | float) else text
    return text
