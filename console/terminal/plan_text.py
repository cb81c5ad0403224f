"""A plan for people to read: in a terminal, or as Markdown in a pull request."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from console.terminal.output import counted, printable
from console.terminal.store import Answer
from skills_app.core.values import jsontext

MAX_NAMES, MAX_LINES_OF_A_TEXT, MAX_INLINE_CHARS = 8, 60, 70
MAX_MARKDOWN_CHARS = 50_000  # GitHub refuses a comment of over 65,536.

_SIGNS = {"create": "+", "update": "~", "archive": "-", "delete": "-"}
_DONE = {"create": "created", "update": "changed", "archive": "archived", "delete": "deleted"}
_TO_DO = {"create": "create", "update": "change", "archive": "archive", "delete": "delete"}
_COLOURS = {"+": 32, "-": 31, "~": 33, "!": 35}
_CAUSES = {
    "rollout.guard_rollback": "the guard ended its rollout",
    "publish.guard_rollback": "the guard rolled it back",
    "skill.rollback": "rolled back by {by}",
    "rollout.end": "its rollout was ended by {by}",
}


def as_text(plan: Answer, store: str, *, is_applied: bool = False, colour: bool = False) -> str:
    lines = [_heading(plan, store), "", *_changes(plan), *_remarks(plan), summary(plan, is_applied)]
    return "\n".join(_coloured(line) if colour else line for line in map(printable, lines))


def as_markdown(plan: Answer, store: str, *, is_applied: bool = False) -> str:
    parts = [f"### {summary(plan, is_applied)}", _fenced([_heading(plan, store)], "")]
    for lines, language in ((_remarks(plan), ""), (_changes(plan), "diff")):
        # Markdown colours a diff by the first character of each line, so each sign is moved to the front.
        shown = [re.sub(r"^( +)([-+])(?= )", r"\2\1", line) for line in lines]
        parts += [_fenced(shown[:-1], language)] if shown else []
    return "\n\n".join(parts)


def summary(plan: Answer, is_applied: bool = False) -> str:
    counts = Counter(change["action"] for change in plan["changes"])
    words = _DONE if is_applied else {action: f"to {verb}" for action, verb in _TO_DO.items()}
    told = ", ".join(f"{counts[action]:,} {word}" for action, word in words.items() if counts[action])
    sentences = [f"{'Applied' if is_applied else 'Plan'}: {told}." if told else "No changes."]
    if not plan["differs"]:
        sentences.append("The store equals the folder.")
    if drift := len(plan["drift"]):
        sentences.append(f"{drift:,} {'has' if drift == 1 else 'have'} drifted.")
    if left := len(plan["left"]):
        sentences.append(f"{counted(left, 'skill')} left the folder.")
    if plan["differs"] and plan["unchanged_skills"]:
        sentences.append(f"{counted(plan['unchanged_skills'], 'skill')} unchanged.")
    if plan["blockers"]:
        sentences.append("It cannot be applied yet.")
    elif plan["needs_review"]:
        sentences.append("It needs review.")
    return " ".join(sentences)


def _heading(plan: Answer, store: str) -> str:
    commit = plan["commit"]
    uncommitted = " with uncommitted changes" if commit.endswith("-dirty") else ""
    return f"{plan['folder']}{f' at {commit[:7]}' if commit else ''}{uncommitted} -> {store}"


def _changes(plan: Answer) -> Iterator[str]:
    for change in plan["changes"]:
        what = change["summary"] or ("archive" if change["action"] == "archive" else "")
        yield f"{_SIGNS[change['action']]} {change['kind']} {change['name']}{f': {what}' if what else ''}"
        for field in change["fields"]:
            if change["action"] == "create":
                yield f"    {field['field']}: {_value(field['after'], 200)}"
            else:
                first, *rest = _difference(field["field"], field["before"], field["after"])
                yield first + ("    (replaces a change made in the store)" if field["overwrites"] else "")
                yield from rest
        yield from (f"    > {sentence}" for sentence in _affected(change["affects"]))
        yield ""


def _remarks(plan: Answer) -> Iterator[str]:
    for drift in plan["drift"]:
        yield f"! {drift['kind']} {drift['name']} has drifted{_cause(drift['cause'])}"
        for field in drift["fields"]:
            yield from _drifted(field["field"], field["folder"], field["store"])
    if plan["drift"]:
        yield from ("  Drift stays as it is. Change the folder to agree, or undo it with --force.", "")
    if plan["left"]:
        yield from (f"! skill {name} has left the folder" for name in plan["left"])
        yield from ("  Such a skill is still served. Archive it with --prune.", "")
    notes = [f"Warning: {note['source']}: {note['reason']}" for note in plan["warnings"]]
    notes += [f"Blocked: {blocker}" for blocker in plan["blockers"]]
    yield from [*notes, ""] if notes else ()


def _difference(name: str, before: Any, after: Any) -> Iterator[str]:
    if _is_long(before) or _is_long(after):
        yield f"    {name}:"
        yield from _line_diff(before, after)
    elif _are_names(before) and _are_names(after) and set(before) != set(after):
        added, removed = [each for each in after if each not in before], [each for each in before if each not in after]
        yield f"    {name}: {', '.join([*(f'+{each}' for each in added), *(f'-{each}' for each in removed)])}"
    else:
        yield f"    {name}: {_value(before)} -> {_value(after)}"


def _drifted(name: str, folder: Any, store: Any) -> Iterator[str]:
    if name == "exists":
        yield "    It was deleted from the store."
    elif _is_long(folder) or _is_long(store):
        yield f"    {name}, from the folder (-) to the store (+):"
        yield from _line_diff(folder, store)
    else:
        yield f"    {name}: {_value(store)} in the store, {_value(folder)} in the folder"


def _line_diff(before: Any, after: Any) -> Iterator[str]:
    old, new = ([] if side is None else jsontext.as_text(side).splitlines() for side in (before, after))
    lines = list(difflib.unified_diff(old, new, n=2, lineterm=""))[3:] or ["  (only its line ends differ)"]
    for line in lines[:MAX_LINES_OF_A_TEXT]:
        yield "        ..." if line.startswith("@@") else f"      {line[0]} {line[1:]}"
    if len(lines) > MAX_LINES_OF_A_TEXT:
        yield f"        ... and {len(lines) - MAX_LINES_OF_A_TEXT:,} more lines, which --json has"


def _affected(affects: Answer) -> Iterator[str]:
    if affects.get("skills"):
        yield f"Used by {_names(affects['skills'])}."
    for key, opening in (("agents", "Affects"), ("gaining", "Gained by"), ("losing", "Lost by")):
        if affects.get(key):
            yield f"{opening} {_names(affects[key])}."
    if affects.get("workflows"):
        yield f"A step of {_names(affects['workflows'])}."
    if "calls" in affects:
        yield f"{counted(affects['calls'], 'call') if affects['calls'] else 'No calls'} in the last 7 days."


def _cause(cause: Answer | None) -> str:
    if not cause:
        return ""
    what = _CAUSES.get(cause["action"], "changed by {by}").format(by=cause["by"])
    return f": {what}, {cause['at'][:16].replace('T', ' ')} UTC"


def _names(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_NAMES]) + (f" and {len(names) - MAX_NAMES:,} more" if names[MAX_NAMES:] else "")


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_long(value: Any) -> bool:
    return isinstance(value, str) and ("\n" in value or len(value) > MAX_INLINE_CHARS / 2) and "://" not in value[:8]


def _value(value: Any, limit: int = 2000) -> str:
    if value is None:
        return "(none)"
    text = f"[{', '.join(value)}]" if _are_names(value) else " ".join(jsontext.as_text(value).split()) or '""'
    return text if len(text) <= limit else f"{text[:limit]}..."


def _fenced(lines: list[str], language: str) -> str:
    """A Markdown code block. Its fence is longer than any run of backticks in the text, so the text cannot close it."""
    text = "\n".join(map(printable, lines))
    if len(text) > MAX_MARKDOWN_CHARS // 2:
        text = text[: MAX_MARKDOWN_CHARS // 2].rpartition("\n")[0] + "\n... The rest is in the output of plan."
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _coloured(line: str) -> str:
    sign = re.match(r"(?: {6})?([-+~!]) ", line)
    return f"\033[{_COLOURS[sign[1]]}m{line}\033[0m" if sign else line
