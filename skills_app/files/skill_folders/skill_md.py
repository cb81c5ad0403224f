"""SKILL.md: read as its author meant, and written as the Agent Skills specification asks."""

import re
import textwrap
from dataclasses import dataclass
from typing import Any

import yaml

from skills_app.core.errors import Invalid
from skills_app.core.text import Text, shortened
from skills_app.core.values import jsontext
from skills_app.files.documents import read_literal_yaml, words

REAL_NAME = "agent-skills-name"
_MAX_DESCRIPTION = 1024
_STANDARD_KEYS = {"license": 10_000, "compatibility": 500, "allowed-tools": 10_000}
_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(---|\.\.\.)[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"^([\w-]+)[ \t]*[:：]", re.MULTILINE)
# PyYAML would leave 1e3, 09 and 0o7 unquoted, and readers of YAML 1.2 take those for numbers.
_NUMBER = re.compile(r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?|0o[0-7]+")
_NOT_PROSE = re.compile(r"\s*(#{1,6}(\s|$)|\[?!\[|<|\||[-=*_]{3,}\s*$)")


@dataclass
class SkillMd:
    name: str
    description: str
    instructions: str
    extra: dict[str, Any]
    heading: str
    repaired: bool = False


def read_skill_md(text: str) -> SkillMd:
    opening = _OPENING.match(text)
    if not opening:
        return SkillMd("", _first_paragraph(text), _trimmed(text), {}, _heading(text))
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise Invalid(Text("The frontmatter of SKILL.md is not closed with ---."))
    front, repaired = _frontmatter(text[opening.end() : closing.start()])
    name, description = words(front.pop("name", "")), words(front.pop("description", ""))
    if isinstance(front.get("metadata"), dict) and REAL_NAME in front["metadata"]:
        name = words(front["metadata"].pop(REAL_NAME))
        if not front["metadata"]:
            del front["metadata"]
    body = text[closing.end() :]
    return SkillMd(name, description, _trimmed(body), front, _heading(body), repaired)


def write_skill_md(
    folder: str, name: str, description: str, instructions: str, extra: dict[str, Any], *, for_agents: bool = False
) -> str:
    """`for_agents` leaves keys outside the specification at the top, where coding agents look for their settings."""
    others = {key: value for key, value in extra.items() if for_agents and _is_agents_key(key)}
    portable = as_written("extra", {key: value for key, value in extra.items() if key not in others})
    front = {"name": folder, "description": as_written("description", description), **portable, **_typed(others)}
    front["metadata"] = {**front.get("metadata", {}), REAL_NAME: name}
    block = yaml.dump(front, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1_000_000)
    # The reference reader ends the frontmatter at any three hyphens, even inside a value.
    block = block.replace("---", r"-\x2d-")
    body = as_written("instructions", instructions)
    return f"---\n{block}---\n" + (f"\n{body}\n" if body else "")


def as_written(field: str, value: Any) -> Any:
    """What is left of a description, instructions or extra keys once they have been through SKILL.md."""
    if field == "extra":
        return _portable(value)
    text = re.sub(r"\r\n?", "\n", _encodable(value))
    return shortened(text.strip(), _MAX_DESCRIPTION) if field == "description" else _trimmed(text)


def _is_agents_key(key: str) -> bool:
    """Whether the key may stay at the top of the frontmatter, for a coding agent to read.

    `hooks` may not, because an agent runs those commands without asking, and any editor could have uploaded them.
    """
    reserved = ("name", "description", "metadata", "hooks", *_STANDARD_KEYS)
    return key not in reserved and bool(re.fullmatch(r"[\w-]{1,100}", key))


def _typed(value: Any) -> Any:
    """Turn "false" and "5" back into a boolean and a number. We read frontmatter as text, but agents need the types."""
    match value:
        case dict():
            return {_encodable(key): _typed(child) for key, child in value.items()}
        case list():
            return [_typed(child) for child in value]
        case str() if value.lower() in ("true", "false"):
            return value.lower() == "true"
        case str():
            return int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", value) else _encodable(value)
        case float():
            return float(value)  # YAML cannot write the subclass that keeps a long decimal's digits.
    return value


class _Dumper(yaml.CSafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        escaped = "---" in text or not text.isprintable() or _NUMBER.fullmatch(text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, style='"' if escaped else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def _portable(extra: dict[str, Any]) -> dict[str, Any]:
    """The specification has room for other keys only in `metadata`, and only as text."""
    rest = dict(extra)
    metadata = rest.pop("metadata") if isinstance(rest.get("metadata"), dict) else {}
    front: dict[str, Any] = {}
    for key, limit in _STANDARD_KEYS.items():
        value = rest.get(key)
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = " ".join(value)
        if isinstance(value, str) and len(value) <= limit:
            front[key] = _encodable(value)
            del rest[key]
    texts = {
        _encodable(key): _encodable(jsontext.as_text(value))
        for key, value in {**rest, **metadata}.items()
        if key != REAL_NAME and key and key.isprintable() and len(key) <= 100
    }
    return front | ({"metadata": texts} if texts else {})


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _frontmatter(block: str) -> tuple[dict[str, Any], bool]:
    """Hand-written frontmatter is often not YAML. Then each key is read by itself, as text if need be."""
    block = textwrap.dedent(block)
    if (front := _entries(block)) is not None:
        return front, False
    starts = list(_KEY.finditer(block))
    front = {}
    for start, end in zip(starts, [*(key.start() for key in starts[1:]), len(block)], strict=False):
        value = block[start.end() : end]
        as_text = {start[1]: " ".join(line.strip() for line in value.strip().split("\n"))}
        front |= _entries(f"{start[1]}: {value}") or as_text
    return front, True


def _entries(block: str) -> dict[str, Any] | None:
    try:
        entries = read_literal_yaml(block) or {}
    except Invalid:
        return None
    if isinstance(entries, dict) and all(isinstance(entries.get(key) or "", str) for key in ("name", "description")):
        return entries
    return None


def _trimmed(body: str) -> str:
    """Blank lines go from both ends; the first line keeps its indentation."""
    return body[body.rfind("\n", 0, len(body) - len(body.lstrip())) + 1 :].rstrip()


def _heading(body: str) -> str:
    return next((line[2:].strip() for line in body.split("\n") if line.startswith("# ")), "")


def _first_paragraph(body: str) -> str:
    lines: list[str] = []
    fenced = False
    for line in body.split("\n"):
        fence = line.startswith("```")
        fenced ^= fence
        if line.strip() and not (fence or fenced or _NOT_PROSE.match(line)):
            lines.append(line.strip().removeprefix(">").strip())
        elif lines:
            break
    return " ".join(lines).strip() or _heading(body)
