"""JSON and YAML files, read into plain JSON values."""

import re
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any

import yaml

from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values import jsontext
from skills_app.core.values.decimals import read_number
from skills_app.core.values.user_files import text_of, unfenced

SUFFIXES = (".json", ".yaml", ".yml")
MAX_REPEATED_NODES = 1_000_000

_SAMPLE_KEYWORDS = ("enum", "const", "default", "example", "examples")
_YES_OR_NO = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "0"), False
)


class _Literal(yaml.CSafeLoader):
    """Every scalar but null stays as typed, so that `2.10` keeps its zero and a date is text."""

    yaml_implicit_resolvers = {}
    yaml_constructors = {
        tag: construct
        for tag, construct in yaml.SafeLoader.yaml_constructors.items()
        if str(tag).rpartition(":")[2] in ("None", "null", "bool", "int", "float", "str", "seq", "map")
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        for key, _ in node.value:
            key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


_Literal.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"(~|null|Null|NULL|)$"), [*"~nN", ""])
_Literal.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"<<$"), ["<"])


class Unquoted(str):
    """Text that had no quotes, so it may have been meant as a number, or as true or false."""


class _Settings(_Literal):
    """Refuses a repeated key. In a file that people edit and git merges, it would silently hide the first one."""

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        if not getattr(node, "is_checked", False):  # Once flattened, it also has the keys that it overrides.
            node.is_checked = True  # type: ignore[attr-defined]
            seen = set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"the key {key.value} is repeated", problem_mark=key.start_mark)
                seen.add(key.value)
        super().flatten_mapping(node)


def _text(loader: _Settings, node: yaml.ScalarNode) -> str:
    text = loader.construct_yaml_str(node)
    return text if node.style else Unquoted(text)


_Settings.add_constructor("tag:yaml.org,2002:str", _text)


class _Typed(_Literal):
    """The types of JSON only, as OpenAPI asks: `NO` is a country and `12:30` is a time."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """In the schema of a string, an unquoted `1.10` is that text, and not the number 1.1."""
        if any((key.value, value.value) == ("type", "string") for key, value in node.value):
            for value in (value for key, value in node.value if key.value in _SAMPLE_KEYWORDS):
                for each in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if each.tag == "tag:yaml.org,2002:float":
                        each.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


_DIGITS = list("-+.0123456789")
_Typed.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"(?i)(true|false)$"), list("tTfF"))
_Typed.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"[-+]?(0|[1-9][0-9]*)$"), _DIGITS)
_Typed.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?$"), _DIGITS
)


def _number(loader: _Typed, node: yaml.ScalarNode) -> float:
    """YAML allows spellings that JSON does not, such as `+.5`. `Decimal` respells them, and keeps every digit."""
    rounded = loader.construct_yaml_float(node)
    try:
        return read_number(str(Decimal(node.value))) if len(node.value) > 15 else rounded
    except ArithmeticError:
        return rounded


_Typed.add_constructor("tag:yaml.org,2002:float", _number)


def is_document(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in SUFFIXES


def read_document(path: str, content: bytes, encoding: str = "") -> Any:
    text = unfenced(text_of(content, encoding))
    suffix = PurePosixPath(path).suffix.lower()
    if suffix == ".json" or (suffix not in SUFFIXES and text.lstrip().startswith(("{", "["))):
        try:
            return jsontext.loads(text) if text.strip() else None
        except ValueError as error:
            raise Invalid(Text("Not valid JSON: {cause}", cause=str(error))) from None
    return _read_yaml(text, _Typed)


def read_literal_yaml(text: str) -> Any:
    return _read_yaml(text, _Literal)


def read_settings_yaml(text: str) -> Any:
    return _read_yaml(text, _Settings)


def mapping(value: Any, what: str) -> dict[str, Any]:
    """Something that a file may leave out or empty, but must otherwise be an object."""
    if value is not None and not isinstance(value, dict):
        raise Invalid(Text("{what} should be an object.", what=what))
    return value or {}


def sequence(value: Any, what: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise Invalid(Text("{what} should be a list.", what=what))
    return value or []


def words(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def yes_or_no(value: Any) -> bool | None:
    """None when the value is neither."""
    return _YES_OR_NO.get(str(value).strip().lower())


def _read_yaml(text: str, loader: type[_Literal]) -> Any:
    try:
        _check_shape(text)
        value = yaml.load(text, loader)
    except (yaml.YAMLError, ValueError, LookupError, TypeError) as error:
        raise Invalid(Text("Not valid YAML: {cause}", cause=_cause(error, text))) from None
    if jsontext.too_deep(value):
        raise _too_deep()
    return value


def _check_shape(text: str) -> None:
    """Refuse YAML that is deep enough to overflow the C parser's stack, or whose aliases expand to a huge document."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    repeated = 0
    for nodes, event in enumerate(yaml.parse(text, yaml.CSafeLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes + repeated))
            # An alias to a node that is still open would repeat without end.
            sizes[event.anchor] = MAX_REPEATED_NODES + 1
            if len(opened) > jsontext.MAX_DEPTH:
                raise _too_deep()
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = nodes + repeated - start
        elif isinstance(event, yaml.ScalarEvent) and event.anchor:
            sizes[event.anchor] = len(event.value) // 20
        elif isinstance(event, yaml.AliasEvent):
            repeated += sizes.get(event.anchor, 0)
            if repeated > MAX_REPEATED_NODES:
                raise Invalid(Text("The YAML's aliases repeat too much, or refer to themselves."))


def _too_deep() -> Invalid:
    return Invalid(Text("The YAML is nested more than {limit} levels deep.", limit=jsontext.MAX_DEPTH))


def _cause(error: Exception, text: str) -> str:
    mark = error.problem_mark if isinstance(error, yaml.MarkedYAMLError) else None
    if mark is None:
        return " ".join(str(error).split())
    # These look like spaces in an editor, and the parser's own words do not point at them.
    for number, line in enumerate(text.split("\n")[: mark.line + 1][-2:], max(mark.line, 1)):
        if re.match(r" *\t|.*[:-][\xa0\u3000]| *[\xa0\u3000]", line):
            return Text("line {number} has a tab or a special space where it needs plain spaces", number=number)
    return f"{getattr(error, 'problem', '')}: line {mark.line + 1} column {mark.column + 1}"
