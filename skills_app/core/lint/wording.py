"""Advice on how a skill reads to a model, in English and Chinese. It never blocks a save."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from skills_app.core.definition.fields import Definition
from skills_app.core.schema.shapes import Shape, Shapes
from skills_app.core.text import Text

COSTLY_TOKENS = 400
MAX_PARAMETERS = 200
MAX_DEPTH = 4

# Wording that says when to use a skill.
_TRIGGER = re.compile(
    r"\b(when|whenever)\b|\b(use|call|invoke)[sd]?\b[^.]{0,40}\b(if|for|after|before|to)\b|\bif (the|a) (user|customer)"
    r"|[当當在][^。]{2,80}[时時]|如果|[适適]用[于於]|(用户|客户|需要)[^。]{1,80}[时時]",
    re.IGNORECASE,
)
# Wording that gives a format or an example.
_EXAMPLE = re.compile(
    r"\be\.g\b|\b(examples?|such as|like|format|one of|iso|rfc|digits?|free text|own words)\b|yyyy|\d|[\"`“「]"
    r"|如|示例|格式|位|取值|之一|全称|原话",
    re.IGNORECASE,
)
_PRECISE = ("enum", "const", "format", "pattern", "examples", "example", "default")
_SEPARATORS = re.compile(r"[\W_]+")
_WORDS = re.compile(r"[a-z0-9]+|[^\W\d_a-z]")


@dataclass(frozen=True)
class Finding:
    code: str
    field: str
    message: Text


def lint(definition: Definition, tokens: int) -> list[Finding]:
    """The findings that need only this definition. `tokens` is what offering it costs."""
    root = Shapes(definition.visible_parameters).root
    found = list(islice(parameters(root), MAX_PARAMETERS))
    findings = [
        *_trigger(definition),
        *_optional_in_path(definition, root),
        *_vague_parameters(found),
        *_alike_parameters(found),
    ]
    if tokens > COSTLY_TOKENS:
        message = Text("Offering this skill costs about {tokens} tokens on every request. Shorten it.", tokens=tokens)
        findings.append(Finding("costly", "description", message))
    return findings


def parameters(shape: Shape, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Shape]]:
    """Each parameter by its dotted path, nested ones too."""
    if depth < MAX_DEPTH:
        for name, child in shape.properties.items():
            yield prefix + name, child
            yield from parameters(item_or_self(child), f"{prefix}{name}.", depth + 1)


def item_or_self(shape: Shape) -> Shape:
    """For an array, the shape of its items. Any other shape is returned as it is."""
    return shape.child(0) if shape.types - {"null"} == {"array"} else shape


def _trigger(definition: Definition) -> Iterator[Finding]:
    if not _TRIGGER.search(definition.description):
        message = Text("Say when to use it, as in “When the user asks about …, use this to …”.")
        yield Finding("no_trigger", "description", message)


def _optional_in_path(definition: Definition, root: Shape) -> Iterator[Finding]:
    for name in dict.fromkeys(definition.path_arguments):
        if name not in root.required and name not in definition.bind:
            message = Text("{name} fills the path, so a call without it is rejected. Make it required.", name=name)
            yield Finding("optional_in_path", "parameters", message)


def _meaning(shape: Shape) -> str:
    return str(next(shape.says("description"), ""))


def _vague_parameters(found: list[tuple[str, Shape]]) -> Iterator[Finding]:
    for path, shape in found:
        if _letters_only(_meaning(shape)) in ("", _letters_only(path.rpartition(".")[2])):
            yield Finding("no_meaning", "parameters", Text("Say what {name} means.", name=path))
        elif _invites_guessing(shape):
            message = Text("Give the format of {name}, or an example, so that the model need not guess.", name=path)
            yield Finding("no_example", "parameters", message)


def _letters_only(text: str) -> str:
    return _SEPARATORS.sub("", text.casefold().removeprefix("the "))


def _invites_guessing(shape: Shape) -> bool:
    value = item_or_self(shape)
    precise = any(list(each.says(keyword)) for each in (shape, value) for keyword in _PRECISE)
    return "string" in value.types and not precise and not _EXAMPLE.search(_meaning(shape))


def _alike_parameters(found: list[tuple[str, Shape]]) -> Iterator[Finding]:
    first_with: dict[tuple[str, frozenset[str]], str] = {}
    for path, shape in found:
        # Two descriptions are alike if they differ only in word order, case, punctuation and articles.
        words = frozenset(_WORDS.findall(_meaning(shape).casefold())) - {"a", "an", "the", "of", "s", "的"}
        first = first_with.setdefault((path.rpartition(".")[0], words), path)
        if words and first != path:
            message = Text("{first} and {second} are described alike. Say how they differ.", first=first, second=path)
            yield Finding("alike_parameters", "parameters", message)
